"""Workers' memory, and the making of records and open nodes. See growth.pxd for the terms."""

from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from fasttree.kernels.base.memory cimport append, carve, release, release_arena
from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport CART, OUT_OF_MEMORY, REFUSED, fetch_add, fetch_or, mask_size
from fasttree.kernels.split.node cimport release_scratch, zeroed
from fasttree.kernels.split.search cimport equip
from fasttree.kernels.table.table cimport SPARSE


cdef bint equip_workers(Growth* growth) noexcept nogil:
    """Allocate each thread's memory. False when it runs out."""
    cdef size_t n_rows = growth.problem.target.n_rows, row_bits = mask_size(n_rows)
    cdef Worker* worker
    cdef int i
    growth.workers = <Worker*>calloc(growth.threads.size, sizeof(Worker))
    if growth.workers == NULL:
        return False
    for i in range(growth.threads.size):
        worker = &growth.workers[i]
        worker.number = i
        equip(&growth.problem, &worker.scratch, &worker.listing, &growth.threads.status)
        worker.counted = <int32_t*>zeroed(&worker.scratch, 4 * growth.problem.n_columns)
        if growth.problem.learner == CART:
            worker.goes_left = <uint32_t*>zeroed(&worker.scratch, row_bits)
        else:
            worker.goes_left = <uint32_t*>zeroed(&worker.scratch, 2 * row_bits)
            worker.sides = <uint8_t*>zeroed(&worker.scratch, n_rows)
        if growth.storages & SPARSE:
            worker.members = <uint32_t*>zeroed(&worker.scratch, row_bits)
    return not growth.threads.status & OUT_OF_MEMORY


cdef void release_workers(Growth* growth) noexcept nogil:
    cdef Worker* worker
    cdef int i
    if growth.workers == NULL:
        return
    for i in range(growth.threads.size):
        worker = &growth.workers[i]
        release_scratch(&worker.scratch)
        release_arena(&worker.records)
        release(&worker.stack)
        release(&worker.bins)
        release(&worker.fine)
        release(&worker.rows)
    free(growth.workers)
    growth.workers = NULL


cdef Record* new_records(Growth* growth, Worker* worker, Py_ssize_t n) noexcept nogil:
    """Return `n` zeroed records, side by side; NULL when memory runs out."""
    cdef Record* records = <Record*>carve(&worker.records, n * record_size(growth))
    if records == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return NULL
    memset(records, 0, n * record_size(growth))
    worker.n_records += n
    return records


cdef void refuse(Growth* growth, int32_t column) noexcept nogil:
    """Stop, because a split of this column would pass a limit."""
    if fetch_or(&growth.threads.status, REFUSED) == 0:
        growth.refused_column = column


cdef bint keep_levels(Growth* growth, Worker* worker, Split* split) noexcept nogil:
    """Move a subset out of the search's scratch."""
    cdef size_t size = 4 * (1 + split.levels[0])
    cdef void* kept = carve(&worker.records, size)
    if kept == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return False
    worker.n_levels += 1 + split.levels[0]
    split.levels = <const int32_t*>memcpy(kept, split.levels, size)
    return True


cdef bint add_children(Growth* growth, Worker* worker, Record* parent) noexcept nogil:
    """Give a record one child for each branch. False if memory runs out, or the tree would pass its limit."""
    cdef int64_t n = parent.split.n_branches
    if growth.problem.limits.max_nodes > 0 and fetch_add(&growth.n_nodes, n) + n > growth.problem.limits.max_nodes:
        refuse(growth, parent.split.column)
        return False
    parent.children = new_records(growth, worker, n)
    return parent.children != NULL


cdef OpenNode* push_open(Growth* growth, Worker* worker, const OpenNode* parent, Record* record) noexcept nogil:
    """Put a node on the worker's stack, with what it inherits from `parent` (NULL for the root)."""
    cdef size_t size = sizeof(OpenNode) + mask_size(growth.problem.n_columns)
    cdef OpenNode* child = <OpenNode*>malloc(size)
    cdef OpenNode** top = <OpenNode**>append(&worker.stack, sizeof(OpenNode*)) if child != NULL else NULL
    if top == NULL:
        free(child)
        fail(growth.threads, OUT_OF_MEMORY)
        return NULL
    top[0] = child
    if parent == NULL:
        memset(child, 0, size)
        child.bounds = Bounds(-INFINITY, INFINITY)
    else:
        memcpy(child, parent, size)
        child.depth += 1
        child.block = NULL
        child.bins = NULL
        child.division = NULL
    child.record = record
    return child
