"""Move a CART node's left rows to the front of its range, keeping the order on both sides.

The loops write each item to both sides and advance one, so there is no branch to mispredict.
"""

from libc.stdint cimport int32_t, uint16_t, uint8_t
from libc.string cimport memcpy, memset

from fasttree.kernels.base.team cimport run
from fasttree.kernels.base.types cimport (
    MISSING_LEFT, SUBSET, Entry, bit_at, fills_mask, key_of, mask_size, prefetch, put_bit,
)
from fasttree.kernels.grow.growth cimport constant_bits
from fasttree.kernels.split.node cimport Scratch, room
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.source cimport read_rows
from fasttree.kernels.table.table cimport CODE16, CODE8, RAW, SORTED, SPARSE, Column

cdef extern from "vector.h" nogil:
    Py_ssize_t partition_entries "ft_partition_entries"(
        Entry* entries, Py_ssize_t n, const uint32_t* goes_left, uint32_t row_mask, Entry* right
    )

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t

cdef struct Partition:
    const Growth* growth
    const OpenNode* open_node
    const uint32_t* goes_left
    Py_ssize_t n_right
    Py_ssize_t share  # columns in one item


cdef inline Py_ssize_t partition_by_code(
    const Code* codes, const Column* column, const Split* split, const uint8_t* listed,
    uint32_t row_mask, uint32_t* tags, Py_ssize_t n, uint32_t* right,
) noexcept nogil:
    cdef Py_ssize_t i, n_left = 0, stride = column.stride
    cdef uint32_t tag, code, low = split.low_key
    cdef bint missing_left = (split.route & MISSING_LEFT) != 0
    cdef uint32_t also_left = column.missing if missing_left else low
    cdef int cross_fitted = column.cross_fitted
    cdef bint categorical = column.categorical
    for i in range(n):
        if i + 32 < n:
            prefetch(&codes[(tags[i + 32] & row_mask) * stride])
        tag = tags[i]
        code = codes[(tag & row_mask) * stride]
        tags[n_left] = right[i - n_left] = tag
        if categorical:
            n_left += listed[code >> cross_fitted] ^ missing_left
        else:
            n_left += (code <= low) | (code == also_left)
    return n_left


cdef Py_ssize_t partition_by_value(
    const Growth* growth, const Split* split, uint32_t* tags, Py_ssize_t n, uint32_t* right
) noexcept nogil:
    cdef bint missing_left = (split.route & MISSING_LEFT) != 0
    cdef double values[256]
    cdef Py_ssize_t i, size, start = 0, n_left = 0
    while start < n:
        size = min(n - start, 256)
        read_rows(growth.problem.cells, split.column, tags + start, growth.problem.target.row_mask, size, values)
        for i in range(size):
            tags[n_left] = right[start + i - n_left] = tags[start + i]
            n_left += (values[i] <= split.threshold) | (missing_left & (values[i] != values[i]))
        start += size
    return n_left


cdef void mark_rows(
    const Problem* problem, const Split* split, const uint32_t* tags, Py_ssize_t start, Py_ssize_t n,
    uint32_t* goes_left,
) noexcept nogil:
    """Mark the node's rows for a split of a SORTED or SPARSE column."""
    cdef const Column* column = &problem.columns[split.column]
    cdef const Entry* entries = column.entries + start
    cdef uint32_t key, low = split.low_key, row_mask = problem.target.row_mask
    cdef uint32_t also_left = column.missing if split.route & MISSING_LEFT else low
    cdef uint32_t zeros = -<uint32_t>(column.zero <= low)
    cdef Py_ssize_t i
    if column.storage == SPARSE:
        if fills_mask(n, problem.target.n_rows):  # the bits of other nodes' rows do not matter
            memset(goes_left, zeros & 255, mask_size(problem.target.n_rows))
        else:
            for i in range(n):
                goes_left[(tags[i] & row_mask) >> 5] = zeros
        entries, n = column.entries, column.n_entries
    for i in range(n):
        key = key_of(entries[i])
        put_bit(goes_left, <uint32_t>entries[i] & row_mask, (key <= low) | (key == also_left))


cdef Py_ssize_t partition_rows(
    const Growth* growth, Worker* worker, const Split* split, uint32_t* tags, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """Partition `n` tags from `start` by a split, and count the left ones; -1 when memory runs out.

    If the table has SORTED columns, `worker.goes_left` is left ready for `partition_sorted`.
    """
    cdef const Column* column = &growth.problem.columns[split.column]
    cdef uint32_t tag, row_mask = growth.problem.target.row_mask
    cdef Py_ssize_t i, n_left = 0, n_levels = split.levels[0] if split.route & SUBSET else 0
    cdef uint32_t* right = <uint32_t*>room(&worker.scratch, &worker.scratch.entries, 4 * (n + 1))
    cdef uint8_t* listed = worker.scratch.side_of_code
    cdef bint marked = column.storage == SORTED or column.storage == SPARSE
    if right == NULL:
        return -1
    tags += start
    for i in range(n_levels):
        listed[split.levels[1 + i]] = 1
    if marked:
        mark_rows(&growth.problem, split, tags, start, n, worker.goes_left)
        for i in range(n):
            tag = tags[i]
            tags[n_left] = right[i - n_left] = tag
            n_left += bit_at(worker.goes_left, tag & row_mask)
    elif column.storage == RAW:
        n_left = partition_by_value(growth, split, tags, n, right)
    elif column.storage == CODE8:
        n_left = partition_by_code(<const uint8_t*>column.codes, column, split, listed, row_mask, tags, n, right)
    elif column.storage == CODE16:
        n_left = partition_by_code(<const uint16_t*>column.codes, column, split, listed, row_mask, tags, n, right)
    else:
        n_left = partition_by_code(<const uint32_t*>column.codes, column, split, listed, row_mask, tags, n, right)
    for i in range(n_levels):
        listed[split.levels[1 + i]] = 0
    memcpy(tags + n_left, right, 4 * (n - n_left))
    if growth.storages & SORTED and not marked:
        for i in range(n):
            put_bit(worker.goes_left, tags[i] & row_mask, i < n_left)
    return n_left


cdef void partition_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Partition* job = <Partition*>context
    cdef const Growth* growth = job.growth
    cdef Py_ssize_t c, n_left, n = job.open_node.n
    cdef Scratch* scratch = &growth.workers[worker].scratch
    cdef Entry* right = <Entry*>room(scratch, &scratch.entries, 8 * (job.n_right + 8))
    cdef Entry* entries
    if right == NULL:
        return
    for c in range(item * job.share, min((item + 1) * job.share, growth.problem.n_columns)):
        # No descendant looks at a constant column again.
        if growth.problem.columns[c].storage == SORTED and not bit_at(constant_bits(job.open_node), <int32_t>c):
            entries = growth.problem.columns[c].entries + job.open_node.start
            n_left = partition_entries(entries, n, job.goes_left, growth.problem.target.row_mask, right)
            memcpy(entries + n_left, right, 8 * (n - n_left))


cdef void partition_sorted(
    Growth* growth, Worker* worker, const OpenNode* open_node, Py_ssize_t n_left, bint parallel
) noexcept nogil:
    cdef Partition job = Partition(growth, open_node, worker.goes_left, open_node.n - n_left, growth.problem.n_columns)
    if parallel:
        job.share = 1 + growth.problem.n_columns // (32 * growth.threads.size)
        run(growth.threads, partition_columns, &job, (growth.problem.n_columns + job.share - 1) // job.share)
    else:
        partition_columns(&job, 0, worker.number)
