"""From the histogram of a node to its split. Two nodes are searched at a time, in the *places* 0 and 1."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint8_t
from libc.string cimport memset

from fasttree.kernels.base.memory cimport reserve
from fasttree.kernels.base.random cimport scramble
from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport MISSING_LEFT, OUT_OF_MEMORY, SAW_MISSING, SUBSET
from fasttree.kernels.boost.binned cimport BinnedColumn, Lane
from fasttree.kernels.boost.pool cimport COUNTED, SEARCHED
from fasttree.kernels.boost.count cimport column_in
from fasttree.kernels.boost.cuts cimport Cut, Limits, Running, best_cut, rows_up_to, worth_of_node
from fasttree.kernels.boost.growth cimport NO_COLUMN, Candidate, node_at
from fasttree.kernels.boost.level_cuts cimport best_subset, list_subset
from fasttree.kernels.boost.tree cimport Node
from fasttree.kernels.split.search cimport midpoint

cdef double LEAST_GAIN = 1e-11  # of the node's worth: well above rounding, and below any gain that matters


cdef inline Limits limits_of(const Growth* growth, const Node* node, int32_t column) noexcept nogil:
    cdef int direction = 0 if growth.directions == NULL else growth.directions[column]
    return Limits(growth.min_rows, node.lower, node.upper, direction, scramble(node.seed ^ scramble(column + 1)))


cdef inline Running running_of(const Growth* growth, int32_t column, const int64_t* histogram) noexcept nogil:
    cdef const BinnedColumn* own = &growth.layout.columns[column]
    return Running(column_in(<int64_t*>histogram, own, growth.rules.n_outputs), own.n_bins)


cdef inline bint beats(const Cut* cut, int32_t column, const Candidate* best) noexcept nogil:
    """Of equals the first column wins, whichever thread searched it."""
    return cut.worth > best.cut.worth or (cut.worth == best.cut.worth and column < best.column)


cdef void forget_candidates(Growth* growth) noexcept nogil:
    cdef int i, place
    for i in range(growth.threads.size):
        for place in range(2):
            growth.workers[i].best[place].begun = False
            growth.workers[i].best[place].column = NO_COLUMN


cdef void search_column(
    const Growth* growth, Worker* worker, int place, int32_t node, int32_t column, const int64_t* histogram
) noexcept nogil:
    """Make the column's best split the worker's candidate for this place, if it is better."""
    cdef const BinnedColumn* own = &growth.layout.columns[column]
    cdef Limits limits = limits_of(growth, node_at(growth, node), column)
    cdef Running running = running_of(growth, column, histogram)
    cdef Candidate* best = &worker.best[place]
    cdef Cut cut
    if not best.begun:
        best.begun, best.node_worth = True, worth_of_node(&growth.rules, &limits, running)
        best.cut.worth = best.node_worth + LEAST_GAIN * abs(best.node_worth) + 1e-300
    if own.categorical:
        cut = best_subset(&growth.rules, &limits, own, running, best.cut.worth, &worker.scratch)
    elif own.missing > 0:
        cut = best_cut(&growth.rules, &limits, running, best.cut.worth, worker.scratch.worths)
    else:
        return
    if cut.last >= 0 and beats(&cut, column, best):
        best.cut, best.column = cut, column


cdef const Candidate* best_candidate(const Growth* growth, int place) noexcept nogil:
    cdef const Candidate* best = NULL
    cdef const Candidate* own
    cdef int i
    for i in range(growth.threads.size):
        own = &growth.workers[i].best[place]
        if own.column != NO_COLUMN and (best == NULL or beats(&own.cut, own.column, best)):
            best = own
    return best


cdef void set_threshold(const Growth* growth, Node* node, const Cut* cut, Running running) noexcept nogil:
    """The threshold lies midway across the bins that the node lacks, but never within a bin: rows that the tree did
    not grow on may be in it, and must go the same way by their bins as by their values."""
    cdef const BinnedColumn* column = &growth.layout.columns[node.column]
    cdef int64_t n_known = rows_up_to(&growth.rules, running, running.n_bins - 2)
    cdef int64_t known_left = rows_up_to(&growth.rules, running, cut.last)
    cdef Py_ssize_t last = cut.last, following = cut.last + 1
    node.route = SAW_MISSING if n_known < node.n_rows else 0
    if cut.missing_left or (n_known == node.n_rows and 2 * cut.left_rows > node.n_rows):
        node.route |= MISSING_LEFT
    if known_left == n_known:
        node.threshold, node.last_left = INFINITY, column.missing - 1
        return
    while rows_up_to(&growth.rules, running, following) == known_left:
        following += 1
    # The values of a stretch start just above the upper end of the one before.
    node.threshold = midpoint(column.uppers[last], column.uppers[following - column.binned])
    while column.uppers[last + 1] <= node.threshold and last + 1 < following:
        last += 1
    if column.binned:
        node.threshold = column.uppers[last]
    node.last_left = <uint32_t>last


cdef bint set_subset(Growth* growth, Node* node, Running running) noexcept nogil:
    """False when memory runs out."""
    cdef const BinnedColumn* column = &growth.layout.columns[node.column]
    cdef Limits limits = limits_of(growth, node, node.column)
    cdef int64_t n_known = rows_up_to(&growth.rules, running, (<Py_ssize_t>column.missing << column.cross_fitted) - 1)
    if reserve(growth.subsets, growth.subsets.size + 4 * (<size_t>column.missing + 2)) == NULL:
        return False
    cdef int32_t* subset = <int32_t*>(growth.subsets.data + growth.subsets.size)
    node.route = SUBSET | (SAW_MISSING if n_known < node.n_rows else 0)
    if list_subset(&growth.rules, &limits, column, running, &growth.workers.scratch, subset):
        node.route |= MISSING_LEFT
    node.last_left = <uint32_t>(growth.subsets.size // 4)
    growth.subsets.size += 4 * (1 + subset[0])
    return True


cdef bint settle_split(Growth* growth, int place, int32_t number, const int64_t* histogram) noexcept nogil:
    """Give a node the best of the workers' candidates, and say whether there was one.

    If its drawn columns offered none, the others that it counted are searched too.
    """
    cdef Node* node = node_at(growth, number)
    cdef const Candidate* best = best_candidate(growth, place)
    cdef int32_t column
    if best == NULL and growth.choice.n_drawn < growth.choice.n_pooled:
        for column in range(growth.layout.n_columns):
            if growth.choice.uses[column] & (COUNTED | SEARCHED << place) == COUNTED:
                search_column(growth, growth.workers, place, number, column, histogram)
        best = best_candidate(growth, place)
    if best == NULL:
        return False
    node.column, node.gain, node.left_rows = best.column, best.cut.worth - best.node_worth, best.cut.left_rows
    node.middle_step = (best.cut.left_step + best.cut.right_step) / 2
    if not growth.layout.columns[best.column].categorical:
        set_threshold(growth, node, &best.cut, running_of(growth, best.column, histogram))
    elif not set_subset(growth, node, running_of(growth, best.column, histogram)):
        fail(growth.threads, OUT_OF_MEMORY)
        return False
    return True


cdef void find_sides(const Growth* growth, int32_t number) noexcept nogil:
    """Fill `growth.goes_left` for the split of a node, by the codes of its column's lane."""
    cdef const Node* node = node_at(growth, number)
    cdef const BinnedColumn* column = &growth.layout.columns[node.column]
    cdef const Lane* lane = &growth.layout.lanes[column.lane]
    cdef const int32_t* subset
    cdef bint missing_left = (node.route & MISSING_LEFT) != 0
    cdef uint8_t of_bundled_bins[256]
    cdef uint8_t* sides = growth.goes_left if column.bin_of_code == NULL else of_bundled_bins
    cdef Py_ssize_t i
    if column.categorical:
        subset = <const int32_t*>growth.subsets.data + node.last_left
        memset(sides, missing_left, column.n_bins)
        for i in range(1, subset[0] + 1):
            memset(sides + (<Py_ssize_t>subset[i] << column.cross_fitted), not missing_left, 1 + column.cross_fitted)
    else:
        memset(sides, 0, column.n_bins)
        memset(sides, 1, <size_t>node.last_left + 1)
        sides[column.missing] = missing_left
    if column.bin_of_code != NULL:
        for i in range(lane.n_codes):
            growth.goes_left[i] = sides[column.bin_of_code[i]]
