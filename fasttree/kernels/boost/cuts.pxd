# A node's rows have the negative gradient G and the hessian H. Moving them by v lowers twice the loss by v (2 G - v D),
# to the second order, where the *divisor* D is H + l2, but at least a floor. That *worth* is greatest at the *step*
# v = G / D, clipped to the node's bounds. A split's *gain* is the worth of its two sides less that of the node.

from libc.stdint cimport int64_t, uint64_t

cdef struct Rules:  # for all nodes of a tree, in the units of its sums
    Py_ssize_t n_outputs
    int count_bits
    double l2
    double floor
    bint random_cuts

cdef struct Limits:  # for one node and column
    int64_t min_rows  # on each side
    double lower      # bounds on a step
    double upper
    int direction     # 1 if the step must rise to the right, -1 if it must fall, or 0
    uint64_t seed

cdef struct Running:  # sums over bins, as one column has them in a histogram. The last bin is that of missing values.
    const int64_t* sums
    Py_ssize_t n_bins

cdef struct Cut:
    double worth      # of the two sides
    Py_ssize_t last   # the last bin on the left, or -1 if there is no cut
    bint missing_left
    int64_t left_rows
    double left_step  # of the first output
    double right_step

cdef double worth_of_node(const Rules* rules, const Limits* limits, Running running) noexcept nogil
cdef Cut best_cut(
    const Rules* rules, const Limits* limits, Running running, double to_beat, double* worths
) noexcept nogil


cdef inline int64_t rows_in(const Rules* rules, int64_t packed) noexcept nogil:
    return packed & ((1LL << rules.count_bits) - 1)


cdef inline int64_t rows_up_to(const Rules* rules, Running running, Py_ssize_t last) noexcept nogil:
    return rows_in(rules, running.sums[running.n_bins + last]) if last >= 0 else 0


cdef inline double divisor_of(const Rules* rules, int64_t packed) noexcept nogil:
    return max(<double>(packed >> rules.count_bits) + rules.l2, rules.floor)


cdef inline double step_of(
    const Rules* rules, const Limits* limits, int64_t neg_gradient, int64_t packed
) noexcept nogil:
    return min(max(neg_gradient / divisor_of(rules, packed), limits.lower), limits.upper)


cdef inline double worth_of(
    const Rules* rules, const Limits* limits, int64_t neg_gradient, int64_t packed
) noexcept nogil:
    cdef double step = step_of(rules, limits, neg_gradient, packed)
    return step * (2 * <double>neg_gradient - step * divisor_of(rules, packed))
