"""Gini and entropy: the criteria for classes."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from fasttree.kernels.base.logarithm cimport LN2, N_ENTROPY_TERMS, entropy_terms, log2
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, Target, add_row, extra_of, label_of, mean_value, statistics_size, sums_of, weigh_classes,
    weight_of,
)

cdef const double* terms = entropy_terms()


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
            ones += node.tags[i] >> 31
        sums[0] = node.n - ones
        sums[1] = ones
    elif target.n_values == 2 and target.n_outputs == 1:
        for i in range(node.n):
            label = node.tags[i] >> 31
            weight = weight_of(node, node.tags[i])
            first += weight * (1 - label)
            second += weight * label
            ones += label
        sums[0], sums[1] = first, second
    elif target.n_outputs == 1:
        for i in range(node.n):
            sums[label_of(&target, node.tags[i])] += weight_of(node, node.tags[i])
        for i in range(node.n if class_rows != NULL else 0):
            class_rows[label_of(&target, node.tags[i])] += 1
    else:
        for i in range(node.n):
            add_row(node, node.tags[i], sums)
        if class_rows != NULL:
            view.weights = node.fractions
            for i in range(node.n):
                add_row(&view, node.tags[i], class_rows)
    if class_rows != NULL and target.n_values == 2 and target.n_outputs == 1:
        class_rows[0], class_rows[1] = node.n - ones, ones
    summary.rows = node.n
    weigh_classes(node, summary)
    return True


cdef inline double part(const double* sums, const double* less, int k) noexcept nogil:
    return sums[k] if less == NULL else max(sums[k] - less[k], 0.0)


cdef inline double gini_loss(const Node* node, const double* sums, const double* less) noexcept nogil:
    # Products of pairs, not 1 - sum of squares, which would cancel in a nearly pure node.
    cdef double share, weight, pairs, loss = 0
    cdef int j, output
    for output in range(node.target.n_outputs):
        weight = pairs = 0
        for j in range(node.derived.ends[output - 1] if output else 0, node.derived.ends[output]):
            share = part(sums, less, node.derived.present[j])
            pairs += share * weight
            weight += share
        loss += 2 * pairs / weight if weight > 0 else 0
    return loss


cdef double gini_of_sums(const Node* node, const double* sums) noexcept nogil:
    return gini_loss(node, sums, NULL)


cdef double gini_of_split(const Node* node, const double* left, double left_weight) noexcept nogil:
    return gini_loss(node, left, NULL) + gini_loss(node, node.sums, left)


cdef Criterion gini() noexcept:
    cdef Criterion criterion
    memset(&criterion, 0, sizeof(Criterion))
    criterion.summarise, criterion.value = summarise_classes, mean_value
    criterion.class_loss, criterion.split_loss = gini_of_sums, gini_of_split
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


cdef double entropy_scale(double mean) noexcept nogil:
    return 1 / (LN2 * max(mean, 1e-150))  # a divergence is at most its chi-square


cdef bint cannot_gain_enough(const Node* node, const double* left, double ceiling) noexcept nogil:
    """For fractions of two classes, a bound that is tighter than chi-square and takes no logarithm:
    a divergence is at most the squared gap over twice the least variance on the way."""
    if node.weights.whole or not node.target.n_classes == node.target.n_values == node.n_present == 2:
        return False
    cdef double gap, least, gain = 0, variance = node.derived.means[0] * node.derived.means[1]
    cdef double side[2]
    cdef int right, k
    for right in range(2):
        for k in range(2):
            side[k] = node.sums[k] - left[k] if right else left[k]
        if min(side[0], side[1]) < 1e-3 * (1 + node.weight):  # too near 0 for the bound, or for rounding
            return False
        gap = side[1] * node.derived.means[0] - side[0] * node.derived.means[1]
        least = min(variance * (side[0] + side[1]), side[0] * side[1] / (side[0] + side[1]))
        gain += gap * gap / least
    return node.loss - 0.72135 * gain > ceiling + 1e-9 * node.weight + 8 * node.tolerance


cdef Criterion entropy() noexcept:
    cdef Criterion criterion = gini()
    criterion.class_loss, criterion.split_loss = entropy_of_sums, entropy_of_split
    criterion.scale, criterion.rules_out = entropy_scale, cannot_gain_enough
    return criterion
