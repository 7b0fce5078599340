"""The search for the best tree of a given size.

At a node, each of a few splits is valued by growing a greedy subtree below it. The search then goes on in the
children of the best. Every subtree is kept (subtrees.pyx), so no step can make the result worse.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport fail, run, stopped
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, atomic_load, fetch_add
from fasttree.kernels.grow.assemble cimport assemble
from fasttree.kernels.grow.grower cimport Grower
from fasttree.kernels.grow.growth cimport Growth, OpenNode, Record, Worker, new_records, push_open, record_size
from fasttree.kernels.grow.kept_histograms cimport keeps_histograms
from fasttree.kernels.grow.partition cimport partition_rows
from fasttree.kernels.grow.schedule cimport grow_best_first
from fasttree.kernels.lookahead.subtrees cimport (
    Allotment, Objective, TriedNode, TriedSplit, allot_leaves, best_allotment, keep_subtree, tabulate, write_best,
)
from fasttree.kernels.lookahead.trials cimport MOST_TRIALS, Trials, rank_columns, try_quantile, try_split
from fasttree.kernels.split.cart cimport can_split_in_two
from fasttree.kernels.table.table cimport RAW, SPARSE

cdef struct Effort:  # learn/tree/lookahead.py fills it in
    int n_columns    # whose best splits are tried
    int n_medians    # columns whose medians are tried too
    int n_quantiles  # parts, of the column that looks best
    int n_nudges     # of the best threshold, each half the one before
    int n_followed   # splits below which the search goes on, at the root; one less at each depth, down to 1
    double spare     # leaves beyond a subtree's share, relative to it, so that shares can still shift

cdef struct Lookahead:
    Growth* growth
    Objective objective
    Effort effort
    Py_ssize_t n_rows  # `growth.packed_rows` has them, and then room for a copy for each worker

cdef struct Completions:
    const Lookahead* lookahead
    Trials trials
    int n_done
    int leaves
    TriedNode* grown[MOST_TRIALS]


cdef void complete(void* context, Py_ssize_t item, int number) noexcept nogil:
    """Make one of the listed splits on a copy of the node's rows, and grow greedily below it."""
    cdef Completions* job = <Completions*>context
    cdef Growth* growth = job.lookahead.growth
    cdef Worker* worker = &growth.workers[number]
    cdef const OpenNode* original = job.trials.open_node
    cdef Record* record = new_records(growth, worker, 1)
    cdef OpenNode* copy = push_open(growth, worker, original, record) if record != NULL else NULL
    if copy == NULL:
        return
    worker.stack.size = 0
    memcpy(record, original.record, record_size(growth))
    record.children = NULL
    record.split = job.trials.splits[job.n_done + item]
    copy.depth = original.depth
    copy.start = (number + 1) * job.lookahead.n_rows
    memcpy(growth.packed_rows + copy.start, growth.packed_rows + original.start, 4 * original.n)
    if keeps_histograms(growth, copy.n) and job.leaves > 2:
        copy.bins = <double*>malloc(8 * growth.problem.bins_size)
        copy.counted_loss = record.summary.loss
        copy.counted_weight = record.summary.weight
        if copy.bins == NULL:
            fail(growth.threads, OUT_OF_MEMORY)
        else:
            memcpy(copy.bins, job.trials.bins, 8 * growth.problem.bins_size)
    growth.steps.divide(growth, worker, copy, False)
    growth.steps.close(growth, copy)
    grow_best_first(growth, worker, job.leaves - 1, False)
    if atomic_load(&growth.threads.status) == 0:
        job.grown[job.n_done + item] = keep_subtree(growth, worker, &job.lookahead.objective, record)


cdef TriedSplit* value_trials(Completions* job, TriedNode* tried, int leaves) noexcept nogil:
    """Value the splits listed since the last call, add them to the node's choices, and return the best of all."""
    cdef Growth* growth = job.lookahead.growth
    cdef TriedSplit** end = &tried.choices
    cdef int i
    run(growth.threads, complete, job, job.trials.n - job.n_done)
    if atomic_load(&growth.threads.status) != 0:
        return NULL
    for i in range(job.n_done, job.trials.n):
        while end[0] != NULL:
            end = &end[0].next
        if job.grown[i].choices.split.gain + 1e-11 * tried.record.summary.loss >= growth.problem.limits.min_gain:
            end[0] = job.grown[i].choices
    job.n_done = job.trials.n
    return best_allotment(tried, leaves).choice


cdef void try_splits_below(Trials* trials, Allotment allotment, int depth) noexcept nogil:
    """List the splits that the best subtrees make below this one, down to `depth` levels."""
    cdef Allotment below
    cdef int side
    for side in range(2):
        below = best_allotment(allotment.choice.children[side], allotment.leaves[side])
        if below.choice != NULL:
            if not trials.growth.problem.columns[below.choice.split.column].cross_fitted:  # its gain here is unknown
                try_split(trials, below.choice.split)
            if depth > 1:
                try_splits_below(trials, below, depth - 1)


cdef void try_choices(Completions* job, TriedNode* tried, int leaves) noexcept nogil:
    """Try splits at one node in waves, each of which looks around the best so far."""
    cdef Effort effort = job.lookahead.effort
    cdef Trials* trials = &job.trials
    cdef double nudge = 0.5 / effort.n_quantiles
    cdef int i, _
    if not rank_columns(trials, max(effort.n_columns, effort.n_medians)):
        return
    for i in range(min(trials.n_ranked, effort.n_columns)):
        try_split(trials, trials.ranked[i])
    if leaves > 2:
        for i in range(min(trials.n_ranked, effort.n_medians)):
            try_quantile(trials, trials.ranked[i], 0.5, False)
    cdef TriedSplit* best = value_trials(job, tried, leaves)
    if best == NULL:
        return
    try_splits_below(trials, allot_leaves(best, leaves), 1)
    for i in range(1, effort.n_quantiles):
        try_quantile(trials, best.split, <double>i / effort.n_quantiles, False)
    best = value_trials(job, tried, leaves)
    for _ in range(effort.n_nudges):
        if best != NULL:
            try_quantile(trials, best.split, -nudge, True)
            try_quantile(trials, best.split, nudge, True)
            best = value_trials(job, tried, leaves)
            nudge /= 2


cdef inline int with_spare(const Lookahead* lookahead, int leaves, int depth) noexcept nogil:
    """Return a subtree's leaves with the spare ones added, as far as its depth allows."""
    cdef int levels = min(lookahead.growth.problem.limits.max_depth - depth, 30)
    return min(leaves + <int>(lookahead.effort.spare * leaves + 0.75), 1 << levels)


cdef void follow(
    const Lookahead* lookahead, Allotment allotment, Py_ssize_t start, Py_ssize_t n, int depth, int leaves
) noexcept nogil:
    """Partition the node's rows by a choice, and improve both children."""
    cdef Growth* growth = lookahead.growth
    cdef Py_ssize_t n_left = partition_rows(
        growth, growth.workers, &allotment.choice.split, growth.packed_rows + start, n, False
    )
    cdef int side, child_leaves
    if n_left < 0:
        return
    for side in range(2):
        child_leaves = min(with_spare(lookahead, allotment.leaves[side], depth + 1), leaves - 1)
        if side == 0:
            improve(lookahead, allotment.choice.children[0], start, n_left, depth + 1, child_leaves)
        else:
            improve(lookahead, allotment.choice.children[1], start + n_left, n - n_left, depth + 1, child_leaves)


cdef void follow_best(
    const Lookahead* lookahead, TriedNode* tried, Py_ssize_t start, Py_ssize_t n, int depth, int leaves
) noexcept nogil:
    """Go on below the node's best few choices, each on a different column."""
    cdef Growth* growth = lookahead.growth
    cdef TriedSplit* followed[MOST_TRIALS]
    cdef TriedSplit* choice
    cdef Allotment allotment, best
    cdef int i, j, n_followed = max(lookahead.effort.n_followed - depth, 1)
    cdef uint32_t* in_order = <uint32_t*>malloc(4 * n if n_followed > 1 else 4)
    if in_order == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return
    for i in range(n_followed):
        choice = tried.choices
        best.choice = NULL
        best.loss = tried.losses[0]
        while choice != NULL:
            allotment = allot_leaves(choice, leaves)
            for j in range(i):
                if followed[j].split.column == choice.split.column:
                    allotment.loss = INFINITY
            if allotment.loss < best.loss:
                best = allotment
            choice = choice.next
        if best.choice == NULL:
            break
        if i > 0:
            memcpy(growth.packed_rows + start, in_order, 4 * n)
        elif n_followed > 1:
            memcpy(in_order, growth.packed_rows + start, 4 * n)
        followed[i] = best.choice
        follow(lookahead, best, start, n, depth, leaves)
    free(in_order)


cdef void improve(
    const Lookahead* lookahead, TriedNode* tried, Py_ssize_t start, Py_ssize_t n, int depth, int leaves
) noexcept nogil:
    """Search for better subtrees of up to `leaves` leaves, for the node of these packed rows."""
    cdef Growth* growth = lookahead.growth
    if leaves < 2 or not can_split_in_two(&growth.problem, &tried.record.summary, depth) or stopped(growth.threads, 0):
        return
    cdef Completions* job = <Completions*>calloc(1, sizeof(Completions))
    cdef OpenNode* open_node = push_open(growth, growth.workers, NULL, <Record*>tried.record) if job != NULL else NULL
    if open_node == NULL:
        free(job)
        fail(growth.threads, OUT_OF_MEMORY)
        return
    growth.workers.stack.size = 0
    open_node.start = start
    open_node.n = n
    open_node.depth = depth
    job.lookahead = lookahead
    job.trials.growth = growth
    job.trials.open_node = open_node
    job.leaves = with_spare(lookahead, leaves, depth) if leaves > 2 else 2
    try_choices(job, tried, leaves)
    growth.steps.close(growth, open_node)
    free(job.trials.bins)
    free(job)
    fetch_add(&growth.threads.progress, n)
    if leaves > 2 and atomic_load(&growth.threads.status) == 0:
        follow_best(lookahead, tried, start, n, depth, leaves)
    tabulate(growth.workers, tried, leaves)


def best_trees(Grower grower not None, given, costs, double error_share, double impurity_share, sizes):
    """For each size the best tree found of at most that many leaves, as a dictionary of arrays. The last is largest.

    The grower's columns must all be codes.
    """
    cdef Growth* growth = &grower.growth
    cdef Py_ssize_t n = grower.n, n_classes = growth.problem.target.n_classes
    cdef const double* cost_matrix = <const double*>address(costs, "float64", n_classes * n_classes)
    cdef Effort effort = given._asdict()
    cdef Lookahead lookahead
    cdef int i, leaves = sizes[len(sizes) - 1]
    cdef OpenNode* root
    cdef TriedNode* tried = NULL
    cdef Record* tree
    if growth.storages & (RAW | SPARSE) or max(effort.n_columns, effort.n_medians, effort.n_followed) > MOST_TRIALS:
        raise ValueError("lookahead needs coded columns, and fewer trials")
    lookahead.growth = growth
    lookahead.effort = effort
    lookahead.n_rows = n
    lookahead.objective = Objective(cost_matrix, error_share, impurity_share)
    packed_rows = np.empty(n * (growth.threads.size + 1), dtype=np.uint32)
    growth.packed_rows = <uint32_t*>memcpy(address(packed_rows, "uint32", 0), growth.packed_rows, 4 * n)
    with nogil:
        for i in range(growth.threads.size):
            growth.workers[i].settled = -INFINITY  # the rows in the leaves of trials are no progress
        root = grower.open_root(0)
        if root != NULL:
            grower.close_root(root)
            tried = keep_subtree(growth, growth.workers, &lookahead.objective, grower.root)
        if tried != NULL:
            improve(&lookahead, tried, 0, n, 0, leaves)
    grower.team.check()
    trees = []
    for leaves in sizes:
        for i in range(growth.threads.size):  # `assemble` sizes its arrays by these
            growth.workers[i].n_records = growth.workers[i].n_levels = 0
        tree = new_records(growth, growth.workers, 1)
        if tree != NULL:
            write_best(growth, tried, leaves, tree)
        grower.team.check()
        trees.append(assemble(growth, tree))
    return trees
