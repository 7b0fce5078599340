"""CART's split of a numeric column: the best threshold."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memset

from fasttree.kernels.base.types cimport ABSOLUTE_ERROR, key_of
from fasttree.kernels.grow.count cimport is_counted
from fasttree.kernels.grow.gather cimport count_known, gather_entries, gather_nonzero
from fasttree.kernels.grow.growth cimport Growth, room
from fasttree.kernels.split.absolute cimport scan_absolute
from fasttree.kernels.split.criteria cimport add_to_bin, bin_rows
from fasttree.kernels.split.scan cimport scan_bins, scan_entries
from fasttree.kernels.table.sort cimport sort_entries
from fasttree.kernels.table.table cimport SORTED, SPARSE, Column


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
