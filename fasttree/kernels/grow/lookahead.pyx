"""The search for the best tree of a given size.

At a node, each of a few splits is valued by growing a greedy subtree below it. The search then goes on in the
children of the best. Every subtree is kept (options.pyx), so no step can make the result worse.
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
from fasttree.kernels.grow.count cimport keeps_histograms
from fasttree.kernels.grow.grower cimport Grower
from fasttree.kernels.grow.growth cimport Growth, OpenNode, Record, Worker, new_records, push_open, record_size
from fasttree.kernels.grow.options cimport (
    Choice, Judge, Option, Plan, best_plan, options_of, plan_of, tabulate, write_best,
)
from fasttree.kernels.grow.partition cimport partition_rows
from fasttree.kernels.grow.schedule cimport grow_best_first
from fasttree.kernels.grow.trials cimport MOST_TRIALS, Trials, rank_columns, try_quantile, try_split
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
    Judge judge
    Effort effort
    Py_ssize_t n_rows  # `growth.tags` has them, and then room for a copy for each worker

cdef struct Completions:
    const Lookahead* lookahead
    Trials trials
    int n_done
    int leaves
    Option* grown[MOST_TRIALS]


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
    record.children, record.split = NULL, job.trials.splits[job.n_done + item]
    copy.depth, copy.start = original.depth, (number + 1) * job.lookahead.n_rows
    memcpy(growth.tags + copy.start, growth.tags + original.start, 4 * original.n)
    if keeps_histograms(growth, copy.n) and job.leaves > 2:
        copy.bins = <double*>malloc(8 * growth.problem.bins_size)
        copy.counted_loss, copy.counted_weight = record.summary.loss, record.summary.weight
        if copy.bins == NULL:
            fail(growth.threads, OUT_OF_MEMORY)
        else:
            memcpy(copy.bins, job.trials.bins, 8 * growth.problem.bins_size)
    growth.steps.divide(growth, worker, copy, False)
    growth.steps.close(growth, copy)
    grow_best_first(growth, worker, job.leaves - 1, False)
    if atomic_load(&growth.threads.status) == 0:
        job.grown[job.n_done + item] = options_of(growth, worker, &job.lookahead.judge, record)


cdef Choice* value_trials(Completions* job, Option* option, int leaves) noexcept nogil:
    """Add the splits listed since the last call to the option's choices, and return the best of all, if any."""
    cdef Growth* growth = job.lookahead.growth
    cdef Choice** end = &option.choices
    cdef int i
    run(growth.threads, complete, job, job.trials.n - job.n_done)
    if atomic_load(&growth.threads.status) != 0:
        return NULL
    for i in range(job.n_done, job.trials.n):
        while end[0] != NULL:
            end = &end[0].next
        if job.grown[i].choices.split.gain + 1e-11 * option.record.summary.loss >= growth.problem.limits.min_gain:
            end[0] = job.grown[i].choices
    job.n_done = job.trials.n
    return best_plan(option, leaves).choice


cdef void try_splits_below(Trials* trials, Plan plan, int depth) noexcept nogil:
    cdef Plan below
    cdef int side
    for side in range(2):
        below = best_plan(plan.choice.children[side], plan.leaves[side])
        if below.choice != NULL:
            if not trials.growth.problem.columns[below.choice.split.column].cross_fitted:  # its gain here is unknown
                try_split(trials, below.choice.split)
            if depth > 1:
                try_splits_below(trials, below, depth - 1)


cdef void try_choices(Completions* job, Option* option, int leaves) noexcept nogil:
    """In waves, each of which looks around the best so far."""
    cdef Effort effort = job.lookahead.effort
    cdef Trials* trials = &job.trials
    cdef double nudge = 0.5 / effort.n_quantiles
    cdef int i, _
    if not rank_columns(trials, max(effort.n_columns, effort.n_medians)):
        return
    for i in range(min(trials.n_ranked, effort.n_columns)):
        try_split(trials, trials.ranked[i])
    for i in range(min(trials.n_ranked, effort.n_medians) if leaves > 2 else 0):
        try_quantile(trials, trials.ranked[i], 0.5, False)
    cdef Choice* best = value_trials(job, option, leaves)
    if best == NULL:
        return
    try_splits_below(trials, plan_of(best, leaves), 1)
    for i in range(1, effort.n_quantiles):
        try_quantile(trials, best.split, <double>i / effort.n_quantiles, False)
    best = value_trials(job, option, leaves)
    for _ in range(effort.n_nudges):
        if best != NULL:
            try_quantile(trials, best.split, -nudge, True)
            try_quantile(trials, best.split, nudge, True)
            best, nudge = value_trials(job, option, leaves), nudge / 2


cdef inline int with_spare(const Lookahead* lookahead, int leaves, int depth) noexcept nogil:
    cdef int levels = min(lookahead.growth.problem.limits.max_depth - depth, 30)
    return min(leaves + <int>(lookahead.effort.spare * leaves + 0.75), 1 << levels)


cdef void follow(
    const Lookahead* lookahead, Plan plan, Py_ssize_t start, Py_ssize_t n, int depth, int leaves
) noexcept nogil:
    cdef Growth* growth = lookahead.growth
    cdef Py_ssize_t n_left = partition_rows(growth, growth.workers, &plan.choice.split, growth.tags + start, n, False)
    cdef int side
    for side in range(2 if n_left >= 0 else 0):
        improve(
            lookahead, plan.choice.children[side], start + side * n_left, n - n_left if side else n_left, depth + 1,
            min(with_spare(lookahead, plan.leaves[side], depth + 1), leaves - 1),
        )


cdef void follow_best(
    const Lookahead* lookahead, Option* option, Py_ssize_t start, Py_ssize_t n, int depth, int leaves
) noexcept nogil:
    cdef Growth* growth = lookahead.growth
    cdef Choice* followed[MOST_TRIALS]
    cdef Choice* choice
    cdef Plan plan, best
    cdef int i, j, n_followed = max(lookahead.effort.n_followed - depth, 1)
    cdef uint32_t* in_order = <uint32_t*>malloc(4 * n if n_followed > 1 else 4)
    if in_order == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return
    for i in range(n_followed):
        choice, best.choice, best.loss = option.choices, NULL, option.losses[0]
        while choice != NULL:
            plan = plan_of(choice, leaves)
            for j in range(i):
                plan.loss = INFINITY if followed[j].split.column == choice.split.column else plan.loss
            best, choice = plan if plan.loss < best.loss else best, choice.next
        if best.choice == NULL:
            break
        if i > 0:
            memcpy(growth.tags + start, in_order, 4 * n)
        elif n_followed > 1:
            memcpy(in_order, growth.tags + start, 4 * n)
        followed[i] = best.choice
        follow(lookahead, best, start, n, depth, leaves)
    free(in_order)


cdef void improve(
    const Lookahead* lookahead, Option* option, Py_ssize_t start, Py_ssize_t n, int depth, int leaves
) noexcept nogil:
    """Search for better subtrees of up to `leaves` leaves, for the node of these tags."""
    cdef Growth* growth = lookahead.growth
    if leaves < 2 or not can_split_in_two(&growth.problem, &option.record.summary, depth) or stopped(growth.threads, 0):
        return
    cdef Completions* job = <Completions*>calloc(1, sizeof(Completions))
    cdef OpenNode* open_node = push_open(growth, growth.workers, NULL, <Record*>option.record) if job != NULL else NULL
    if open_node == NULL:
        free(job)
        fail(growth.threads, OUT_OF_MEMORY)
        return
    growth.workers.stack.size = 0
    open_node.start, open_node.n, open_node.depth = start, n, depth
    job.lookahead, job.trials.growth, job.trials.open_node = lookahead, growth, open_node
    job.leaves = with_spare(lookahead, leaves, depth) if leaves > 2 else 2
    try_choices(job, option, leaves)
    growth.steps.close(growth, open_node)
    free(job.trials.bins)
    free(job)
    fetch_add(&growth.threads.progress, n)
    if leaves > 2 and atomic_load(&growth.threads.status) == 0:
        follow_best(lookahead, option, start, n, depth, leaves)
    tabulate(growth.workers, option, leaves)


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
    cdef Option* option = NULL
    cdef Record* tree
    if growth.storages & (RAW | SPARSE) or max(effort.n_columns, effort.n_medians, effort.n_followed) > MOST_TRIALS:
        raise ValueError("lookahead needs coded columns, and fewer trials")
    lookahead.growth, lookahead.effort, lookahead.n_rows = growth, effort, n
    lookahead.judge = Judge(cost_matrix, error_share, impurity_share)
    tags = np.empty(n * (growth.threads.size + 1), dtype=np.uint32)
    growth.tags = <uint32_t*>memcpy(address(tags, "uint32", 0), growth.tags, 4 * n)
    with nogil:
        for i in range(growth.threads.size):
            growth.workers[i].settled = -INFINITY  # the rows in the leaves of trials are no progress
        root = grower.open_root(0)
        if root != NULL:
            grower.close_root(root)
            option = options_of(growth, growth.workers, &lookahead.judge, grower.root)
        if option != NULL:
            improve(&lookahead, option, 0, n, 0, leaves)
    grower.team.check()
    trees = []
    for leaves in sizes:
        for i in range(growth.threads.size):  # `assemble` sizes its arrays by these
            growth.workers[i].n_records = growth.workers[i].n_levels = 0
        tree = new_records(growth, growth.workers, 1)
        if tree != NULL:
            write_best(growth, option, leaves, tree)
        grower.team.check()
        trees.append(assemble(growth, tree))
    return trees
