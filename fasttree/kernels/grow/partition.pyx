"""Move a CART node's left rows to the front of its range, keeping the order on both sides.

The loops write each item to both sides and advance one, so there is no branch to mispredict.
"""

from libc.stdint cimport uint16_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from fasttree.kernels.base.team cimport run
from fasttree.kernels.base.types cimport (
    MISSING_LEFT, SUBSET, Entry, atomic_load, bit_at, fills_mask, key_of, mask_size, prefetch, put_bit, unlikely,
)
from fasttree.kernels.grow.growth cimport DRAWN_LANES
from fasttree.kernels.grow.presort cimport sorted_entries
from fasttree.kernels.split.node cimport room
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.sort cimport missing_key
from fasttree.kernels.table.source cimport read_cell, read_rows
from fasttree.kernels.table.table cimport CODE16, CODE8, RAW, SPARSE, Column

cdef extern from "vector.h" nogil:
    Py_ssize_t partition_packed "ft_partition_packed"(
        const uint32_t* packed_rows, Py_ssize_t n, const uint8_t* goes_left, uint32_t* left, uint32_t* right
    )

cdef enum:
    BLOCK = 512
    AHEAD = 32  # rows fetched early: enough to cover a miss to memory
    MOST_CHUNKS = 64
    LEAST_CHUNK = 4096  # fewer rows are partitioned before a thread could take them

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t

cdef struct Partition:
    const Problem* problem
    const Split* split
    const uint8_t* listed     # levels
    const uint32_t* goes_left  # rows, if they have been marked
    uint32_t* packed_rows
    Py_ssize_t n
    uint32_t* right  # each chunk puts its right rows here, at its own start
    Py_ssize_t chunk
    Py_ssize_t n_left[MOST_CHUNKS + 1]  # in the chunks before


cdef inline Py_ssize_t by_code(
    const Code* codes, Py_ssize_t stride, const Partition* job, uint32_t* packed_rows, Py_ssize_t n, uint32_t* right
) noexcept nogil:
    cdef const Column* column = &job.problem.columns[job.split.column]
    cdef const uint8_t* listed = job.listed
    cdef Py_ssize_t i, n_left = 0
    cdef uint32_t low = job.split.low_key, row_mask = job.problem.target.row_mask
    cdef bint missing_left = (job.split.route & MISSING_LEFT) != 0
    cdef uint32_t also_left = column.missing if missing_left else low
    cdef int cross_fitted = column.cross_fitted
    cdef bint categorical = column.categorical
    cdef Code found[BLOCK]
    cdef uint8_t goes_left[BLOCK]
    cdef Py_ssize_t size, start = 0
    while start < n:  # in three steps, so that no load waits for a store whose address is not yet known
        size = min(n - start, <Py_ssize_t>BLOCK)
        for i in range(size):
            found[i] = codes[(packed_rows[start + i] & row_mask) * stride]
        if categorical:
            for i in range(size):
                goes_left[i] = listed[found[i] >> cross_fitted] ^ missing_left
        else:
            for i in range(size):
                goes_left[i] = (found[i] <= <Code>low) | (found[i] == <Code>also_left)
        n_left += partition_packed(packed_rows + start, size, goes_left, packed_rows + n_left, right + start - n_left)
        start += size
    return n_left


cdef Py_ssize_t by_coarse_code(
    const Partition* job, uint32_t* packed_rows, Py_ssize_t n, uint32_t* right
) noexcept nogil:
    """Partition by coarse codes, and count the left rows. Only those in the threshold's own bin need their values."""
    cdef const Column* coarse = job.problem.columns[job.split.column].coarse
    cdef const uint8_t* codes = <const uint8_t*>coarse.codes
    cdef Py_ssize_t i, n_left = 0, stride = coarse.stride
    cdef uint32_t packed_row, code, own = 0, row_mask = job.problem.target.row_mask
    while own < coarse.missing - 1 and coarse.values[own] <= job.split.threshold:
        own += 1
    cdef uint32_t also_left = coarse.missing if job.split.route & MISSING_LEFT else own
    for i in range(n):
        if i + AHEAD < n:
            prefetch(&codes[(packed_rows[i + AHEAD] & row_mask) * stride])
        packed_row = packed_rows[i]
        code = codes[(packed_row & row_mask) * stride]
        packed_rows[n_left] = right[i - n_left] = packed_row
        if unlikely(code == own):
            n_left += read_cell(job.problem.cells, packed_row & row_mask, job.split.column) <= job.split.threshold
        else:
            n_left += (code < own) | (code == also_left)
    return n_left


cdef Py_ssize_t by_value(
    const Partition* job, uint32_t* packed_rows, Py_ssize_t n, uint32_t* right
) noexcept nogil:
    cdef bint missing_left = (job.split.route & MISSING_LEFT) != 0
    cdef double threshold = job.split.threshold
    cdef double values[256]
    cdef uint8_t goes_left[256]
    cdef Py_ssize_t i, size, start = 0, n_left = 0
    while start < n:
        size = min(n - start, 256)
        read_rows(job.problem.cells, job.split.column, packed_rows + start, job.problem.target.row_mask, size, values)
        for i in range(size):
            goes_left[i] = (values[i] <= threshold) | (missing_left & (values[i] != values[i]))
        n_left += partition_packed(packed_rows + start, size, goes_left, packed_rows + n_left, right + start - n_left)
        start += size
    return n_left


cdef Py_ssize_t by_drawn_values(
    Worker* worker, const Split* split, int lane, uint32_t* packed_rows, Py_ssize_t n
) noexcept nogil:
    """Partition by the values that the search has just read, and count the left rows; -1 when memory runs out."""
    cdef const float* values = <const float*>worker.scratch.row_values.data + lane
    cdef uint32_t* right = <uint32_t*>room(&worker.scratch, &worker.scratch.entries, 5 * n)
    cdef double threshold = split.threshold
    cdef Py_ssize_t i, n_left
    if right == NULL:
        return -1
    cdef uint8_t* goes_left = <uint8_t*>(right + n)
    if split.route & MISSING_LEFT:
        for i in range(n):
            goes_left[i] = not values[DRAWN_LANES * i] > threshold
    else:
        for i in range(n):
            goes_left[i] = values[DRAWN_LANES * i] <= threshold
    n_left = partition_packed(packed_rows, n, goes_left, packed_rows, right)
    memcpy(packed_rows + n_left, right, 4 * (n - n_left))
    return n_left


cdef void partition_chunk(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Move one chunk's left rows to its front, and its right rows to `job.right`."""
    cdef Partition* job = <Partition*>context
    cdef const Column* column = &job.problem.columns[job.split.column]
    cdef Py_ssize_t i, n_left = 0, start = item * job.chunk, n = min(job.chunk, job.n - start)
    cdef uint32_t* packed_rows = job.packed_rows + start
    cdef const uint32_t* goes_left = job.goes_left
    cdef uint32_t* right = job.right + start
    cdef uint32_t packed_row, row_mask = job.problem.target.row_mask
    if goes_left != NULL:
        for i in range(n):
            packed_row = packed_rows[i]
            packed_rows[n_left] = right[i - n_left] = packed_row
            n_left += bit_at(goes_left, packed_row & row_mask)
    elif column.coarse != NULL and job.split.low_key == missing_key():
        n_left = by_coarse_code(job, packed_rows, n, right)
    elif column.storage == RAW:
        n_left = by_value(job, packed_rows, n, right)
    elif column.storage == CODE8:
        n_left = by_code(<const uint8_t*>column.codes, column.stride, job, packed_rows, n, right)
    elif column.storage == CODE16:
        n_left = by_code(<const uint16_t*>column.codes, column.stride, job, packed_rows, n, right)
    else:
        n_left = by_code(<const uint32_t*>column.codes, column.stride, job, packed_rows, n, right)
    job.n_left[item + 1] = n_left


cdef void place_chunk(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Copy one chunk's right rows to their place after all the left ones."""
    cdef const Partition* job = <const Partition*>context
    cdef Py_ssize_t start = item * job.chunk, before = job.n_left[item], n_left = job.n_left[item + 1] - before
    cdef Py_ssize_t all_left = job.n_left[(job.n - 1) // job.chunk + 1]
    memcpy(job.packed_rows + all_left + start - before, job.right + start, 4 * (min(job.chunk, job.n - start) - n_left))


cdef Py_ssize_t partition_by(
    Growth* growth, Worker* worker, const Split* split, const uint32_t* goes_left, uint32_t* packed_rows, Py_ssize_t n,
    bint parallel,
) noexcept nogil:
    cdef Py_ssize_t i, n_levels = split.levels[0] if split.route & SUBSET else 0
    cdef Py_ssize_t n_chunks = 1
    cdef uint8_t* listed = worker.scratch.side_of_code
    cdef Partition job
    if parallel:
        n_chunks = max(min(2 * growth.threads.size, <Py_ssize_t>MOST_CHUNKS, n // LEAST_CHUNK), 1)
    job.problem = &growth.problem
    job.split = split
    job.listed = listed
    job.goes_left = goes_left
    job.packed_rows = packed_rows
    job.n = n
    job.chunk = (n - 1) // n_chunks + 1
    job.n_left[0] = 0
    job.right = <uint32_t*>room(&worker.scratch, &worker.scratch.entries, 4 * n)
    if job.right == NULL:
        return -1
    for i in range(n_levels):
        listed[split.levels[1 + i]] = 1
    if n_chunks > 1:
        run(growth.threads, partition_chunk, &job, n_chunks)
        if atomic_load(&growth.threads.status) == 0:
            for i in range(1, n_chunks):
                memmove(packed_rows + job.n_left[i], packed_rows + i * job.chunk, 4 * job.n_left[i + 1])
                job.n_left[i + 1] += job.n_left[i]
        run(growth.threads, place_chunk, &job, n_chunks)
    else:
        partition_chunk(&job, 0, 0)
        place_chunk(&job, 0, 0)
    for i in range(n_levels):
        listed[split.levels[1 + i]] = 0
    return job.n_left[n_chunks] if atomic_load(&growth.threads.status) == 0 else -1


cdef Py_ssize_t partition_rows(
    Growth* growth, Worker* worker, const Split* split, uint32_t* packed_rows, Py_ssize_t n, bint parallel
) noexcept nogil:
    """Partition packed rows by a split of a dense column, and count the left ones; -1 if the threads were stopped."""
    return partition_by(growth, worker, split, NULL, packed_rows, n, parallel)


cdef Py_ssize_t partition_node(Growth* growth, Worker* worker, const OpenNode* open_node, bint parallel) noexcept nogil:
    """Partition an open node by its split, of any column, and count the left rows; -1 if stopped.

    If the node has a block, `worker.goes_left` is left ready for splitting that.
    """
    cdef const Split* split = &open_node.record.split
    cdef const Column* column = &growth.problem.columns[split.column]
    cdef const Entry* entries = sorted_entries(growth, open_node, split.column)
    cdef uint32_t* packed_rows = growth.packed_rows + open_node.start
    cdef uint32_t* goes_left = worker.goes_left
    cdef uint32_t key, low = split.low_key, row_mask = growth.problem.target.row_mask
    cdef uint32_t also_left = column.missing if split.route & MISSING_LEFT else low
    cdef uint32_t zeros = -<uint32_t>(column.zero <= low)
    cdef Py_ssize_t i, n_left, n = open_node.n, n_entries = n, n_rows = growth.problem.target.n_rows
    if worker.drawn == open_node and open_node.block == NULL:
        for i in range(DRAWN_LANES):
            if worker.drawn_columns[i] == split.column:
                return by_drawn_values(worker, split, <int>i, packed_rows, n)
    if column.storage == SPARSE:
        if fills_mask(n, n_rows):  # the bits of other nodes' rows do not matter
            memset(goes_left, zeros & 255, mask_size(n_rows))
        else:
            for i in range(n):
                goes_left[(packed_rows[i] & row_mask) >> 5] = zeros
        entries, n_entries = column.entries, column.n_entries
    if entries != NULL:
        for i in range(n_entries):
            key = key_of(entries[i])
            put_bit(goes_left, <uint32_t>entries[i] & row_mask, (key <= low) | (key == also_left))
        return partition_by(growth, worker, split, goes_left, packed_rows, n, parallel)
    n_left = partition_rows(growth, worker, split, packed_rows, n, parallel)
    if open_node.block != NULL:
        for i in range(n):
            put_bit(goes_left, packed_rows[i] & row_mask, i < n_left)
    return n_left
