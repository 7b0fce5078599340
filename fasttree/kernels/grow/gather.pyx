"""One column of one node, as entries or as a bin for each code that occurs.

Entries land in `scratch.entries`, with as much room again after them for sorting. When memory runs
out the result is NULL, or no groups.
"""

from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from fasttree.kernels.base.types cimport bit_at, key_of, make_entry, prefetch, unlikely
from fasttree.kernels.grow.node_search cimport growth_of, owner_of
from fasttree.kernels.split.node cimport Target, add_to_bin, label_of, room, weight_of
from fasttree.kernels.split.search cimport groups_of_histogram
from fasttree.kernels.table.sort cimport float_key, sort_entries, sort_values
from fasttree.kernels.table.source cimport Cells, is_packed, read_rows
from fasttree.kernels.table.table cimport CODE16, CODE32, CODE8, RAW, code_at, n_bins

cdef enum:
    AHEAD = 48  # rows fetched early: enough to cover a miss to memory
    IN_CACHE = 1 << 19  # bytes

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t


cdef inline void gather_codes(
    const Code* codes, Py_ssize_t stride, const Node* node, Entry* entries
) noexcept nogil:
    cdef Py_ssize_t i, n = node.n
    cdef const uint32_t* packed_rows = node.packed_rows
    cdef uint32_t row_mask = node.target.row_mask
    for i in range(n):
        entries[i] = make_entry(codes[(packed_rows[i] & row_mask) * stride], packed_rows[i])


cdef inline Py_ssize_t find_row(const Column* column, Py_ssize_t low, uint32_t row) noexcept nogil:
    """The place of the first entry of a SPARSE column, from `low` on, whose row is at least `row`."""
    cdef Py_ssize_t middle, high = column.n_entries
    if low < high and <uint32_t>column.entries[low] >= row:
        return low
    while low < high:
        middle = (low + high) >> 1
        if <uint32_t>column.entries[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


cdef Py_ssize_t look_up_rows(
    const Node* node, const Column* column, bint with_zeros, Entry* entries
) noexcept nogil:
    """Write the node's entries of a SPARSE column, found by bisection, and return their number."""
    cdef Py_ssize_t i, place = 0, n = 0
    cdef uint32_t row
    for i in range(node.n):  # a CART node's rows are in rising order
        row = node.packed_rows[i] & node.target.row_mask
        place = find_row(column, place, row)
        if place < column.n_entries and <uint32_t>column.entries[place] == row:
            entries[n] = make_entry(key_of(column.entries[place]), node.packed_rows[i])
            n += 1
        elif with_zeros:
            entries[n] = make_entry(column.zero, node.packed_rows[i])
            n += 1
    return n


cdef void read_codes(const Node* node, const Column* column, Entry* entries) noexcept nogil:
    if column.storage == CODE8:
        gather_codes(<const uint8_t*>column.codes, column.stride, node, entries)
    elif column.storage == CODE16:
        gather_codes(<const uint16_t*>column.codes, column.stride, node, entries)
    elif column.storage == CODE32:
        gather_codes(<const uint32_t*>column.codes, column.stride, node, entries)
    else:
        look_up_rows(node, column, True, entries)


cdef Entry* gather_entries(Scratch* scratch, const Node* node, const Column* column) noexcept nogil:
    """An entry for each row, unsorted, of a column that is not RAW."""
    cdef Entry* entries = <Entry*>room(scratch, &scratch.entries, 2 * node.n * sizeof(Entry))
    if entries != NULL:
        read_codes(node, column, entries)
    return entries


cdef inline bint holds_keys(const Cells* cells) noexcept nogil:
    """Whether the cells are packed floats, whose bits serve as keys without reading doubles."""
    return cells.column_stride == 4 and is_packed(cells)


cdef void read_unsorted(const Problem* problem, const Node* node, Py_ssize_t column, Entry* out) noexcept nogil:
    """Write what `sort_read` sorts: entries, or the values of a RAW column."""
    cdef const float* floats = <const float*>problem.cells.first.data
    cdef const uint32_t* packed_rows = node.packed_rows
    cdef Py_ssize_t i, n = node.n, stride = problem.cells.n_columns
    cdef uint32_t row_mask = node.target.row_mask
    if problem.columns[column].storage != RAW:
        read_codes(node, &problem.columns[column], out)
    elif holds_keys(problem.cells):
        for i in range(n):  # adding 0 makes -0.0 and 0.0 one value
            out[i] = make_entry(
                float_key(floats[(packed_rows[i] & row_mask) * stride + column] + <float>0), packed_rows[i]
            )
    else:
        read_rows(problem.cells, column, packed_rows, row_mask, n, <double*>out)


cdef Entry* sort_read(
    const Problem* problem, const Node* node, Py_ssize_t column, Entry* read, Entry* spare
) noexcept nogil:
    """Sort what `read_unsorted` wrote, and return the entries. `spare` has 12 bytes for each row."""
    if problem.columns[column].storage == RAW and not holds_keys(problem.cells):
        return sort_values(read, spare, <uint32_t*>(spare + node.n), node.packed_rows, node.n)
    return sort_entries(read, spare, node.n)


cdef Entry* gather_sorted(const Search* search, Scratch* scratch, Py_ssize_t column) noexcept nogil:
    cdef const Node* node = &search.node
    cdef Entry* entries = <Entry*>room(scratch, &scratch.entries, 20 * node.n)
    if entries == NULL:
        return NULL
    read_unsorted(search.problem, node, column, entries)
    return sort_read(search.problem, node, column, entries, entries + node.n)


cdef Fine gather_fine(
    const Problem* problem, Worker* worker, const Node* node, Py_ssize_t column, const uint8_t* live, Py_ssize_t most
) noexcept nogil:
    """The node's rows in the live coarse bins, at most `most` of them. Its `n` is -1 when memory runs out."""
    cdef const Column* coarse = problem.columns[column].coarse
    cdef const uint8_t* codes = <const uint8_t*>coarse.codes
    cdef const uint32_t* all_rows = node.packed_rows
    cdef Py_ssize_t i, j, n = 0, n_values = 0, stride = coarse.stride, width = node.target.bin_width
    cdef uint32_t row_mask = node.target.row_mask
    cdef Entry* entries = <Entry*>room(&worker.scratch, &worker.scratch.entries, 32 * most + 4)
    cdef double* values = <double*>room(&worker.scratch, &worker.fine, 8 * most * (1 + width))
    if entries == NULL or values == NULL:
        return Fine(-1, NULL, NULL)
    cdef double* read = <double*>(entries + 2 * most)
    cdef uint32_t* low_halves = <uint32_t*>(read + most)
    cdef uint32_t* packed_rows = low_halves + most
    cdef double* bins = values + most
    cdef Py_ssize_t n_all = node.n if most > 0 else 0, n_early = n_all - AHEAD if n_all * 64 > IN_CACHE else 0
    for i in range(n_early):
        prefetch(codes + (all_rows[i + AHEAD] & row_mask) * stride)
        if unlikely(live[codes[(all_rows[i] & row_mask) * stride]]):
            packed_rows[n] = all_rows[i]
            n += 1
    for i in range(n_early, n_all):
        if unlikely(live[codes[(all_rows[i] & row_mask) * stride]]):
            packed_rows[n] = all_rows[i]
            n += 1
    read_rows(problem.cells, column, packed_rows, row_mask, n, read)
    memcpy(entries, read, 8 * n)
    entries = sort_values(entries, entries + n, low_halves, NULL, n)
    memset(bins, 0, 8 * n * width)
    for i in range(n):
        n_values += i == 0 or key_of(entries[i]) != key_of(entries[i - 1])
        j = <uint32_t>entries[i]
        values[n_values - 1] = read[j] + 0.0
        add_to_bin(node, packed_rows[j], bins + (n_values - 1) * width)
    return Fine(n_values, values, bins)


cdef Entry* gather_nonzero(
    const Search* search, Scratch* scratch, const Column* column, Py_ssize_t* n_found
) noexcept nogil:
    """The node's entries of a SPARSE column, unsorted. The owner's `members` marks the node's rows."""
    cdef const Node* node = &search.node
    cdef const uint32_t* members = owner_of(search).members
    cdef const uint32_t* packed_by_row = growth_of(search).packed_by_row
    cdef Py_ssize_t i, n = 0
    cdef Py_ssize_t most = min(node.n, column.n_entries) + 1
    cdef Entry* entries = <Entry*>room(scratch, &scratch.entries, 2 * most * sizeof(Entry))
    if entries == NULL:
        return NULL
    if column.n_entries > 24 * node.n:  # about the steps of a binary search
        n = look_up_rows(node, column, False, entries)
    else:
        for i in range(column.n_entries):
            entries[n] = column.entries[i]
            n += bit_at(members, <uint32_t>column.entries[i])
        for i in range(n):
            entries[i] = make_entry(key_of(entries[i]), packed_by_row[<uint32_t>entries[i]])
    n_found[0] = n
    return entries


cdef void count_column(const Node* shared, const Column* column, double* bins) noexcept nogil:
    cdef Target target = shared.target[0]  # copies, which the compiler can see that the bins do not overlap
    cdef Node node = shared[0]
    cdef Column local = column[0]
    cdef Py_ssize_t i, width = target.bin_width
    cdef const uint8_t* codes = <const uint8_t*>local.codes
    cdef double* cell
    cdef uint32_t packed_row
    node.target = &target
    if local.storage == CODE8 and width == target.n_classes:  # the usual case, without its branches
        for i in range(node.n):
            packed_row = node.packed_rows[i]
            cell = bins + codes[(packed_row & target.row_mask) * local.stride] * width
            cell[label_of(&target, packed_row)] += weight_of(&node, packed_row)
        return
    for i in range(node.n):
        add_to_bin(&node, node.packed_rows[i], bins + code_at(&local, node.packed_rows[i] & target.row_mask) * width)


cdef Groups gather_groups(Scratch* scratch, const Node* node, const Column* column) noexcept nogil:
    """Return a bin for each code of the column that occurs in the node, in order."""
    cdef Py_ssize_t i, n = 0, width = node.target.bin_width
    cdef bint dense = n_bins(column) * width <= 4 * node.n  # clearing every bin costs less than a second pass
    cdef Py_ssize_t most = n_bins(column) if dense else min(n_bins(column), node.n)
    cdef uint32_t* codes = <uint32_t*>room(scratch, &scratch.group_codes, 4 * most)
    cdef double* groups = <double*>room(scratch, &scratch.groups, 8 * most * width)
    cdef int32_t* slots = scratch.slot_of_code
    cdef uint32_t code, row_mask = node.target.row_mask
    if codes == NULL or groups == NULL:
        return Groups(0, NULL, NULL)
    if dense:
        memset(groups, 0, 8 * most * width)
        count_column(node, column, groups)
        return groups_of_histogram(node, groups, most, scratch)

    cdef Entry* seen = <Entry*>room(scratch, &scratch.entries, 2 * (most + 1) * sizeof(Entry))
    if seen == NULL:
        return Groups(0, NULL, NULL)
    for i in range(node.n):
        code = code_at(column, node.packed_rows[i] & row_mask)
        seen[n] = make_entry(code, 0)
        n += slots[code] < 0
        slots[code] = 0
    seen = sort_entries(seen, seen + n, n)
    for i in range(n):
        codes[i] = key_of(seen[i])
        slots[codes[i]] = <int32_t>i
    memset(groups, 0, 8 * n * width)
    for i in range(node.n):
        code = code_at(column, node.packed_rows[i] & row_mask)
        add_to_bin(node, node.packed_rows[i], groups + slots[code] * width)
    for i in range(n):
        slots[codes[i]] = -1
    return Groups(n, codes, groups)
