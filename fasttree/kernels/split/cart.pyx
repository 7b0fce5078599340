"""CART's rules: when a node may be split, its best split, and its children's bounds."""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport SAW_MISSING, SUBSET, atomic_load
from fasttree.kernels.split.node cimport Target, extra_of, release_scratch, statistics_size, sums_of, value_of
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
    """Search a column whose histogram is in `search.bins`."""
    cdef const Column* column = counted_form(&search.problem.columns[candidate.column])
    cdef const double* bins = search.bins + search.problem.bin_start[candidate.column]
    if column.categorical:
        search_subsets(search, scratch, groups_of_histogram(&search.node, bins, n_bins(column), scratch), candidate)
    else:
        search_bins(search, scratch, bins, column.missing, candidate)


cdef void search_drawn(Search* search, Py_ssize_t n_wanted) noexcept nogil:
    """Draw and search this many more columns, not counting constant ones if the limits say so.

    Which they are depends neither on the storage nor on which were known to be constant.
    """
    cdef Py_ssize_t i
    cdef bint skips_constant = search.problem.limits.skips_constant
    draw_columns(search, n_wanted)
    while skips_constant and search.n_candidates < n_wanted and draw_columns(search, n_wanted - search.n_candidates):
        pass
    while search.n_candidates > search.n_searched and atomic_load(search.scratch.status) == 0:
        i = search.n_searched
        search_candidates(search)
        for i in range(i, search.n_candidates):
            if not (skips_constant and search.candidates[i].constant):
                n_wanted -= 1
        # One by one, so that a cluster's ceiling for a column comes only from those that are searched whenever it is.
        while skips_constant and n_wanted > 0 and search.n_candidates == search.n_searched and draw_columns(search, 1):
            pass


cdef Candidate* best_candidate(Search* search) noexcept nogil:
    """Search all columns or a draw of them, and return the winner; NULL if none offers a split."""
    cdef Candidate* winner = NULL
    cdef Py_ssize_t n_wanted = search.problem.limits.max_features
    if n_wanted >= search.problem.n_columns and not search.problem.limits.shuffle_columns:
        list_columns(search)
        search_candidates(search)
        return first_best(search)
    while winner == NULL and atomic_load(search.scratch.status) == 0 and search.n_drawn < search.problem.n_columns:
        search_drawn(search, n_wanted)
        winner = first_best(search)
        search.n_candidates = search.n_searched = 0
        n_wanted = 1  # past max_features, only until some column offers a split
    return_drawn(search)
    return winner


cdef void describe_split(const Search* search, const Candidate* winner, Split* split) noexcept nogil:
    split[0] = Split(winner.column, 2, 0, winner.low_key, NULL, NAN, max(search.node.loss - winner.loss, 0.0))
    split.route = SAW_MISSING if winner.has_missing else 0
    cdef bint missing_left = winner.missing_left
    if not winner.has_missing:  # one that turns up later goes with most of the rows
        missing_left = 2 * winner.left_rows > search.node.rows
    if missing_left:
        split.route |= MISSING_LEFT
    if search.problem.columns[winner.column].categorical:
        split.route |= SUBSET
        split.levels = <const int32_t*>search.scratch.subset.data
    else:
        split.threshold = threshold_of(search.problem, winner)


cdef bint find_binary_split(Search* search, Split* split) noexcept nogil:
    """Fill in the node's best split, and say whether it gains enough.

    `split` is untouched if there is none at all. Its levels last until the next search on this scratch.
    """
    cdef Candidate* winner = best_candidate(search)
    if winner == NULL:
        return False
    describe_split(search, winner, split)
    return split.gain + search.node.tolerance >= search.problem.limits.min_gain


cdef void add_side(
    const Problem* problem, const double* bins, const Split* split, int side, Summary* child
) noexcept nogil:
    """Fill in a child's rows, weight and sums from its parent's histograms, about the parent's centre."""
    cdef const Target* target = &problem.target
    cdef const Column* column = &problem.columns[split.column]
    cdef const double* cell = bins + problem.bin_start[split.column]
    cdef Py_ssize_t k, code
    cdef double weight
    memset(child, 0, sizeof(Summary) + statistics_size(target))
    for code in range(n_bins(column)):
        if sends_left(column, split, <uint32_t>code) != side:
            weight = 0 if target.n_classes else cell[target.n_values]
            for k in range(target.n_values):
                sums_of(child)[k] += cell[k]
                if k < target.n_classes:
                    weight += cell[k]
            child.weight += weight
            child.rows += cell[target.bin_width - 1] if target.counts_rows else weight
        cell += target.bin_width


cdef inline double prediction_of(const Problem* problem, const Summary* summary) noexcept nogil:
    """What monotonic constraints are about: the one output, or the share of the second class."""
    return value_of(&problem.target, summary, problem.target.n_values - 1)


cdef Bounds child_bounds(
    const Problem* problem, int32_t column, Bounds bounds, const Summary* left, const Summary* right, int side
) noexcept nogil:
    """Return the bounds that monotonic constraints put on one child's prediction."""
    if problem.directions == NULL or problem.directions[column] == 0:
        return bounds
    cdef double first = prediction_of(problem, left), second = prediction_of(problem, right)
    cdef int direction_of_side = 1 if side else -1
    if problem.directions[column] == direction_of_side:  # this child has the higher prediction
        bounds.lower = (first + second) / 2
    else:
        bounds.upper = (first + second) / 2
    return bounds


cdef void clip(const Problem* problem, Summary* summary, Bounds bounds) noexcept nogil:
    """Move a node's prediction into its bounds."""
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
    """Search histograms alone, and return (column, route, threshold or listed levels, gain), or None.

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
        search.bins = <double*>address(bins, "float64", problem.bins_size)
        search.search_column = search_histogram
        if not find_binary_split(&search, &split):
            return None
        if split.route & SUBSET:
            return split.column, split.route, [split.levels[1 + i] for i in range(split.levels[0])], split.gain
        return split.column, split.route, split.threshold, split.gain
    finally:
        release_scratch(&scratch)
