"""In what order, and on which threads, open nodes are split.

While one node holds more than a thread's share of the open rows, all threads work on its columns.
After that each grows whole subtrees, depth first, and gives the oldest of its open nodes to any
thread that runs dry. With a limit on leaves, nodes are instead split in the order of their gain.
"""

from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from fasttree.kernels.base.memory cimport Buffer, append, release
from fasttree.kernels.base.team cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_type_lock, fail, run, stopped, wait_briefly,
)
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, atomic_load, fetch_add, seconds, yield_core
from fasttree.kernels.grow.best_first cimport BestFirst, offer_split, start_best_first, take_best
from fasttree.kernels.grow.growth cimport OpenNode
from fasttree.kernels.grow.kept_histograms cimport keeps_histograms

cdef enum:
    CELLS_FOR_A_TEAM = 40000  # less work than this is done before threads could be woken
    CELLS_FOR_A_GIFT = 2000   # and less than this before the pool's lock has changed hands
    SUMS_FOR_A_TEAM = 1000    # in histograms; the threads still spin from the node before

cdef struct Pool:
    Growth* growth
    PyThread_type_lock lock  # guards `nodes` and `n_busy`
    PyThread_type_lock held  # never released: waiting for it is a portable sleep
    Buffer nodes
    int64_t n_busy
    int64_t n_nodes
    int64_t n_idle

cdef inline Py_ssize_t height(const Buffer* stack) noexcept nogil:
    return stack.size // sizeof(OpenNode*)


cdef inline OpenNode* pop(Buffer* stack) noexcept nogil:
    stack.size -= sizeof(OpenNode*)
    return (<OpenNode**>stack.data)[height(stack)]


cdef inline Py_ssize_t cells_of(const Growth* growth, const OpenNode* open_node) noexcept nogil:
    return open_node.n * min(growth.problem.n_columns, <Py_ssize_t>growth.problem.limits.max_features)


cdef inline bint needs_team(const Growth* growth, const OpenNode* open_node) noexcept nogil:
    cdef bint sorts = open_node.block == NULL and growth.n_sortable > 0  # which costs several times a scan
    return growth.threads.size > 1 and cells_of(growth, open_node) * (3 if sorts else 1) >= CELLS_FOR_A_TEAM


cdef inline bint shares_search(const Growth* growth, const OpenNode* open_node) noexcept nogil:
    """Whether all threads work on this node of a best-first tree.

    However few its rows, it has all its bins to sweep.
    """
    return needs_team(growth, open_node) or (
        growth.threads.size > 1 and open_node.bins != NULL and growth.problem.bins_size >= SUMS_FOR_A_TEAM
    )


cdef void finish(Growth* growth, Worker* worker, OpenNode* open_node) noexcept nogil:
    """Report the progress that a node made, and close it."""
    if open_node.record.children == NULL:
        worker.settled += open_node.record.summary.rows
    if worker.settled > 256:
        fetch_add(&growth.threads.progress, <int64_t>worker.settled)
        worker.settled -= <int64_t>worker.settled
    growth.steps.close(growth, open_node)


cdef void split_node(Growth* growth, Worker* worker, OpenNode* open_node, bint parallel) noexcept nogil:
    if atomic_load(&growth.threads.status) == 0 and growth.steps.find_split(growth, worker, open_node, parallel):
        growth.steps.divide(growth, worker, open_node, parallel)
    finish(growth, worker, open_node)


cdef void give_away(Pool* pool, Worker* worker) noexcept nogil:
    """Move the worker's oldest open nodes to the pool, if they are enough work."""
    cdef OpenNode** nodes = <OpenNode**>worker.stack.data
    cdef Py_ssize_t n = 1 + height(&worker.stack) // 64 * 32
    cdef void* place
    if n * cells_of(pool.growth, nodes[0]) < CELLS_FOR_A_GIFT:
        return
    PyThread_acquire_lock(pool.lock, WAIT_LOCK)
    place = append(&pool.nodes, n * sizeof(OpenNode*))
    if place != NULL:
        memcpy(place, nodes, n * sizeof(OpenNode*))
        fetch_add(&pool.n_nodes, n)
        worker.stack.size -= n * sizeof(OpenNode*)
        memmove(nodes, nodes + n, worker.stack.size)
    PyThread_release_lock(pool.lock)


cdef void grow_stack(Growth* growth, Worker* worker, Pool* pool) noexcept nogil:
    while worker.stack.size > 0:
        if pool != NULL and height(&worker.stack) > 1 and atomic_load(&pool.n_idle) > atomic_load(&pool.n_nodes):
            give_away(pool, worker)
        split_node(growth, worker, pop(&worker.stack), False)


cdef OpenNode* take(Pool* pool, int worker) noexcept nogil:
    """An open node, waiting for one while any thread is busy; NULL when the tree is grown."""
    cdef OpenNode* open_node = NULL
    cdef double patience = seconds() + 2e-4
    cdef bint over = False
    fetch_add(&pool.n_idle, 1)
    while open_node == NULL and not over:
        if atomic_load(&pool.n_nodes) > 0 or atomic_load(&pool.n_busy) == 0:
            PyThread_acquire_lock(pool.lock, WAIT_LOCK)
            if pool.nodes.size > 0:
                open_node = pop(&pool.nodes)
                fetch_add(&pool.n_busy, 1)
                fetch_add(&pool.n_nodes, -1)
            over = atomic_load(&pool.n_busy) == 0
            PyThread_release_lock(pool.lock)
        elif seconds() > patience:
            wait_briefly(pool.held, 100)
            stopped(pool.growth.threads, worker)
        else:
            yield_core()
    fetch_add(&pool.n_idle, -1)
    return open_node


cdef void work_in_pool(void* context, Py_ssize_t item, int number) noexcept nogil:
    cdef Pool* pool = <Pool*>context
    cdef Worker* worker = &pool.growth.workers[number]
    cdef OpenNode* open_node = take(pool, number)
    while open_node != NULL:
        split_node(pool.growth, worker, open_node, False)
        grow_stack(pool.growth, worker, pool)
        fetch_add(&pool.n_busy, -1)
        open_node = take(pool, number)


cdef void grow_in_pool(Growth* growth) noexcept nogil:
    cdef Worker* leader = growth.workers
    cdef Pool pool
    pool.growth = growth
    pool.lock = PyThread_allocate_lock()
    pool.held = PyThread_allocate_lock()
    pool.nodes = leader.stack
    pool.n_nodes = height(&leader.stack)
    pool.n_busy = pool.n_idle = 0
    leader.stack = Buffer(NULL, 0, 0)
    if pool.lock != NULL and pool.held != NULL:
        PyThread_acquire_lock(pool.held, WAIT_LOCK)
        run(growth.threads, work_in_pool, &pool, growth.threads.size)
    release(&leader.stack)
    leader.stack = pool.nodes  # empty, unless the threads were stopped or there were no locks
    if pool.lock != NULL:
        PyThread_free_lock(pool.lock)
    if pool.held != NULL:
        PyThread_free_lock(pool.held)


cdef void grow_depth_first(Growth* growth) noexcept nogil:
    cdef Worker* leader = growth.workers
    cdef OpenNode** nodes
    cdef Py_ssize_t i, top, open_cells = 0
    while leader.stack.size > 0 and growth.threads.size > 1:
        nodes = <OpenNode**>leader.stack.data
        top = height(&leader.stack) - 1
        open_cells = 0
        for i in range(top + 1):
            open_cells += cells_of(growth, nodes[i])
            if not keeps_histograms(growth, nodes[i].n):  # it may wait long; counting again is the same
                free(nodes[i].bins)
                nodes[i].bins = NULL
        for i in range(top):
            if nodes[i].n > nodes[top].n:
                nodes[i], nodes[top] = nodes[top], nodes[i]
        if not needs_team(growth, nodes[top]) or cells_of(growth, nodes[top]) * growth.threads.size <= open_cells:
            break
        split_node(growth, leader, pop(&leader.stack), True)
    if leader.stack.size > 0 and open_cells >= 4 * CELLS_FOR_A_GIFT:
        grow_in_pool(growth)
    grow_stack(growth, leader, NULL)


cdef void grow_best_first(Growth* growth, Worker* worker, int64_t max_leaves, bint parallel) noexcept nogil:
    """Split the worker's open nodes in the order of gain, until they have gained `max_leaves` - 1 leaves among them."""
    cdef BestFirst queue = start_best_first(max_leaves)
    cdef OpenNode* open_node
    cdef bint fits = False
    while worker.stack.size > 0 or queue.heap.size > 0:
        if worker.stack.size > 0:
            open_node = pop(&worker.stack)
            if (
                queue.leaves_left > 0 and growth.threads.status == 0
                and growth.steps.find_split(growth, worker, open_node, parallel and shares_search(growth, open_node))
            ):
                if offer_split(&queue, open_node.record.split.gain, open_node.record.split.n_branches, open_node):
                    continue
                fail(growth.threads, OUT_OF_MEMORY)
        else:
            open_node = <OpenNode*>take_best(&queue, &fits)
            if fits and growth.threads.status == 0:
                growth.steps.divide(growth, worker, open_node, parallel and shares_search(growth, open_node))
        finish(growth, worker, open_node)
    release(&queue.heap)


cdef void grow_open_nodes(Growth* growth) noexcept nogil:
    """Grow the subtrees of the first worker's open nodes, and close every node, even on failure."""
    if growth.problem.limits.max_leaves > 0:
        grow_best_first(growth, growth.workers, growth.problem.limits.max_leaves, True)
    else:
        grow_depth_first(growth)
