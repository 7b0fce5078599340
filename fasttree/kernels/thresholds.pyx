"""CART's split of a numeric column: the best threshold, or a random one."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from fasttree.kernels.absolute cimport scan_absolute
from fasttree.kernels.common cimport ABSOLUTE_ERROR, draw, draw_unit, key_of, make_entry, scramble
from fasttree.kernels.count cimport is_counted
from fasttree.kernels.criteria cimport Node, add_to_bin, bin_rows, bin_weight
from fasttree.kernels.gather cimport count_known, gather_entries, gather_nonzero
from fasttree.kernels.growth cimport Growth, room
from fasttree.kernels.scan cimport Cut, consider, scan_bins, scan_entries, start_cut
from fasttree.kernels.sort cimport sort_entries
from fasttree.kernels.table cimport SORTED, SPARSE, Column


cdef inline void aim(const Search* search, const Worker* worker, Py_ssize_t column, Cut* cut) noexcept nogil:
    start_cut(cut, search.enough if search.settling else worker.best_loss)
    cut.first_only = search.settling
    if search.growth.directions != NULL:
        cut.direction = search.growth.directions[column]


cdef inline bint found(const Cut* cut, Candidate* candidate) noexcept nogil:
    if cut.loss == INFINITY:
        return False
    candidate.loss = cut.loss
    candidate.left_rows = cut.left_rows
    candidate.missing_left = cut.missing_left
    candidate.recheck = cut.close or candidate.has_missing
    return True


cdef inline void search_entries(
    Search* search, Worker* worker, const Column* column, const Entry* entries, Candidate* candidate
) noexcept nogil:
    cdef const Node* node = &search.node
    cdef Cut cut
    if key_of(entries[0]) == key_of(entries[node.n - 1]):
        candidate.constant = True
        return
    cdef Py_ssize_t n_known = node.n
    if key_of(entries[node.n - 1]) == column.missing:
        n_known = count_known(column, entries, node.n)
        candidate.has_missing = True
    aim(search, worker, candidate.column, &cut)
    if node.target.criterion == ABSOLUTE_ERROR:
        scan_absolute(search.growth, worker, node, entries, n_known, &cut)
    else:
        scan_entries(node, entries, n_known, node.n, &cut, worker.scratch)
    if found(&cut, candidate):
        note_neighbours(candidate, entries, cut.position)


cdef void search_bins(
    Search* search, Worker* worker, const double* bins, Py_ssize_t n_codes, Candidate* candidate
) noexcept nogil:
    """Search a bin for each of `n_codes` codes, followed by the bin of missing values."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t width = node.target.bin_width, first = 0, end = n_codes
    cdef Cut cut
    while first < end and bin_rows(node, bins + first * width) == 0:
        first += 1
    while first < end and bin_rows(node, bins + (end - 1) * width) == 0:
        end -= 1
    candidate.has_missing = bin_rows(node, bins + n_codes * width) > 0
    if end - first + candidate.has_missing < 2:
        candidate.constant = True
        return
    aim(search, worker, candidate.column, &cut)
    scan_bins(
        node, bins + first * width, end - first, bins + n_codes * width if candidate.has_missing else NULL,
        &cut, worker.scratch,
    )
    if found(&cut, candidate):
        first += cut.position
        candidate.low_key = <uint32_t>first - 1
        while first < n_codes and bin_rows(node, bins + first * width) == 0:
            first += 1
        candidate.high_key = <uint32_t>first


cdef void add_zeros(const Node* node, const double* bins, Py_ssize_t n_bins, double* zeros) noexcept nogil:
    """Put in `zeros` whatever of the node is not in the bins."""
    cdef Py_ssize_t i, width = node.target.bin_width
    cdef int j, k
    for j in range(node.n_present):
        zeros[node.present[j]] = node.sums[node.present[j]]
    if node.target.n_classes == 0:
        zeros[node.target.n_values] = node.weight
    if node.target.weighted:
        zeros[width - 1] = node.rows
    for i in range(n_bins):
        for k in range(width):
            zeros[k] -= bins[i * width + k]


cdef void search_sparse(Search* search, Worker* worker, const Column* column, Candidate* candidate) noexcept nogil:
    """Make a bin of each value that occurs; that of zero is the rest of the node."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, n = 0, n_codes = 0, zero_bin = -1, width = node.target.bin_width
    cdef Entry* entries = gather_nonzero(search.growth, worker, search.owner, node, column, &n)
    if n == 0:
        candidate.constant = entries != NULL
        return
    entries = sort_entries(entries, entries + n, n)
    cdef Py_ssize_t most = min(n, <Py_ssize_t>column.missing) + 3
    cdef uint32_t* codes = <uint32_t*>room(search.growth, &worker.group_codes, 4 * most)
    cdef double* bins = <double*>room(search.growth, &worker.groups, 8 * most * width)
    if codes == NULL or bins == NULL:
        return
    memset(bins, 0, 8 * most * width)
    for i in range(n + 1):
        if zero_bin < 0 and n < node.n and (i == n or key_of(entries[i]) > column.zero):
            zero_bin = n_codes
            codes[n_codes] = column.zero
            n_codes += 1
        if i < n:
            if n_codes == 0 or codes[n_codes - 1] != key_of(entries[i]):
                codes[n_codes] = key_of(entries[i])
                n_codes += 1
            add_to_bin(node, <uint32_t>entries[i], bins + (n_codes - 1) * width)
    if zero_bin >= 0:
        add_zeros(node, bins, n_codes, bins + (most - 1) * width)
        for i in range(width):
            bins[zero_bin * width + i] = bins[(most - 1) * width + i]
    n_codes -= codes[n_codes - 1] == column.missing
    codes[n_codes] = column.missing
    search_bins(search, worker, bins, n_codes, candidate)
    if candidate.loss < INFINITY:
        candidate.low_key = codes[candidate.low_key]
        candidate.high_key = codes[candidate.high_key]


cdef void search_thresholds(Search* search, Worker* worker, Candidate* candidate) noexcept nogil:
    cdef const Growth* growth = search.growth
    cdef const Column* column = &growth.columns[candidate.column]
    cdef Py_ssize_t n = search.node.n
    cdef Entry* entries
    if column.storage == SORTED:
        entries = column.entries + search.open_node.start
    elif is_counted(growth, candidate.column, n):
        search_bins(search, worker, search.bins + growth.bin_start[candidate.column], column.missing, candidate)
        return
    elif column.storage == SPARSE and growth.target.criterion != ABSOLUTE_ERROR:
        search_sparse(search, worker, column, candidate)
        return
    else:
        entries = gather_entries(growth, worker, &search.node, column)
        if entries == NULL:
            return
        entries = sort_entries(entries, entries + n, n)
    search_entries(search, worker, column, entries, candidate)


cdef uint32_t last_code_below(const double* values, uint32_t low, uint32_t high, double threshold) noexcept nogil:
    """The last code from `low` up to but not `high` whose value is at most the threshold."""
    cdef uint32_t step, left = high - low
    while left > 1:
        step = left >> 1
        low += step & -<uint32_t>(values[low + step] <= threshold)
        left -= step
    return low


cdef void draw_threshold(Search* search, Worker* worker, Candidate* candidate) noexcept nogil:
    """A threshold drawn evenly between the node's extremes, and a random side for missing values."""
    cdef const Column* column = &search.growth.columns[candidate.column]
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, n = node.n, n_missing = 0, width = node.target.bin_width
    cdef uint32_t key, low = column.missing, high = 0, missing = column.missing
    cdef uint64_t state = scramble(search.open_node.seed ^ scramble(candidate.column + 1))
    cdef Entry* entries
    cdef Cut cut
    if column.storage == SPARSE and node.target.criterion != ABSOLUTE_ERROR:
        entries = gather_nonzero(search.growth, worker, search.owner, node, column, &n)
    else:
        entries = gather_entries(search.growth, worker, node, column)
    if entries == NULL:
        return
    if n < node.n:
        low = high = column.zero
    for i in range(n):
        key = key_of(entries[i])
        low = min(low, key)
        high = max(high, key if key != missing else 0)
        n_missing += key == missing
    candidate.has_missing = n_missing > 0
    if low == missing or (low == high and n_missing == 0):
        candidate.constant = True
        return

    cdef double share = draw_unit(&state)
    candidate.low_key = low
    candidate.threshold = INFINITY
    if low < high:
        candidate.missing_left = n_missing > 0 and draw(&state) & 1
        candidate.threshold = column.values[low] * (1 - share) + column.values[high] * share
        if not column.values[low] <= candidate.threshold < column.values[high]:
            candidate.threshold = column.values[low]
        candidate.low_key = last_code_below(column.values, low, high, candidate.threshold)
        if column.binned:
            candidate.threshold = column.values[candidate.low_key]

    low = candidate.low_key
    missing = missing if candidate.missing_left else low  # one more key that goes left
    aim(search, worker, candidate.column, &cut)
    if node.target.criterion == ABSOLUTE_ERROR:
        for i in range(n):
            key = key_of(entries[i])
            entries[i] = make_entry(key > low and key != missing, <uint32_t>entries[i])
        scan_absolute(search.growth, worker, node, sort_entries(entries, entries + n, n), n, &cut)
    else:
        weigh_sides(node, entries, n, low, missing, n < node.n and column.zero <= low, &cut, worker.scratch)
    candidate.loss = cut.loss
    candidate.left_rows = cut.left_rows


cdef void weigh_sides(
    const Node* node, Entry* entries, Py_ssize_t n, uint32_t low, uint32_t also_left, bint zeros_left,
    Cut* cut, double* scratch,
) noexcept nogil:
    """Consider sending left the keys up to `low`, the key `also_left`, and perhaps the other rows."""
    cdef Py_ssize_t i, n_kept = 0, width = node.target.bin_width
    cdef uint32_t key
    for i in range(n):  # keep the side without the rows that have no entry
        key = key_of(entries[i])
        entries[n_kept] = entries[i]
        n_kept += ((key <= low) | (key == also_left)) != zeros_left
    memset(scratch, 0, 16 * width)
    for i in range(n_kept):
        add_to_bin(node, <uint32_t>entries[i], scratch)
    if zeros_left:
        add_zeros(node, scratch, 1, scratch + width)
        scratch += width
    consider(node, cut, scratch, bin_weight(node, scratch), bin_rows(node, scratch))
