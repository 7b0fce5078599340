"""The splits that lookahead may try at a node: each column's best, a split from below, or a cut at a quantile."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libc.stdlib cimport malloc
from libc.string cimport memcmp, memcpy, memset

from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport MISSING_LEFT, OUT_OF_MEMORY, SAW_MISSING, SUBSET, atomic_load, bit_at
from fasttree.kernels.grow.binary cimport start_binary_search
from fasttree.kernels.grow.gather cimport gather_groups
from fasttree.kernels.grow.growth cimport constant_bits, keep_levels
from fasttree.kernels.grow.node_search cimport NodeSearch
from fasttree.kernels.histogram.count cimport is_counted
from fasttree.kernels.split.cart cimport describe_split, sends_left
from fasttree.kernels.split.node cimport Cut, Node, Scratch, bin_rows, bin_weight
from fasttree.kernels.split.problem cimport Problem, view_rows, view_summary
from fasttree.kernels.split.scan cimport consider, start_cut
from fasttree.kernels.split.search cimport (
    Candidate, Groups, Search, first_best, groups_of_histogram, list_columns, search_candidates, threshold_of,
)
from fasttree.kernels.table.table cimport Column, n_bins


cdef bint rank_columns(Trials* trials, int most) noexcept nogil:
    """Fill in `ranked` and `bins`, which the caller frees. False if the threads were stopped."""
    cdef Growth* growth = trials.growth
    cdef NodeSearch job
    cdef Search* search = &job.search
    cdef Candidate* winner
    cdef Split* split
    if not start_binary_search(&job, growth, growth.workers, trials.open_node, growth.threads.size > 1):
        return False
    search.compete = False
    list_columns(search)
    search_candidates(search)
    trials.bins = <double*>malloc(8 * growth.problem.bins_size + 8)
    if trials.bins == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
    elif search.bins != NULL:
        memcpy(trials.bins, search.bins, 8 * growth.problem.bins_size)
    while trials.n_ranked < most and atomic_load(&growth.threads.status) == 0:
        winner = first_best(search)
        if winner == NULL:
            break
        split = &trials.ranked[trials.n_ranked]
        describe_split(search, winner, split)
        if split.levels == NULL or keep_levels(growth, growth.workers, split):
            trials.n_ranked += 1
        winner.loss = INFINITY
    return atomic_load(&growth.threads.status) == 0


cdef Groups view_column(Trials* trials, int32_t column, Node* node) noexcept nogil:
    """Make `node` view the open node, and return its bins of one column."""
    cdef const Problem* problem = &trials.growth.problem
    cdef const OpenNode* open_node = trials.open_node
    cdef Scratch* scratch = &trials.growth.workers.scratch
    cdef const double* bins = trials.bins + max(problem.bin_start[column], 0)
    view_rows(problem, scratch, trials.growth.packed_rows + open_node.start, open_node.n, node)
    view_summary(problem, &open_node.record.summary, node)
    if is_counted(problem, column, open_node.n):
        return groups_of_histogram(node, bins, n_bins(&problem.columns[column]), scratch)
    return gather_groups(scratch, node, &problem.columns[column])


cdef bint are_alike(const Split* first, const Split* second) noexcept nogil:
    cdef bint gaps_differ = first.route & SAW_MISSING and (first.route ^ second.route) & MISSING_LEFT
    if first.column != second.column or gaps_differ:
        return False
    if not first.route & SUBSET:
        return first.low_key == second.low_key
    return first.levels[0] == second.levels[0] and memcmp(first.levels, second.levels, 4 * (1 + first.levels[0])) == 0


cdef void try_split(Trials* trials, Split split) noexcept nogil:
    """List a split, unless it is listed already or the limits forbid it here."""
    cdef const Column* column = &trials.growth.problem.columns[split.column]
    cdef double* left = trials.growth.workers.scratch.sums
    cdef Py_ssize_t i, k, width = trials.growth.problem.target.bin_width
    cdef Node node
    cdef Cut cut
    cdef Candidate neighbours
    for i in range(trials.n):
        if are_alike(&trials.splits[i], &split):
            return
    if trials.n == MOST_TRIALS or bit_at(constant_bits(trials.open_node), split.column):
        return
    cdef Groups groups = view_column(trials, split.column, &node)
    memset(left, 0, 8 * width)
    neighbours.column = split.column
    neighbours.threshold = NAN
    neighbours.low_key = split.low_key
    neighbours.high_key = column.missing
    for i in range(groups.n):
        if sends_left(column, &split, groups.codes[i]):
            for k in range(width):
                left[k] += groups.bins[i * width + k]
        if groups.codes[i] > split.low_key:
            neighbours.high_key = min(neighbours.high_key, groups.codes[i])
    if not column.categorical:  # a split from below may have had a wider interval to lie in
        split.threshold = threshold_of(&trials.growth.problem, &neighbours)
    start_cut(&cut, INFINITY)
    if consider(&node, &cut, left, bin_weight(&node, left), bin_rows(&node, left)):
        if not column.cross_fitted:
            split.gain = NAN  # until its children are there
        trials.splits[trials.n] = split
        trials.n += 1


cdef void try_quantile(Trials* trials, Split like, double share, bint from_like) noexcept nogil:
    """Cut the column of a numeric split where this share of its known rows goes left, or this much more than there."""
    cdef const Column* column = &trials.growth.problem.columns[like.column]
    cdef Py_ssize_t i, width = trials.growth.problem.target.bin_width
    cdef double rows, known = 0, before = 0
    cdef Node node
    if column.categorical:
        return
    cdef Groups groups = view_column(trials, like.column, &node)
    if groups.n > 0 and groups.codes[groups.n - 1] == column.missing:
        groups.n -= 1
    if groups.n < 2:
        return
    for i in range(groups.n):
        rows = bin_rows(&node, groups.bins + i * width)
        known += rows
        if from_like and groups.codes[i] <= like.low_key:
            before += rows
    i = 0
    rows = before + share * known - bin_rows(&node, groups.bins)
    while i < groups.n - 2 and 2 * rows > bin_rows(&node, groups.bins + (i + 1) * width):
        i += 1
        rows -= bin_rows(&node, groups.bins + i * width)
    like.low_key = groups.codes[i]
    try_split(trials, like)
