"""Squared error and Poisson deviance: the criteria for numbers whose leaves predict a mean."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

from fasttree.kernels.base.logarithm cimport LN2, log2
from fasttree.kernels.base.types cimport prefetch
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, bin_squares, extra_of, gain_of_deviations, mean_value, sums_of, weight_of,
)


cdef inline double find_mean(const Node* node, Py_ssize_t output, Summary* summary, bint* varies) noexcept nogil:
    """Return one output's mean, kept in the range of y. Also sets the summary's rows, weight and sum."""
    cdef const double* y = node.target.y + output
    cdef Py_ssize_t i, stride = node.target.n_outputs
    cdef uint32_t row_mask = node.target.row_mask
    cdef double value, weight, total = 0, total_weight = 0
    cdef double lowest = y[(node.packed_rows[0] & row_mask) * stride], highest = lowest
    for i in range(node.n):
        prefetch(y + (node.packed_rows[min(i + 48, node.n - 1)] & row_mask) * stride)
        value = y[(node.packed_rows[i] & row_mask) * stride]
        weight = weight_of(node, node.packed_rows[i])
        total_weight += weight
        total += weight * value
        lowest = min(lowest, value)
        highest = max(highest, value)
    varies[0] = lowest < highest
    summary.pure &= not varies[0]
    summary.rows, summary.weight, sums_of(summary)[output] = node.n, total_weight, total
    return min(max(total / total_weight, lowest), highest)


cdef inline double y_of(const Node* node, Py_ssize_t i, Py_ssize_t output) noexcept nogil:
    return node.target.y[<Py_ssize_t>(node.packed_rows[i] & node.target.row_mask) * node.target.n_outputs + output]


cdef bint summarise_squares(Node* node, Scratch* scratch, Summary* summary) noexcept nogil:
    cdef Py_ssize_t i, output
    cdef double value, weight, total, squares, mean
    cdef bint varies = False
    summary.loss, summary.pure = 0, True
    for output in range(node.target.n_outputs):
        mean = extra_of(node.target, summary)[output] = find_mean(node, output, summary, &varies)
        total = squares = 0
        for i in range(node.n):
            value = y_of(node, i, output) - mean
            weight = weight_of(node, node.packed_rows[i])
            total += weight * value
            squares += weight * value * value
        sums_of(summary)[output] = total
        summary.loss += max(squares - total * total / summary.weight, 0.0)
    return True


cdef double squares_of_split(const Node* node, const double* left, double left_weight) noexcept nogil:
    cdef double deviation, loss = node.loss, right_weight = node.weight - left_weight
    cdef int k
    if not min(left_weight, right_weight) > 0:  # one side may weigh less than the rounding error of the other
        return loss
    for k in range(node.target.n_values):
        deviation = left[k] - left_weight * node.derived.means[k]
        loss -= deviation * deviation * node.weight / (left_weight * right_weight)
    return loss


cdef double square_of_row(double y, double prediction) noexcept nogil:
    return (y - prediction) * (y - prediction)


cdef double squares_off_centre(double weight, double total, double centre) noexcept nogil:
    return total * total / weight


cdef double least_squares(const Node* node, const double* left, const double* cell) noexcept nogil:
    """Return a lower bound on the squared error of any cut within a bin.

    Part of a bin strays from the line between its ends by at most half the root of its weight times its sum of squares
    (Cauchy and Schwarz). Failing that, its rows can do no better than to be predicted exactly.
    """
    cdef int k, n = node.target.n_values
    cdef double before = left[n], weight = cell[n], after = node.weight - before - weight
    cdef double deviation, first = 0, last = 0, squares = bin_squares(node, cell)
    for k in range(n):
        deviation = left[k] - before * node.derived.means[k]
        first += deviation * deviation
        deviation += cell[k] - weight * node.derived.means[k]
        last += deviation * deviation
        squares -= node.derived.means[k] * (2 * cell[k] - weight * node.derived.means[k])  # from the centre to the mean
    deviation = sqrt(max(first, last)) + sqrt(max(weight * squares, 0.0)) / 2
    cdef double without_bin = INFINITY
    if after > 1e-6 * node.weight or left[n + 2] + cell[n + 2] == node.rows:  # otherwise it is lost in rounding
        without_bin = squares + (first / before if before > 0 else 0)
        if after > 1e-6 * node.weight:
            without_bin += last / after
    return node.loss - min(without_bin, gain_of_deviations(node, deviation * deviation, before, weight))


cdef Criterion squared_error() noexcept:
    cdef Criterion criterion
    memset(&criterion, 0, sizeof(Criterion))
    criterion.summarise = summarise_squares
    criterion.value = mean_value
    criterion.centred = True
    criterion.degree = 2
    criterion.split_loss = squares_of_split
    criterion.row_loss = square_of_row
    criterion.loss_off_centre = squares_off_centre
    criterion.least_loss = least_squares
    criterion.bounds_by_squares = True
    return criterion


cdef bint summarise_poisson(Node* node, Scratch* scratch, Summary* summary) noexcept nogil:
    cdef Py_ssize_t i, output
    cdef double value, loss, mean
    cdef bint varies = False
    summary.loss, summary.pure = 0, True
    for output in range(node.target.n_outputs):
        mean = find_mean(node, output, summary, &varies)
        loss = extra_of(node.target, summary)[output] = 0
        if varies:
            for i in range(node.n):
                value = y_of(node, i, output)
                loss += weight_of(node, node.packed_rows[i]) * (
                    (LN2 * value * log2(value / mean) if value > 0 else 0) - (value - mean)
                )
        summary.loss += max(loss, 0.0)
    return True


cdef double poisson_of_split(const Node* node, const double* left, double left_weight) noexcept nogil:
    cdef double right, loss = node.loss, right_weight = node.weight - left_weight
    cdef int k
    if not min(left_weight, right_weight) > 0:  # one side may weigh less than the rounding error of the other
        return loss
    for k in range(node.target.n_values):
        right = node.sums[k] - left[k]
        if min(left[k], right) <= 1e-13 * node.sums[k]:
            return INFINITY  # a child would predict 0
        loss -= LN2 * (
            left[k] * log2(left[k] / left_weight / node.derived.means[k])
            + right * log2(right / right_weight / node.derived.means[k])
        )
    return loss


cdef double poisson_of_row(double y, double prediction) noexcept nogil:
    prediction = max(prediction, 1e-300)
    return prediction - y + (LN2 * y * (log2(y) - log2(prediction)) if y > 0 else 0)


cdef double poisson_off_centre(double weight, double total, double centre) noexcept nogil:
    if total <= 0 or centre <= 0:
        return weight * centre
    return LN2 * total * log2(total / weight / centre) - (total - weight * centre)


cdef inline double poisson_gain(double total, double weight, double mean) noexcept nogil:
    if weight <= 0:
        return INFINITY if total > 0 else 0
    return poisson_off_centre(weight, total, mean)


cdef double least_poisson(const Node* node, const double* left, const double* cell) noexcept nogil:
    """Return a lower bound on the deviance of any cut within a bin.

    Each output's gain is convex in the left weight and sum, so over their box it peaks at a corner.
    """
    cdef int i, k, n = node.target.n_values
    cdef double weight, total, most, loss = node.loss
    for k in range(n):
        most = 0
        for i in range(4):
            weight = left[n] + (i & 1) * cell[n]
            total = left[k] + (i >> 1) * cell[k]
            most = max(
                most, poisson_gain(total, weight, node.derived.means[k])
                + poisson_gain(node.sums[k] - total, node.weight - weight, node.derived.means[k]),
            )
        loss -= most + 1e-9 * node.sums[k]
    return loss


cdef double poisson_scale(double mean) noexcept nogil:
    return 1 / max(mean, 1e-150)  # a divergence is at most its chi-square


cdef Criterion poisson() noexcept:
    cdef Criterion criterion
    memset(&criterion, 0, sizeof(Criterion))
    criterion.summarise = summarise_poisson
    criterion.value = mean_value
    criterion.needs_sum = True
    criterion.degree = 1
    criterion.split_loss = poisson_of_split
    criterion.row_loss = poisson_of_row
    criterion.scale = poisson_scale
    criterion.loss_off_centre = poisson_off_centre
    criterion.least_loss = least_poisson
    return criterion
