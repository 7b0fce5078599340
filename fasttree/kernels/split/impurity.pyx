"""Gini and entropy: the criteria for classes."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree.kernels.base.logarithm cimport LN2, N_ENTROPY_TERMS, entropy_terms, log2
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, Target, add_row, bin_weight, entropy_term, extra_of, gain_of_deviations, label_of,
    mean_value, statistics_size, sums_of, weigh_classes, weight_of,
)

cdef const double* terms = entropy_terms()
cdef double inverse_knots[64]  # of the middles of equal steps from 1 to 2
cdef double log_knots[64]
inverse_knots[:] = [64 / (64.5 + knot) for knot in range(64)]
log_knots[:] = [log2((64.5 + knot) / 64) for knot in range(64)]


cdef bint summarise_classes(Node* node, Scratch* scratch, Summary* summary) noexcept nogil:
    cdef double* sums = sums_of(summary)
    cdef double* class_rows = extra_of(node.target, summary)
    cdef Target target = node.target[0]
    cdef Node view = node[0]
    cdef Py_ssize_t i, ones = 0
    cdef double weight, first = 0, second = 0
    cdef int label
    memset(sums, 0, statistics_size(&target))
    if target.n_values == 2 and target.n_outputs == 1 and node.weights.mask == 0:
        for i in range(node.n):
            ones += node.packed_rows[i] >> 31
        sums[0] = node.n - ones
        sums[1] = ones
    elif target.n_values == 2 and target.n_outputs == 1:
        for i in range(node.n):
            label = node.packed_rows[i] >> 31
            weight = weight_of(node, node.packed_rows[i])
            first += weight * (1 - label)
            second += weight * label
            ones += label
        sums[0], sums[1] = first, second
    elif target.n_outputs == 1:
        for i in range(node.n):
            sums[label_of(&target, node.packed_rows[i])] += weight_of(node, node.packed_rows[i])
        if class_rows != NULL:
            for i in range(node.n):
                class_rows[label_of(&target, node.packed_rows[i])] += 1
    else:
        for i in range(node.n):
            add_row(node, node.packed_rows[i], sums)
        if class_rows != NULL:
            view.weights = node.fractions
            for i in range(node.n):
                add_row(&view, node.packed_rows[i], class_rows)
    if class_rows != NULL and target.n_values == 2 and target.n_outputs == 1:
        class_rows[0], class_rows[1] = node.n - ones, ones
    summary.rows = node.n
    weigh_classes(node, summary)
    return True


cdef inline double part(const double* sums, const double* less, int k) noexcept nogil:
    """Return the weight of class `k` in `sums`, less that in `less` unless that is NULL."""
    return sums[k] if less == NULL else max(sums[k] - less[k], 0.0)


cdef inline double gini_loss(const Node* node, const double* sums, const double* less) noexcept nogil:
    # Products of pairs, not 1 - sum of squares, which would cancel in a nearly pure node.
    cdef double share, weight, pairs, loss = 0
    cdef int j, output, first = 0
    for output in range(node.target.n_outputs):
        weight = pairs = 0
        for j in range(first, node.derived.ends[output]):
            share = part(sums, less, node.derived.present[j])
            pairs += share * weight
            weight += share
        first = node.derived.ends[output]
        if weight > 0:
            loss += 2 * pairs / weight
    return loss


cdef double gini_of_sums(const Node* node, const double* sums) noexcept nogil:
    return gini_loss(node, sums, NULL)


cdef double gini_of_split(const Node* node, const double* left, double left_weight) noexcept nogil:
    return gini_loss(node, left, NULL) + gini_loss(node, node.sums, left)


cdef double least_at_corners(const Node* node, const double* left, const double* cell) noexcept nogil:
    """Return a lower bound on the loss of any cut within a bin, for two classes.

    The loss falls as the left side gains the class that it has more of, or loses the other.
    """
    cdef double corner[2]
    cdef double least = INFINITY
    cdef int i
    for i in range(2):
        corner[i] = left[i] + cell[i]
        corner[1 - i] = left[1 - i]
        least = min(least, node.target.criterion.split_loss(node, corner, corner[0] + corner[1]))
    return least


cdef double least_gini(const Node* node, const double* left, const double* cell) noexcept nogil:
    """Return a lower bound on the Gini loss of any cut within a bin.

    The gain is a sum of squared deviations over W_left W_right / W. Each deviation is widest when its own class comes
    first or last, and the divisor is least at an end. Failing that, more rows never lower a side's loss.
    """
    if node.target.n_values == 2:
        return least_at_corners(node, left, cell)
    cdef double before = bin_weight(node, left), weight = bin_weight(node, cell), after = node.weight - before - weight
    cdef double deviation, mean, right, squares = 0, lefts = 0, rights = 0
    cdef int j, k
    for j in range(node.n_present):
        k = node.derived.present[j]
        mean = node.derived.means[k]
        deviation = left[k] - before * mean
        deviation = max(deviation + cell[k] * (1 - mean), (weight - cell[k]) * mean - deviation)
        squares += deviation * deviation
        lefts += left[k] * left[k]
        right = min(max(node.sums[k] - left[k] - cell[k], 0.0), after)
        rights += right * right
    cdef double without_bin = node.target.n_outputs * (before + after)
    without_bin -= (lefts / before if before > 0 else 0) + (rights / after if after > 0 else 0)
    return max(without_bin, node.loss - gain_of_deviations(node, squares, before, weight))


cdef Criterion gini() noexcept:
    cdef Criterion criterion
    memset(&criterion, 0, sizeof(Criterion))
    criterion.summarise = summarise_classes
    criterion.value = mean_value
    criterion.class_loss = gini_of_sums
    criterion.split_loss = gini_of_split
    criterion.least_loss = least_gini
    return criterion


cdef inline double output_entropy(
    const Node* node, const double* sums, const double* less, const int32_t* classes, int n
) noexcept nogil:
    cdef double share, weight = 0, loss = 0, negligible = node.target.negligible
    cdef int j
    for j in range(n):
        weight += part(sums, less, classes[j])
    if node.weights.whole and weight < N_ENTROPY_TERMS:
        for j in range(n):
            loss += terms[<int>part(sums, less, classes[j])]
        return terms[<int>weight] - loss
    if weight < negligible:
        return 0
    for j in range(n):
        share = part(sums, less, classes[j])
        if share > weight * 1e-300:
            loss += share * log2(weight / share if share >= negligible else weight)
    return loss


cdef inline double entropy_loss(const Node* node, const double* sums, const double* less) noexcept nogil:
    cdef double loss = 0
    cdef int output, first = 0
    for output in range(node.target.n_outputs):
        loss += output_entropy(node, sums, less, node.derived.present + first, node.derived.ends[output] - first)
        first = node.derived.ends[output]
    return loss


cdef double entropy_of_sums(const Node* node, const double* sums) noexcept nogil:
    return entropy_loss(node, sums, NULL)


cdef double entropy_of_split(const Node* node, const double* left, double left_weight) noexcept nogil:
    return entropy_loss(node, left, NULL) + entropy_loss(node, node.sums, left)


cdef inline double both_sides(const Node* node, double left, double total) noexcept nogil:
    left = min(max(left, 0.0), total)
    return entropy_term(node, terms, left) + entropy_term(node, terms, total - left)


cdef double least_entropy(const Node* node, const double* left, const double* cell) noexcept nogil:
    """Return a lower bound on the entropy of any cut within a bin.

    The loss is a convex term of the left weight, less one for each class. With the first replaced by its tangent, the
    classes are independent and concave: each is least with all or none of its rows in the bin.
    """
    if node.target.n_values == 2:
        return least_at_corners(node, left, cell)
    cdef double before = bin_weight(node, left), middle = before + bin_weight(node, cell) / 2
    if not 0 < middle < node.weight:
        return 0
    cdef double on_left = log2(middle), on_right = log2(node.weight - middle)
    cdef double loss = node.target.n_outputs * (before * on_left + (node.weight - before) * on_right)
    cdef int j, k
    for j in range(node.n_present):
        k = node.derived.present[j]
        loss += min(
            -both_sides(node, left[k], node.sums[k]),
            (on_left - on_right) * cell[k] - both_sides(node, left[k] + cell[k], node.sums[k]),
        )
    return loss


cdef double entropy_scale(double mean) noexcept nogil:
    return 1 / (LN2 * max(mean, 1e-150))  # a divergence is at most its chi-square


cdef inline double rough_term(double weight) noexcept nogil:
    """w log2 w, to within 2e-9 w. It does not divide, and so takes a fraction of the time."""
    cdef uint64_t bits = 0
    cdef double mantissa = 0
    memcpy(&bits, &weight, 8)
    cdef int exponent = <int>(bits >> 52) - 1023, knot = (bits >> 46) & 63
    bits = bits & 0xFFFFFFFFFFFFFULL | 0x3FF0000000000000ULL
    memcpy(&mantissa, &bits, 8)
    cdef double r = mantissa * inverse_knots[knot] - 1
    return weight * (exponent + log_knots[knot] + r * (1 / LN2 + r * (r * (1 / (3 * LN2)) - 1 / (2 * LN2))))


cdef bint cannot_gain_enough(const Node* node, const double* left, double ceiling) noexcept nogil:
    """Whether rough logarithms show that a cut's loss is above the ceiling. False where exact ones are in a table."""
    if node.target.n_outputs > 1 or (node.weights.whole and node.weight < N_ENTROPY_TERMS):
        return False
    cdef double on_left, on_right, left_weight = 0, right_weight = 0, loss = 0
    cdef int j
    for j in range(node.n_present):
        on_left = abs(left[node.derived.present[j]])
        on_right = abs(part(node.sums, left, node.derived.present[j]))
        left_weight = left_weight + on_left
        right_weight = right_weight + on_right
        loss -= rough_term(on_left) + rough_term(on_right)
    loss += rough_term(left_weight) + rough_term(right_weight)
    return loss > ceiling + 1e-8 * node.weight + 8 * node.tolerance + 64 * node.target.negligible * node.n_present


cdef Criterion entropy() noexcept:
    cdef Criterion criterion = gini()
    criterion.class_loss = entropy_of_sums
    criterion.split_loss = entropy_of_split
    criterion.scale = entropy_scale
    criterion.rules_out = cannot_gain_enough
    criterion.least_loss = least_entropy
    return criterion
