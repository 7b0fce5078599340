"""The best split of a column of levels, among which missing values are one more.

The levels are put in the order of their steps, and cut as a numeric column is. With several outputs, the order is that
of the output on which the levels differ most.

A search over many levels finds a good subset in pure noise. A *cross-fitted* column therefore competes on a
cross-fitted gain: a subset that is chosen on one fixed half of the rows is scored on the other, both ways.
"""

from fasttree.kernels.boost.cuts cimport best_cut, divisor_of, rows_in, step_of, worth_of, worth_of_node
from fasttree.kernels.boost.units cimport Sums
from fasttree.kernels.table.sort cimport sort_values

cdef enum:
    FEW_LEVELS = 10  # so many in a node need no guard
    BOTH = -1        # halves

cdef enum:  # sides
    RIGHT = 0
    LEFT = 1
    ABSENT = 2

cdef struct Levels:
    const Rules* rules
    const BinnedColumn* column
    Running running
    LevelScratch* scratch
    Py_ssize_t n  # in `scratch.present`: those that have rows in the node


cdef inline Sums sums_of(const Levels* levels, Py_ssize_t level, int half, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t first = level << levels.column.cross_fitted, last = first + levels.column.cross_fitted
    cdef const int64_t* neg_gradients = levels.running.sums + 2 * output * levels.running.n_bins
    cdef const int64_t* packed = neg_gradients + levels.running.n_bins
    if half != BOTH:
        first = last = first + half
    if first == 0:
        return Sums(neg_gradients[last], packed[last])
    return Sums(neg_gradients[last] - neg_gradients[first - 1], packed[last] - packed[first - 1])


cdef inline int64_t rows_of(const Levels* levels, Py_ssize_t level, int half) noexcept nogil:
    return rows_in(levels.rules, sums_of(levels, level, half, 0).packed)


cdef Levels find_levels(
    const Rules* rules, const BinnedColumn* column, Running running, LevelScratch* scratch
) noexcept nogil:
    cdef Levels levels = Levels(rules, column, running, scratch, 0)
    cdef Py_ssize_t level
    for level in range(<Py_ssize_t>column.missing + 1):
        scratch.present[levels.n] = <uint32_t>level
        levels.n += rows_of(&levels, level, BOTH) > 0
    return levels


cdef Sums total_of(const Levels* levels, int half, int side, Py_ssize_t output) noexcept nogil:
    """The sums of the levels on one side, or of all if `side` is ABSENT."""
    cdef Sums own, total = Sums(0, 0)
    cdef int64_t mask
    cdef Py_ssize_t i
    for i in range(levels.n):
        own = sums_of(levels, levels.scratch.present[i], half, output)
        mask = -<int64_t>((side == ABSENT) | (levels.scratch.sides[i] == side))
        total.neg_gradient += own.neg_gradient & mask
        total.packed += own.packed & mask
    return total


cdef Py_ssize_t leading_output(const Levels* levels, int half) noexcept nogil:
    """The output that would gain most if each level had a leaf."""
    cdef Py_ssize_t i, k, best = 0
    cdef double gain, best_gain = 0
    cdef Sums own
    if levels.rules.n_outputs == 1:
        return 0
    for k in range(levels.rules.n_outputs):
        own = total_of(levels, half, ABSENT, k)
        gain = -(<double>own.neg_gradient) ** 2 / divisor_of(levels.rules, own.packed)
        for i in range(levels.n):
            own = sums_of(levels, levels.scratch.present[i], half, k)
            gain += (<double>own.neg_gradient) ** 2 / divisor_of(levels.rules, own.packed)
        if gain > best_gain:
            best, best_gain = k, gain
    return best


cdef Py_ssize_t order_levels(const Levels* levels, int half, Entry** order) noexcept nogil:
    """Sort the places in `present` of the levels that have rows in this half, and return their number."""
    cdef const Rules* rules = levels.rules
    cdef LevelScratch* scratch = levels.scratch
    cdef double* steps = <double*>scratch.entries
    cdef uint32_t* places = <uint32_t*>scratch.worths
    cdef Py_ssize_t i, n = 0, output = leading_output(levels, half)
    cdef Sums own
    for i in range(levels.n):
        own = sums_of(levels, scratch.present[i], half, output)
        if rows_in(rules, own.packed) > 0:
            steps[n] = own.neg_gradient / max(<double>(own.packed >> rules.count_bits), rules.floor)
            places[n] = <uint32_t>i
            n += 1
    if n < 2:
        return n
    order[0] = sort_values(scratch.entries, scratch.entries + n, scratch.spare, NULL, n)
    for i in range(n):
        order[0][i] = places[<uint32_t>order[0][i]]
    return n


cdef Cut cut_levels(
    const Levels* levels, const Rules* rules, const Limits* limits, int half, double to_beat
) noexcept nogil:
    """The best cut of the levels in their order. If there is one, `sides` says where each level is."""
    cdef LevelScratch* scratch = levels.scratch
    cdef Entry* order = NULL
    cdef Py_ssize_t i, k, n = order_levels(levels, half, &order)
    cdef int64_t* running
    cdef Sums own, total
    cdef Cut cut = Cut(to_beat, -1, False, 0, 0, 0)
    if n < 2:
        return cut
    for k in range(rules.n_outputs):
        running, total = scratch.running + 2 * k * (n + 1), Sums(0, 0)
        for i in range(n):
            own = sums_of(levels, scratch.present[order[i]], half, k)
            total = Sums(total.neg_gradient + own.neg_gradient, total.packed + own.packed)
            running[i], running[n + 1 + i] = total.neg_gradient, total.packed
        running[n], running[2 * n + 1] = total.neg_gradient, total.packed  # an empty bin of missing values
    cut = best_cut(rules, limits, Running(scratch.running, n + 1), to_beat, scratch.worths)
    if cut.last >= 0:
        for i in range(levels.n):
            scratch.sides[i] = ABSENT
        for i in range(n):
            scratch.sides[order[i]] = i <= cut.last
    return cut


cdef int side_of_absent(const Levels* levels, int64_t left_rows, int64_t n_rows) noexcept nogil:
    """Levels without rows go where missing values do. If those have no rows either, all go to the larger side."""
    cdef Py_ssize_t last = levels.n - 1
    if levels.scratch.present[last] == levels.column.missing and levels.scratch.sides[last] != ABSENT:
        return levels.scratch.sides[last]
    return LEFT if 2 * left_rows > n_rows else RIGHT


cdef double held_out_gain(const Levels* levels, const Limits* limits, int half) noexcept nogil:
    """The gain, on the other half, of the subset that this half picks; negative if it points the other way there."""
    cdef const Rules* rules = levels.rules
    cdef Limits own_limits = limits[0]
    cdef int64_t n_rows = rows_in(rules, total_of(levels, half, ABSENT, 0).packed)
    cdef double gain = 0, agreement = 0
    cdef double differences[2]  # by half: the left step less the right
    cdef Sums left, right
    cdef Py_ssize_t i, k
    cdef int each, absent_side
    own_limits.min_rows = (limits.min_rows + 1) // 2
    cdef Cut cut = cut_levels(levels, rules, &own_limits, half, 0)
    if cut.last < 0:
        return 0
    absent_side = side_of_absent(levels, cut.left_rows, n_rows)
    for i in range(levels.n):
        if levels.scratch.sides[i] == ABSENT:
            levels.scratch.sides[i] = absent_side
    for k in range(rules.n_outputs):
        for each in range(2):
            left, right = total_of(levels, each, LEFT, k), total_of(levels, each, RIGHT, k)
            if rows_in(rules, left.packed) == 0 or rows_in(rules, right.packed) == 0:
                return 0
            differences[each] = (
                step_of(rules, limits, left.neg_gradient, left.packed)
                - step_of(rules, limits, right.neg_gradient, right.packed)
            )
            if each != half:
                gain += worth_of(rules, limits, left.neg_gradient, left.packed)
                gain += worth_of(rules, limits, right.neg_gradient, right.packed)
                gain -= worth_of(rules, limits, left.neg_gradient + right.neg_gradient, left.packed + right.packed)
        agreement += differences[0] * differences[1]
    return max(gain, 0.0) if agreement > 0 else -max(gain, 0.0)


cdef Cut best_subset(
    const Rules* rules, const Limits* limits, const BinnedColumn* column, Running running, double to_beat,
    LevelScratch* scratch,
) noexcept nogil:
    """As `best_cut`. For a cross-fitted column, the worth is that which its cross-fitted gain gives, if less."""
    cdef Levels levels = find_levels(rules, column, running, scratch)
    cdef Cut cut = cut_levels(&levels, rules, limits, BOTH, to_beat)
    cdef double gain
    if cut.last < 0 or not column.cross_fitted:
        return cut
    if levels.n - (scratch.present[levels.n - 1] == column.missing) <= FEW_LEVELS:
        return cut
    gain = held_out_gain(&levels, limits, 0) + held_out_gain(&levels, limits, 1)
    cut.worth = min(cut.worth, worth_of_node(rules, limits, running) + gain)
    if cut.worth < to_beat:
        cut.last = -1
    return cut


cdef bint list_subset(
    const Rules* rules, const Limits* limits, const BinnedColumn* column, Running running, LevelScratch* scratch,
    int32_t* subset,
) noexcept nogil:
    """For a column in which `best_subset` found a cut: write the number of levels that go the other way than missing
    values, and then those levels. Returns whether missing values go left."""
    cdef Levels levels = find_levels(rules, column, running, scratch)
    cdef Cut cut = cut_levels(&levels, rules, limits, BOTH, -1e308)
    cdef int missing_side = side_of_absent(&levels, cut.left_rows, rows_in(rules, running.sums[2 * running.n_bins - 1]))
    cdef Py_ssize_t i
    subset[0] = 0
    for i in range(levels.n):
        if scratch.sides[i] != missing_side:
            subset[0] += 1
            subset[subset[0]] = <int32_t>scratch.present[i]
    return missing_side == LEFT
