"""CART's rules: when a node may be split, its best split, and its children's bounds."""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport SAW_MISSING, SUBSET, atomic_load
from fasttree.kernels.split.node cimport extra_of, release_scratch, statistics_size, sums_of, value_of
from fasttree.kernels.split.problem cimport SplitProblem, view_rows, view_summary
from fasttree.kernels.split.search cimport (
    Listing, draw_columns, equip, first_best, groups_of_histogram, list_columns, return_drawn, search_candidates,
    start_search, threshold_of,
)
from fasttree.kernels.split.subsets cimport search_subsets
from fasttree.kernels.split.thresholds cimport search_bins
from fasttree.kernels.table.table cimport counted_form, n_bins


cdef bint can_split_in_two(const Problem* problem, const Summary* summary, int depth) noexcept nogil:
    return (
        not summary.pure and depth < problem.limits.max_depth
        and summary.rows >= max(problem.limits.min_rows_split, 2 * problem.limits.min_rows_leaf)
        and summary.weight >= 2 * problem.limits.min_weight_leaf
    )


cdef void search_histogram(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    """The `search_column` of a column whose histogram is in `search.bins`."""
    cdef const Column* column = counted_form(&search.problem.columns[candidate.column])
    cdef const double* bins = search.bins + search.problem.bin_start[candidate.column]
    if column.categorical:
        search_subsets(search, scratch, groups_of_histogram(&search.node, bins, n_bins(column), scratch), candidate)
    else:
        search_bins(search, scratch, bins, column.missing, candidate)


cdef Candidate* best_candidate(Search* search) noexcept nogil:
    cdef Candidate* winner = NULL
    cdef Py_ssize_t n_wanted = search.problem.limits.max_features
    if n_wanted >= search.problem.n_columns and not search.problem.limits.shuffle_columns:
        list_columns(search)
        search_candidates(search)
        return first_best(search)
    while winner == NULL and atomic_load(search.scratch.status) == 0 and draw_columns(search, n_wanted):
        if search.n_candidates > 0:
            search_candidates(search)
            winner = first_best(search)
        search.n_candidates = search.n_searched = 0
        n_wanted = 1  # past max_features, only until some column offers a split
    return_drawn(search)
    return winner


cdef void describe_split(const Search* search, const Candidate* winner, Split* split) noexcept nogil:
    split[0] = Split(winner.column, 2, 0, winner.low_key, NULL, NAN, max(search.node.loss - winner.loss, 0.0))
    split.route = SAW_MISSING if winner.has_missing else 0
    if winner.missing_left if winner.has_missing else 2 * winner.left_rows > search.node.rows:
        split.route |= MISSING_LEFT
    if search.problem.columns[winner.column].categorical:
        split.route |= SUBSET
        split.levels = <const int32_t*>search.scratch.subset.data
    else:
        split.threshold = threshold_of(search.problem, winner)


cdef bint find_binary_split(Search* search, Split* split) noexcept nogil:
    """Whether there is a split that gains enough. `split` is untouched if there is none at all, and its levels
    last until the next search on this scratch."""
    cdef Candidate* winner = best_candidate(search)
    if winner == NULL:
        return False
    describe_split(search, winner, split)
    return split.gain + search.node.tolerance >= search.problem.limits.min_gain


cdef inline double prediction_of(const Problem* problem, const Summary* summary) noexcept nogil:
    """What monotonic constraints are about: the one output, or the share of the second class."""
    return value_of(&problem.target, summary, problem.target.n_values - 1)


cdef Bounds child_bounds(
    const Problem* problem, int32_t column, Bounds bounds, const Summary* left, const Summary* right, int side
) noexcept nogil:
    if problem.directions != NULL and problem.directions[column] == 2 * side - 1:
        bounds.lower = (prediction_of(problem, left) + prediction_of(problem, right)) / 2
    elif problem.directions != NULL and problem.directions[column] == 1 - 2 * side:
        bounds.upper = (prediction_of(problem, left) + prediction_of(problem, right)) / 2
    return bounds


cdef void clip(const Problem* problem, Summary* summary, Bounds bounds) noexcept nogil:
    if problem.directions == NULL or bounds.lower <= prediction_of(problem, summary) <= bounds.upper:
        return
    cdef double prediction = min(max(prediction_of(problem, summary), bounds.lower), bounds.upper)
    if problem.target.n_classes:
        sums_of(summary)[1] = prediction * summary.weight
        sums_of(summary)[0] = summary.weight - sums_of(summary)[1]
    else:
        sums_of(summary)[0] = 0
        extra_of(&problem.target, summary)[0] = prediction


def best_split(SplitProblem split_problem not None, double rows, double weight, double loss, statistics, bins):
    """The search alone: (column, route, threshold or listed levels, gain), or None.

    `statistics` is what follows a node's summary, and `bins` every column's histogram.
    """
    cdef const Problem* problem = &split_problem.problem
    cdef int64_t status = 0
    cdef Scratch scratch
    cdef Listing listing
    cdef Search search
    cdef Split split
    held = np.concatenate([[rows, weight, loss, 0], statistics]), np.zeros(problem.n_columns, dtype=np.uint32)
    cdef const Summary* summary = <Summary*>address(held[0], "float64", 4 + statistics_size(&problem.target) // 8)
    memset(&scratch, 0, sizeof(Scratch))
    try:
        if not equip(problem, &scratch, &listing, &status):
            raise MemoryError()
        view_rows(problem, &scratch, NULL, 0, &search.node)
        view_summary(problem, summary, &search.node)
        start_search(&search, problem, &scratch, listing, 0, <uint32_t*>address(held[1], "uint32", 1))
        search.bins, search.search_column = <double*>address(bins, "float64", problem.bins_size), search_histogram
        if not find_binary_split(&search, &split):
            return None
        rule = [split.levels[1 + i] for i in range(split.levels[0])] if split.route & SUBSET else split.threshold
        return split.column, split.route, rule, split.gain
    finally:
        release_scratch(&scratch)
