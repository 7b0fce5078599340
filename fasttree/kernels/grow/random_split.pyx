"""A numeric column's random split: a threshold drawn evenly between the node's extremes, and a random
side for missing values. Only where the known values are all equal is missing split from present."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from fasttree.kernels.base.random cimport draw, draw_unit, scramble
from fasttree.kernels.base.types cimport Entry, key_of, make_entry
from fasttree.kernels.grow.gather cimport gather_entries, gather_nonzero
from fasttree.kernels.split.node cimport (
    Cut, Node, Target, add_to_bin, add_zeros, adds_up, bin_rows, bin_weight, label_of, room, weight_of,
)
from fasttree.kernels.split.scan cimport consider, scan_entries
from fasttree.kernels.split.search cimport aim
from fasttree.kernels.table.sort cimport sort_entries
from fasttree.kernels.table.source cimport read_rows
from fasttree.kernels.table.table cimport RAW, SPARSE, Column

cdef extern from "vector.h" nogil:
    bint extremes "ft_extremes"(double* values, Py_ssize_t n, double* lowest, double* highest)
    int add_left "ft_add_left"(
        const double* values, Py_ssize_t size, double threshold, bint missing_left, const double* amounts, double* sums
    )


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + 3) & ~3


cdef inline bint has_amounts(const Search* search) noexcept nogil:
    """Whether a row adds just two sums and a count to a bin: two classes, or one number."""
    cdef const Target* target = search.node.target
    return target.n_outputs == 1 and target.bin_width - target.weighted == 2 and adds_up(target)


cdef bint list_amounts(Search* search) noexcept nogil:
    """Look up once, for all RAW columns, what each of the node's rows adds to a bin. False if memory runs out."""
    cdef Node view = search.node  # copies, which the compiler can see that the amounts do not overlap
    cdef Target target = view.target[0]
    cdef Py_ssize_t i, n = view.n, size = padded(n)
    cdef double weight, centre = 0 if target.n_classes else view.centre[0]
    cdef uint32_t packed_row
    if not has_amounts(search):
        return True
    cdef double* amounts = <double*>room(search.scratch, &search.scratch.row_values, 8 * 3 * size)
    if amounts == NULL:
        return False
    for i in range(n):
        packed_row = view.packed_rows[i]
        weight = weight_of(&view, packed_row)
        amounts[2 * size + i] = 1
        if target.n_classes:
            amounts[size + i] = weight * label_of(&target, packed_row)
            amounts[i] = weight - amounts[size + i]
        else:
            amounts[size + i] = weight
            amounts[i] = weight * (target.y[packed_row] - centre)
    for i in range(n, size):
        amounts[i] = amounts[size + i] = amounts[2 * size + i] = 0
    return True


cdef uint32_t last_code_below(const double* values, uint32_t low, uint32_t high, double threshold) noexcept nogil:
    """The last code from `low` up to but not `high` whose value is at most the threshold."""
    cdef uint32_t step, left = high - low
    while left > 1:
        step = left >> 1
        low += step & -<uint32_t>(values[low + step] <= threshold)
        left -= step
    return low


cdef bint draw_between(const Search* search, double low, double high, Candidate* candidate) noexcept nogil:
    """Draw the candidate's threshold. False if the column is constant; with no known value, `low` is above `high`."""
    cdef uint64_t state = scramble(search.seed ^ scramble(candidate.column + 1))
    cdef double share = draw_unit(&state)
    candidate.constant = low > high or (low == high and not candidate.has_missing)
    candidate.threshold = INFINITY
    if low < high:
        candidate.missing_left = candidate.has_missing and draw(&state) & 1
        candidate.threshold = low * (1 - share) + high * share
        if not low <= candidate.threshold < high:
            candidate.threshold = low
    return not candidate.constant


cdef double* draw_by_value(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    """Draw a threshold for a RAW column, and return the node's values; NULL if there is no split.

    They lie in `scratch.entries`, after room for as many entries.
    """
    cdef const Node* node = &search.node
    cdef double* values = <double*>room(scratch, &scratch.entries, 8 * (2 * node.n + 4))
    cdef double low = 0, high = 0
    if values == NULL:
        return NULL
    values += node.n
    read_rows(search.problem.cells, candidate.column, node.packed_rows, node.target.row_mask, node.n, values)
    candidate.has_missing = extremes(values, node.n, &low, &high)
    return values if draw_between(search, low, high, candidate) else NULL


cdef Entry* as_entries(const Node* node, double* values, Candidate* candidate) noexcept nogil:
    """Return an entry for each value, with the key 0 on the left, 1 on the right and the top one if missing."""
    cdef Entry* entries = <Entry*>values - node.n
    cdef double threshold = candidate.threshold
    cdef Py_ssize_t i
    candidate.low_key = 0
    for i in range(node.n):
        entries[i] = make_entry((values[i] > threshold) | -<uint32_t>(values[i] != values[i]), node.packed_rows[i])
    return entries


cdef Entry* draw_by_code(Search* search, Scratch* scratch, Candidate* candidate, Py_ssize_t* n) noexcept nogil:
    """Draw a threshold for a coded column, and return the node's `n` entries; NULL if there is no split.

    A SPARSE column may leave out those of zero.
    """
    cdef const Column* column = &search.problem.columns[candidate.column]
    cdef uint32_t key, low = column.missing, high = 0, missing = column.missing
    cdef Py_ssize_t i, n_missing = 0
    cdef Entry* entries
    if column.storage == SPARSE and adds_up(search.node.target):
        entries = gather_nonzero(search, scratch, column, n)
    else:
        entries = gather_entries(scratch, &search.node, column)
    if entries == NULL:
        return NULL
    if n[0] < search.node.n:
        low = high = column.zero
    for i in range(n[0]):
        key = key_of(entries[i])
        low = min(low, key)
        high = max(high, key if key != missing else 0)
        n_missing += key == missing
    candidate.has_missing = n_missing > 0
    candidate.constant = low == missing
    if candidate.constant or not draw_between(search, column.values[low], column.values[high], candidate):
        return NULL
    candidate.low_key = last_code_below(column.values, low, high, candidate.threshold)
    if column.binned and low < high:
        candidate.threshold = column.values[candidate.low_key]
    return entries


cdef void weigh_sides(
    const Node* shared, Entry* entries, Py_ssize_t n, uint32_t low, uint32_t also_left, bint zeros_left,
    Cut* cut, double* scratch,
) noexcept nogil:
    """Consider sending left the keys up to `low`, the key `also_left`, and perhaps the other rows."""
    cdef Target target = shared.target[0]  # copies, which the compiler can see that the sums do not overlap
    cdef Node node = shared[0]
    cdef Py_ssize_t i, n_kept = 0, width = target.bin_width
    cdef uint32_t key
    node.target = &target
    for i in range(n):  # keep the side without the rows that have no entry
        key = key_of(entries[i])
        entries[n_kept] = entries[i]
        n_kept += ((key <= low) | (key == also_left)) != zeros_left
    memset(scratch, 0, 16 * width)
    for i in range(n_kept):
        add_to_bin(&node, <uint32_t>entries[i], scratch)
    if zeros_left:
        add_zeros(shared, scratch, 1, scratch + width)
        scratch += width
    consider(shared, cut, scratch, bin_weight(shared, scratch), bin_rows(shared, scratch))


cdef void draw_threshold(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    """Draw a split of one numeric column, and find its loss."""
    cdef const Column* column = &search.problem.columns[candidate.column]
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, n = node.n
    cdef Cut cut
    cdef Entry* entries
    cdef double* values
    cdef double left[3]
    if column.storage == RAW:
        values = draw_by_value(search, scratch, candidate)
        if values != NULL and has_amounts(search):
            add_left(
                values, padded(n), candidate.threshold, candidate.missing_left,
                <const double*>search.scratch.row_values.data, left,
            )
            aim(search, scratch, candidate.column, &cut)
            consider(node, &cut, left, bin_weight(node, left), left[2])
            candidate.loss = cut.loss
            candidate.left_rows = cut.left_rows
            return
        entries = NULL if values == NULL else as_entries(node, values, candidate)
    else:
        entries = draw_by_code(search, scratch, candidate, &n)
    if entries == NULL:
        return
    cdef uint32_t key, low = candidate.low_key, also_left = column.missing if candidate.missing_left else low
    aim(search, scratch, candidate.column, &cut)
    if not adds_up(node.target):
        for i in range(n):
            key = key_of(entries[i])
            entries[i] = make_entry(key > low and key != also_left, <uint32_t>entries[i])
        scan_entries(node, sort_entries(entries, entries + n, n), n, n, &cut, scratch)
    else:
        weigh_sides(node, entries, n, low, also_left, n < node.n and column.zero <= low, &cut, scratch.sums)
    candidate.loss = cut.loss
    candidate.left_rows = cut.left_rows
