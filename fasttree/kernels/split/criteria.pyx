"""Gini, entropy, squared error and Poisson deviance, from sums. See criteria.pxd for the terms."""

from libc.math cimport INFINITY

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport ENTROPY, GINI, POISSON

cdef double TIE = 1e-11  # relative to the node's loss
cdef double LN2 = 0.6931471805599453
cdef double terms[N_ENTROPY_TERMS]  # n log2 n

cdef void fill_terms() noexcept:
    cdef int n
    terms[0] = 0
    for n in range(1, N_ENTROPY_TERMS):
        terms[n] = n * log2(n)


fill_terms()


cdef const double* entropy_terms() noexcept nogil:
    return terms


cdef inline double part(const double* sums, const double* less, int k) noexcept nogil:
    return sums[k] if less == NULL else max(sums[k] - less[k], 0.0)


cdef inline double gini_loss(
    const double* sums, const double* less, const int32_t* classes, int n
) noexcept nogil:
    # Products of pairs, not 1 - sum of squares, which would cancel in a nearly pure node.
    cdef double share, weight = 0, pairs = 0
    cdef int j
    for j in range(n):
        share = part(sums, less, classes[j])
        pairs += share * weight
        weight += share
    return 2 * pairs / weight if weight > 0 else 0


cdef inline double entropy_loss(
    const Node* node, const double* sums, const double* less, const int32_t* classes, int n
) noexcept nogil:
    cdef double share, weight = 0, loss = 0, negligible = node.target.negligible
    cdef int j
    for j in range(n):
        weight += part(sums, less, classes[j])
    if node.whole and weight < N_ENTROPY_TERMS:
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


cdef inline double side_loss(const Node* node, const double* sums, const double* less) noexcept nogil:
    cdef double loss = 0
    cdef int output, first = 0
    for output in range(node.target.n_outputs):
        if node.target.criterion == GINI:
            loss += gini_loss(sums, less, node.present + first, node.ends[output] - first)
        else:
            loss += entropy_loss(node, sums, less, node.present + first, node.ends[output] - first)
        first = node.ends[output]
    return loss


cdef double class_loss(const Node* node, const double* sums) noexcept nogil:
    """The loss of some of a prepared node's rows, given their class weights."""
    return side_loss(node, sums, NULL)


cdef double split_loss(const Node* node, const double* left, double left_weight) noexcept nogil:
    """The loss of both children; infinite for a split that the criterion forbids."""
    cdef double right, gap, loss = node.loss, right_weight = node.weight - left_weight
    cdef int k
    if node.target.n_classes:
        loss = side_loss(node, left, NULL) + side_loss(node, node.sums, left)
    elif right_weight <= 0 or left_weight <= 0:
        pass  # one side weighs less than the rounding error of the other
    elif node.target.criterion == POISSON:
        for k in range(node.target.n_values):
            right = node.sums[k] - left[k]
            if min(left[k], right) <= 1e-13 * node.sums[k]:
                return INFINITY  # a child would predict 0
            loss -= LN2 * (
                left[k] * log2(left[k] / left_weight / node.means[k])
                + right * log2(right / right_weight / node.means[k])
            )
    else:
        for k in range(node.target.n_values):
            gap = left[k] - left_weight * node.means[k]
            loss -= gap * gap * node.weight / (left_weight * right_weight)
    return loss if loss > node.tolerance else 0


cdef void prepare(Node* node) noexcept nogil:
    cdef const Target* target = node.target
    cdef int output, k, n = 0, width = max(target.n_classes, 1)
    for output in range(target.n_outputs):
        for k in range(output * width, (output + 1) * width):
            if target.n_classes == 0 or node.sums[k] > 0:
                node.present[n] = k
                n += 1
                node.means[k] = node.sums[k] / node.weight
                node.scales[k] = 1
                if target.criterion == ENTROPY:  # a divergence is at most its chi-square
                    node.scales[k] = 1 / (LN2 * max(node.means[k], 1e-150))
                elif target.criterion == POISSON:
                    node.scales[k] = 1 / max(node.means[k], 1e-150)
        node.ends[output] = n
    node.n_present = n
    node.tolerance = TIE * node.loss


cdef void weigh_classes(const Node* node, Summary* summary, const double* sums) noexcept nogil:
    """Fill in a summary, all but its rows, from class weights. Overwrites what `prepare` derived."""
    cdef Node view = node[0]
    cdef int k
    summary.weight = 0
    for k in range(node.target.n_classes):
        summary.weight += sums[k]
    view.sums = sums
    view.weight = summary.weight
    prepare(&view)
    summary.loss = class_loss(&view, sums)
    summary.pure = view.n_present <= node.target.n_outputs


cdef void summarise_classes(
    const Node* node, Summary* summary, double* sums, double* class_rows
) noexcept nogil:
    cdef Target target = node.target[0]
    cdef Node view = node[0]
    cdef Py_ssize_t i, ones = 0
    cdef double weight, first = 0, second = 0
    cdef int k, label
    for k in range(target.n_values):
        sums[k] = 0
    if class_rows != NULL:
        for k in range(target.n_values):
            class_rows[k] = 0
    if target.n_values == 2 and target.n_outputs == 1 and node.weight_mask == 0:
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
            view.weight_mask = node.fraction_mask
            view.weight_shift = 0
            for i in range(node.n):
                add_row(&view, node.tags[i], class_rows)
    if class_rows != NULL and target.n_values == 2 and target.n_outputs == 1:
        class_rows[0], class_rows[1] = node.n - ones, ones
    weigh_classes(node, summary, sums)


cdef void summarise_numbers(
    const Node* node, Summary* summary, double* sums, double* centre
) noexcept nogil:
    cdef const Target* target = node.target
    cdef Py_ssize_t i, output, stride = target.n_outputs
    cdef const double* y
    cdef double value, weight, total, squares, lowest, highest, mean
    summary.loss = 0
    summary.pure = True
    for output in range(stride):
        y = target.y + output
        summary.weight = total = squares = 0
        lowest = highest = y[(node.tags[0] & target.row_mask) * stride]
        for i in range(node.n):
            value = y[(node.tags[i] & target.row_mask) * stride]
            weight = weight_of(node, node.tags[i])
            summary.weight += weight
            total += weight * value
            lowest = min(lowest, value)
            highest = max(highest, value)
        summary.pure &= lowest == highest
        mean = min(max(total / summary.weight, lowest), highest)
        if target.criterion == POISSON:  # sums stay uncentred: a child's must be seen to be 0
            centre[output] = 0
            sums[output] = total
            for i in range(node.n if lowest < highest else 0):
                value = y[(node.tags[i] & target.row_mask) * stride]
                weight = weight_of(node, node.tags[i])
                squares += weight * ((LN2 * value * log2(value / mean) if value > 0 else 0) - (value - mean))
            summary.loss += max(squares, 0.0)
            continue
        total = 0
        for i in range(node.n):
            value = y[(node.tags[i] & target.row_mask) * stride] - mean
            weight = weight_of(node, node.tags[i])
            total += weight * value
            squares += weight * value * value
        centre[output] = mean
        sums[output] = total
        summary.loss += max(squares - total * total / summary.weight, 0.0)


cdef void summarise(const Node* node, Summary* summary, double* sums, double* extra) noexcept nogil:
    """Add up the node's rows. `extra` gets the centre, or the unweighted class counts if not NULL.

    This overwrites what `prepare` derived.
    """
    summary.rows = node.n
    if node.target.n_classes:
        summarise_classes(node, summary, sums, extra)
    else:
        summarise_numbers(node, summary, sums, extra)


def class_impurity(weights, int criterion):
    """The impurity of each row of a matrix of class weights."""
    cdef Py_ssize_t i, n = weights.shape[0]
    cdef int k, n_classes = weights.shape[1]
    cdef Target target
    cdef Node node
    cdef double weight
    impurity = np.zeros(n)
    classes = np.arange(n_classes, dtype=np.int32)
    cdef const double* sums = <const double*>address(weights, "float64", n * n_classes)
    cdef double* out = <double*>address(impurity, "float64", n)
    target.criterion = criterion
    target.n_outputs = 1
    target.negligible = 0
    node.target = &target
    node.whole = False
    node.present = <int32_t*>address(classes, "int32", n_classes)
    node.ends = <int32_t*>&n_classes
    with nogil:
        for i in range(n):
            weight = 0
            for k in range(n_classes):
                weight += sums[i * n_classes + k]
            if weight > 0:
                out[i] = class_loss(&node, sums + i * n_classes) / weight
    return impurity
