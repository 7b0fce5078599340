"""The best cut between the bins of one column, from its running sums. cuts.pxd has the terms.

Vector instructions find the worth of every cut as if no step were clipped. Clipping only lowers a worth, so the cuts
are tried one by one only where the best of them is clipped or breaks a constraint.
"""

from fasttree.kernels.base.random cimport draw_below

cdef extern from "gradients.h" nogil:
    ctypedef struct Sides "ft_sides":
        int64_t left_neg_gradient
        int64_t left_packed
        double neg_gradient
        double hessian
        double l2
        double floor
        int count_bits
    double find_worths "ft_worths"(
        const int64_t* neg_gradients, const int64_t* packed, Py_ssize_t n, const Sides* sides, bint adds, double* worths
    )


cdef double worth_of_node(const Rules* rules, const Limits* limits, Running running) noexcept nogil:
    cdef double worth = 0
    cdef Py_ssize_t k, n = running.n_bins
    for k in range(rules.n_outputs):
        worth += worth_of(rules, limits, running.sums[(2 * k + 1) * n - 1], running.sums[(2 * k + 2) * n - 1])
    return worth


cdef inline Py_ssize_t first_reaching(const Rules* rules, Running running, int64_t n_rows) noexcept nogil:
    """The first bin up to which there are so many rows; that of missing values, if no earlier one."""
    cdef const int64_t* packed = running.sums + running.n_bins
    cdef Py_ssize_t half, low = 0, n = running.n_bins
    while n > 1:
        half = n >> 1
        low += half & -<Py_ssize_t>(rows_in(rules, packed[low + half - 1]) < n_rows)
        n -= half
    return low


cdef inline int64_t missing_part(const int64_t* sums, Py_ssize_t n_bins, bint missing_left) noexcept nogil:
    return sums[n_bins - 1] - sums[n_bins - 2] if missing_left else 0


cdef bint try_cut(
    const Rules* rules, const Limits* limits, Running running, Py_ssize_t last, bint missing_left, double unclipped,
    Cut* best,
) noexcept nogil:
    """Make this cut the best if it is. Returns whether it is allowed, and worth as much as when unclipped."""
    cdef Cut cut = Cut(0, last, missing_left, 0, 0, 0)
    cdef const int64_t* neg_gradients
    cdef const int64_t* packed
    cdef int64_t left_neg_gradient, left_packed
    cdef Py_ssize_t k, n = running.n_bins
    cdef bint clipped = False
    for k in range(rules.n_outputs - 1, -1, -1):
        neg_gradients, packed = running.sums + 2 * k * n, running.sums + (2 * k + 1) * n
        left_neg_gradient = neg_gradients[last] + missing_part(neg_gradients, n, missing_left)
        left_packed = packed[last] + missing_part(packed, n, missing_left)
        cut.left_rows = rows_in(rules, left_packed)
        cut.left_step = step_of(rules, limits, left_neg_gradient, left_packed)
        cut.right_step = step_of(rules, limits, neg_gradients[n - 1] - left_neg_gradient, packed[n - 1] - left_packed)
        cut.worth += (
            worth_of(rules, limits, left_neg_gradient, left_packed)
            + worth_of(rules, limits, neg_gradients[n - 1] - left_neg_gradient, packed[n - 1] - left_packed)
        )
        clipped |= min(cut.left_step, cut.right_step) == limits.lower
        clipped |= max(cut.left_step, cut.right_step) == limits.upper
    if (cut.right_step - cut.left_step) * limits.direction < 0:
        return False
    cut.worth = min(cut.worth, unclipped) if clipped else unclipped
    if cut.worth > best.worth or (cut.worth == best.worth and best.last < 0):
        best[0] = cut
    return not clipped


cdef void sweep(
    const Rules* rules, const Limits* limits, Running running, Py_ssize_t first, Py_ssize_t end, bint missing_left,
    double* worths, Cut* best,
) noexcept nogil:
    """Try the cuts after the bins from `first` to before `end`."""
    cdef const int64_t* neg_gradients
    cdef const int64_t* packed
    cdef Py_ssize_t i, k, n = running.n_bins
    cdef double largest = 0
    cdef Sides sides
    if first >= end:
        return
    sides.l2, sides.floor, sides.count_bits = rules.l2, rules.floor, rules.count_bits
    for k in range(rules.n_outputs):
        neg_gradients, packed = running.sums + 2 * k * n, running.sums + (2 * k + 1) * n
        sides.left_neg_gradient = missing_part(neg_gradients, n, missing_left)
        sides.left_packed = missing_part(packed, n, missing_left)
        sides.neg_gradient, sides.hessian = neg_gradients[n - 1], packed[n - 1] >> rules.count_bits
        largest = find_worths(neg_gradients + first, packed + first, end - first, &sides, k > 0, worths)
    if largest < best.worth:
        return
    i = 0
    while worths[i] < largest:
        i += 1
    if try_cut(rules, limits, running, first + i, missing_left, largest, best):
        return
    for i in range(end - first):
        if worths[i] >= best.worth:
            try_cut(rules, limits, running, first + i, missing_left, worths[i], best)


cdef Cut best_cut(
    const Rules* rules, const Limits* limits, Running running, double to_beat, double* worths
) noexcept nogil:
    """The best cut that is worth at least `to_beat`. Of equals it is the lowest, with missing values on the right.

    With random cuts, each side for missing values gets one cut. `worths` has room for a number for each bin.
    """
    cdef Cut best = Cut(to_beat, -1, False, 0, 0, 0)
    cdef int64_t n_rows = rows_up_to(rules, running, running.n_bins - 1)
    cdef int64_t n_known = rows_up_to(rules, running, running.n_bins - 2), on_left
    cdef uint64_t state = limits.seed
    cdef Py_ssize_t first, end
    cdef int missing_left
    for missing_left in range(2):
        if missing_left and not 0 < n_known < n_rows:
            break
        on_left = (n_rows - n_known) * missing_left
        first = first_reaching(rules, running, max(limits.min_rows - on_left, 1))
        end = first_reaching(rules, running, n_rows - limits.min_rows - on_left + 1)
        if rules.random_cuts and first < end:
            end = min(end, first_reaching(rules, running, n_known) + 1)
            first += draw_below(&state, end - first)
            first = first_reaching(rules, running, rows_up_to(rules, running, first))  # past empty bins, the same cut
            end = first + 1
        sweep(rules, limits, running, first, end, missing_left, worths, &best)
    return best
