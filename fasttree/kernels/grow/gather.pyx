"""One column of one node, as entries or as a bin for each code that occurs.

Entries land in `worker.entries`, with as much room again after them for sorting. When memory runs
out the threads are stopped and the result is NULL, or no groups.
"""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t
from libc.string cimport memmove, memset

from fasttree.kernels.base.types cimport HAS_GAPS, key_of, make_entry
from fasttree.kernels.grow.growth cimport bit_at, room
from fasttree.kernels.split.criteria cimport Target, add_to_bin, bin_rows, label_of, weight_of
from fasttree.kernels.table.sort cimport sort_entries
from fasttree.kernels.table.table cimport CODE16, CODE32, CODE8, code_at, n_bins

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t


cdef inline void gather_codes(
    const Code* codes, Py_ssize_t stride, const Node* node, Entry* entries
) noexcept nogil:
    cdef Py_ssize_t i, n = node.n
    cdef const uint32_t* tags = node.tags
    cdef uint32_t row_mask = node.target.row_mask
    for i in range(n):
        entries[i] = make_entry(codes[(tags[i] & row_mask) * stride], tags[i])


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
    cdef Py_ssize_t i, place = 0, n = 0
    cdef uint32_t row
    for i in range(node.n):  # a CART node's rows are in rising order
        row = node.tags[i] & node.target.row_mask
        place = find_row(column, place, row)
        if place < column.n_entries and <uint32_t>column.entries[place] == row:
            entries[n] = make_entry(key_of(column.entries[place]), node.tags[i])
            n += 1
        elif with_zeros:
            entries[n] = make_entry(column.zero, node.tags[i])
            n += 1
    return n


cdef Entry* gather_entries(
    const Growth* growth, Worker* worker, const Node* node, const Column* column
) noexcept nogil:
    """An entry for each row, unsorted."""
    cdef Entry* entries = <Entry*>room(growth, &worker.entries, 2 * node.n * sizeof(Entry))
    if entries == NULL:
        return NULL
    if column.storage == CODE8:
        gather_codes(<const uint8_t*>column.codes, column.stride, node, entries)
    elif column.storage == CODE16:
        gather_codes(<const uint16_t*>column.codes, column.stride, node, entries)
    elif column.storage == CODE32:
        gather_codes(<const uint32_t*>column.codes, column.stride, node, entries)
    else:
        look_up_rows(node, column, True, entries)
    return entries


cdef Entry* gather_nonzero(
    const Growth* growth, Worker* worker, const Worker* owner, const Node* node, const Column* column,
    Py_ssize_t* n_found,
) noexcept nogil:
    """The node's entries of a SPARSE column, unsorted. `owner.members` marks the node's rows."""
    cdef Py_ssize_t i, n = 0
    cdef Entry* entries = <Entry*>room(
        growth, &worker.entries, 2 * (min(node.n, column.n_entries) + 1) * sizeof(Entry)
    )
    if entries == NULL:
        return NULL
    if column.n_entries > 24 * node.n:
        n = look_up_rows(node, column, False, entries)
    else:
        for i in range(column.n_entries):
            entries[n] = column.entries[i]
            n += bit_at(owner.members, <uint32_t>column.entries[i])
        for i in range(n):
            entries[i] = make_entry(key_of(entries[i]), growth.tag_of_row[<uint32_t>entries[i]])
    n_found[0] = n
    return entries


cdef Py_ssize_t count_known(const Column* column, const Entry* entries, Py_ssize_t n) noexcept nogil:
    """How many sorted entries come before the missing ones."""
    cdef Py_ssize_t middle, low = 0, high = n
    if not column.facts & HAS_GAPS or n == 0 or key_of(entries[n - 1]) != column.missing:
        return n
    while low < high:
        middle = (low + high) >> 1
        if key_of(entries[middle]) == column.missing:
            high = middle
        else:
            low = middle + 1
    return low


cdef void count_column(const Node* shared, const Column* column, double* bins) noexcept nogil:
    cdef Target target = shared.target[0]  # copies, which the compiler can see that the bins do not overlap
    cdef Node node = shared[0]
    cdef Column local = column[0]
    cdef Py_ssize_t i, width = target.bin_width
    cdef const uint8_t* codes = <const uint8_t*>local.codes
    cdef double* cell
    cdef uint32_t tag
    node.target = &target
    if local.storage == CODE8 and width == target.n_classes:  # the usual case, without its branches
        for i in range(node.n):
            tag = node.tags[i]
            cell = bins + codes[(tag & target.row_mask) * local.stride] * width
            cell[label_of(&target, tag)] += weight_of(&node, tag)
        return
    for i in range(node.n):
        add_to_bin(&node, node.tags[i], bins + code_at(&local, node.tags[i] & target.row_mask) * width)


cdef Py_ssize_t gather_groups(
    const Growth* growth, Worker* worker, const Node* node, const Column* column, const double* bins
) noexcept nogil:
    """The codes of a categorical column that occur, in order, in `worker.group_codes`, and a bin
    for each in `worker.groups`. They come from the column's histogram `bins`, unless that is NULL.
    """
    cdef Py_ssize_t i, n = 0, width = node.target.bin_width
    cdef bint dense = bins != NULL or n_bins(column) * width <= 4 * node.n
    cdef Py_ssize_t most = n_bins(column) if dense else min(n_bins(column), node.n)
    cdef uint32_t* codes = <uint32_t*>room(growth, &worker.group_codes, 4 * most)
    cdef double* groups = <double*>room(growth, &worker.groups, 8 * most * width)
    cdef int32_t* slots = worker.slot_of_code
    cdef uint32_t code, row_mask = node.target.row_mask
    if codes == NULL or groups == NULL:
        return 0
    if dense:
        if bins == NULL:
            memset(groups, 0, 8 * most * width)
            count_column(node, column, groups)
            bins = groups
        for i in range(most):
            if bin_rows(node, bins + i * width) > 0:
                codes[n] = <uint32_t>i
                memmove(groups + n * width, bins + i * width, 8 * width)
                n += 1
        return n

    cdef Entry* seen = <Entry*>room(growth, &worker.entries, 2 * (most + 1) * sizeof(Entry))
    if seen == NULL:
        return 0
    for i in range(node.n):
        code = code_at(column, node.tags[i] & row_mask)
        seen[n] = make_entry(code, 0)
        n += slots[code] < 0
        slots[code] = 0
    seen = sort_entries(seen, seen + n, n)
    for i in range(n):
        codes[i] = key_of(seen[i])
        slots[codes[i]] = <int32_t>i
    memset(groups, 0, 8 * n * width)
    for i in range(node.n):
        code = code_at(column, node.tags[i] & row_mask)
        add_to_bin(node, node.tags[i], groups + slots[code] * width)
    for i in range(n):
        slots[codes[i]] = -1
    return n
