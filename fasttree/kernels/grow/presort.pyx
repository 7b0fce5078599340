"""A node's columns of many values, sorted once for its whole subtree.

A *block* holds those entries, column by column. A split partitions each column stably, so that it stays sorted,
and the children share the block. No descendant looks at a constant column again, so those are left as they are.
"""

from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree.kernels.base.team cimport Job, fail, run, stopped
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, allocate_large, atomic_load, bit_at, fetch_add
from fasttree.kernels.grow.gather cimport read_unsorted, sort_read
from fasttree.kernels.grow.growth cimport SortedBlock, constant_bits
from fasttree.kernels.split.node cimport Scratch, room
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.table cimport CODE32, RAW, Column

cdef extern from "vector.h" nogil:
    Py_ssize_t partition_entries "ft_partition_entries"(
        const Entry* entries, Py_ssize_t n, const uint32_t* marks, bint shared, uint32_t row_mask, Entry* left,
        Entry* right,
    )

cdef enum:
    TILE = 256      # rows read at once: few enough to stay in cache from one column to the next
    TILES_PER_ITEM = 16
    PADDING = 24    # room for the vector partition; also keeps columns out of one cache set
    ROWS_BETWEEN_POLLS = 1 << 16

cdef struct BlockJob:
    Growth* growth
    const OpenNode* open_node
    const Node* node
    const uint32_t* goes_left
    OpenNode** children    # filtering: who gets the marked entries
    Py_ssize_t share       # columns in one item


cdef void plan_blocks(Growth* growth) noexcept nogil:
    """Give a slot in a block to each column that is worth sorting."""
    cdef const Column* column
    cdef Py_ssize_t c
    for c in range(growth.problem.n_columns):
        column = &growth.problem.columns[c]
        growth.has_coarse |= column.coarse != NULL
        growth.slots[c] = -1
        if column.storage & (RAW | CODE32) and not column.categorical and growth.problem.limits.presort_rows > 0:
            growth.slots[c] = <int32_t>growth.n_sortable
            growth.n_sortable += 1


cdef bint new_block(Growth* growth, OpenNode* open_node) noexcept nogil:
    cdef Py_ssize_t length = open_node.n + PADDING
    open_node.block = <SortedBlock*>allocate_large(sizeof(SortedBlock) + growth.n_sortable * length * 8)
    open_node.place = 0
    if open_node.block == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return False
    open_node.block[0] = SortedBlock(1, length)
    return True


cdef void share_block(const OpenNode* parent, OpenNode* child, Py_ssize_t offset) noexcept nogil:
    fetch_add(&parent.block.n_holders, 1)
    child.block = parent.block
    child.place = parent.place + offset


cdef void drop_block(OpenNode* open_node) noexcept nogil:
    if open_node.block != NULL and fetch_add(&open_node.block.n_holders, -1) == 1:
        free(open_node.block)


cdef inline Entry* varying_entries(const BlockJob* task, Py_ssize_t column) noexcept nogil:
    if bit_at(constant_bits(task.open_node), <uint32_t>column):
        return NULL
    return sorted_entries(task.growth, task.open_node, column)


cdef void for_columns(BlockJob* task, Job job, Worker* worker, bint parallel) noexcept nogil:
    cdef Py_ssize_t n_columns = task.growth.problem.n_columns
    task.share = 1 + n_columns // (32 * task.growth.threads.size) if parallel else n_columns
    if parallel:
        run(task.growth.threads, job, task, (n_columns + task.share - 1) // task.share)
    else:
        job(task, 0, worker.number)


cdef void read_tiles(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const BlockJob* task = <const BlockJob*>context
    cdef const Problem* problem = &task.growth.problem
    cdef Node tile = task.node[0]
    cdef Py_ssize_t c, start = item * TILE * TILES_PER_ITEM, end = min(start + TILE * TILES_PER_ITEM, tile.n)
    cdef Entry* entries
    while start < end:
        tile.packed_rows = task.node.packed_rows + start
        tile.n = min(<Py_ssize_t>TILE, end - start)
        for c in range(problem.n_columns):
            entries = varying_entries(task, c)
            if entries != NULL:
                read_unsorted(problem, &tile, c, entries + start)
        start += TILE


cdef void sort_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const BlockJob* task = <const BlockJob*>context
    cdef Scratch* scratch = &task.growth.workers[worker].scratch
    cdef Py_ssize_t c, n = task.node.n
    cdef Entry* spare = <Entry*>room(scratch, &scratch.entries, 12 * n)
    cdef Entry* entries
    for c in range(item * task.share, min((item + 1) * task.share, task.growth.problem.n_columns)):
        entries = varying_entries(task, c)
        if spare == NULL or (n > ROWS_BETWEEN_POLLS and stopped(task.growth.threads, worker)):
            return
        if entries != NULL and sort_read(&task.growth.problem, task.node, c, entries, spare) == spare:
            memcpy(entries, spare, n * sizeof(Entry))


cdef bint presort(Growth* growth, Worker* worker, OpenNode* open_node, const Node* node, bint parallel) noexcept nogil:
    """Give the node a block of its sorted columns. False if the threads were stopped."""
    cdef BlockJob task = BlockJob(growth, open_node, node, NULL, NULL, 0)
    cdef Py_ssize_t item, n_items = (node.n - 1) // (TILE * TILES_PER_ITEM) + 1
    if not new_block(growth, open_node):
        return False
    if parallel:
        run(growth.threads, read_tiles, &task, n_items)
    else:
        for item in range(n_items):
            if not stopped(growth.threads, worker.number):
                read_tiles(&task, item, worker.number)
    if atomic_load(&growth.threads.status) == 0:
        for_columns(&task, sort_columns, worker, parallel)
    return atomic_load(&growth.threads.status) == 0


cdef void partition_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const BlockJob* task = <const BlockJob*>context
    cdef const Growth* growth = task.growth
    cdef Scratch* scratch = &growth.workers[worker].scratch
    cdef Py_ssize_t c, n_left, n = task.open_node.n
    cdef Entry* spare = <Entry*>room(scratch, &scratch.entries, 8 * (n + PADDING))
    cdef uint32_t row_mask = growth.problem.target.row_mask
    cdef Entry* entries
    cdef Entry* right
    for c in range(item * task.share, min((item + 1) * task.share, growth.problem.n_columns)):
        entries = varying_entries(task, c)
        if entries == NULL or spare == NULL:
            continue
        if task.children == NULL:
            n_left = partition_entries(entries, n, task.goes_left, False, row_mask, entries, spare)
            memcpy(entries + n_left, spare, 8 * (n - n_left))
        else:
            right = spare if task.children[1] == NULL else sorted_entries(growth, task.children[1], c)
            partition_entries(
                entries, n, task.goes_left, True, row_mask, sorted_entries(growth, task.children[0], c), right
            )


cdef void split_block(
    Growth* growth, Worker* worker, const OpenNode* parent, Py_ssize_t n_left, OpenNode** children, bint parallel
) noexcept nogil:
    """Partition by `worker.goes_left`, for two children, of which a leaf is NULL."""
    cdef BlockJob task = BlockJob(growth, parent, NULL, worker.goes_left, NULL, 0)
    cdef int side
    if children[0] != NULL or children[1] != NULL:
        for_columns(&task, partition_columns, worker, parallel)
    for side in range(2):
        if children[side] != NULL:
            share_block(parent, children[side], n_left if side else 0)


cdef void filter_block(
    Growth* growth, Worker* worker, const OpenNode* parent, OpenNode** children, bint in_place, bint parallel
) noexcept nogil:
    """Give two children, of which the second may be NULL, the entries that `worker.goes_left` marks for each.

    Once no other child needs the parent's entries, the first may take its own in place.
    """
    cdef BlockJob task = BlockJob(growth, parent, NULL, worker.goes_left, children, 0)
    if in_place:
        share_block(parent, children[0], 0)
    if (in_place or new_block(growth, children[0])) and (children[1] == NULL or new_block(growth, children[1])):
        for_columns(&task, partition_columns, worker, parallel)
