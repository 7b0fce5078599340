"""On which threads a node's columns are searched."""

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t

from fasttree.kernels.base.team cimport run, stopped
from fasttree.kernels.base.types cimport prefetch
from fasttree.kernels.grow.growth cimport constant_bits
from fasttree.kernels.histogram.count cimport is_counted
from fasttree.kernels.split.problem cimport view_summary
from fasttree.kernels.split.search cimport search_one, start_search
from fasttree.kernels.table.table cimport RAW, SPARSE, Column

cdef enum:
    ROWS_BETWEEN_POLLS = 1 << 16  # a fraction of a millisecond, and still far more than reading the clock costs

cdef struct ColumnShares:
    Search* search
    Py_ssize_t size


cdef void start_node_search(
    NodeSearch* job, Growth* growth, Worker* owner, OpenNode* open_node, bint parallel
) noexcept nogil:
    """Fill in `job`, whose `search.node` must view the node's rows already. The caller then sets `search_column`."""
    start_search(&job.search, &growth.problem, &owner.scratch, owner.listing, open_node.seed, constant_bits(open_node))
    view_summary(&growth.problem, &open_node.record.summary, &job.search.node)
    job.search.node.lower = open_node.bounds.lower
    job.search.node.upper = open_node.bounds.upper
    job.search.search_listed = search_columns
    job.growth = growth
    job.open_node = open_node
    job.parallel = parallel
    job.draws_together = False
    job.n_fetched = 0


cdef inline void search_sparse(Search* search, Py_ssize_t i) noexcept nogil:
    """Search candidate `i`, and prefetch later ones: a sparse table's many short columns are mostly waited for.

    The prefetches have no function of their own, since gcc would drop a call that changes nothing.
    """
    cdef const Column* column
    cdef Py_ssize_t k
    if i + 16 < search.n_candidates:
        column = &search.problem.columns[search.candidates[i + 16].column]
        prefetch(column)
        prefetch(&column.n_entries)
        prefetch(&column.contents)
    if i + 6 < search.n_candidates:
        column = &search.problem.columns[search.candidates[i + 6].column]
        for k in range(0, 32, 8):  # whatever its length, since a branch on that would be mispredicted
            prefetch(column.entries + k)
        if search.problem.limits.random_splits:
            for k in range(0, 32, 8):
                prefetch(column.values + k)
    search_one(search, search.scratch, &search.candidates[i])


cdef inline bint is_due(const Search* search, Py_ssize_t i) noexcept nogil:
    """Whether this pass searches candidate `i`.

    Once there is a ceiling, only those with coarse bins are searched again.
    """
    cdef int32_t column = search.candidates[i].column
    if (<const NodeSearch*>search).draws_together:
        return search.problem.columns[column].storage != RAW
    return isnan(search.ceiling) or (
        search.problem.columns[column].coarse != NULL and is_counted(search.problem, column, search.node.n)
    )


cdef void search_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef ColumnShares* shares = <ColumnShares*>context
    cdef Search* search = shares.search
    cdef Py_ssize_t i, first = search.n_searched + item * shares.size
    for i in range(first, min(first + shares.size, search.n_candidates)):
        if is_due(search, i):
            search_one(search, &growth_of(search).workers[worker].scratch, &search.candidates[i])


cdef void search_columns(Search* search) noexcept nogil:
    """Search the candidates that were listed last, on all threads if the job is parallel."""
    cdef Growth* growth = growth_of(search)
    cdef Worker* owner = owner_of(search)
    cdef Py_ssize_t i, n = search.n_candidates - search.n_searched
    cdef ColumnShares shares = ColumnShares(search, 1 + n // (32 * growth.threads.size))
    if (<NodeSearch*>search).parallel:
        for i in range(growth.threads.size):
            growth.workers[i].scratch.best_loss = INFINITY
        run(growth.threads, search_share, &shares, (n + shares.size - 1) // shares.size)
        return
    owner.scratch.best_loss = INFINITY
    for i in range(search.n_searched, search.n_candidates):
        if growth.storages & SPARSE:
            search_sparse(search, i)
        elif is_due(search, i):
            search_one(search, &owner.scratch, &search.candidates[i])
        owner.work += search.node.n + 16
        if owner.work > ROWS_BETWEEN_POLLS:
            owner.work = 0
            if stopped(growth.threads, owner.number):
                return
