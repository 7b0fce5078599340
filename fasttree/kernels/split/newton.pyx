"""Boosting's criterion: the second-order change in any loss, from each row's gradient and hessian.

Rows with the descent G and the hessian H change twice the loss by v (v (H + l2) - 2 G) when they move by v, which
is least at v = G / (H + l2). No l2, floor under H or bound on v raises a split's gain above that of squared error on
the same sums, so the scan's bounds hold.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from fasttree.kernels.split.node cimport Gradient, Node, Scratch, damped, extra_of, mean_value, sums_of


cdef inline double change(const Node* node, double descent, double hessian) noexcept nogil:
    cdef double step = min(max(descent / damped(node.target, hessian), node.lower), node.upper)
    return step * (step * damped(node.target, hessian) - 2 * descent)


cdef void weigh_gradients(const Target* target, Summary* summary) noexcept nogil:
    """Complete a summary that has its rows, weight and sum."""
    summary.loss = -sums_of(summary)[0] ** 2 / damped(target, summary.weight)
    summary.pure, extra_of(target, summary)[0] = False, 0


cdef bint summarise_gradients(Node* node, Scratch* scratch, Summary* summary) noexcept nogil:
    cdef const Gradient* gradients = node.target.gradients
    cdef int64_t descent = 0, hessian = 0
    cdef Py_ssize_t i
    for i in range(node.n):
        descent += gradients[node.tags[i]].descent
        hessian += gradients[node.tags[i]].hessian
    summary.rows, summary.weight, sums_of(summary)[0] = node.n, hessian, descent
    weigh_gradients(node.target, summary)
    return True


cdef double newton_of_split(const Node* node, const double* left, double left_weight) noexcept nogil:
    cdef double gain = change(node, node.sums[0], node.weight) - (
        change(node, left[0], left_weight) + change(node, node.sums[0] - left[0], node.weight - left_weight)
    )
    return node.loss - gain if gain > node.tolerance else INFINITY


cdef Criterion newton() noexcept:
    cdef Criterion criterion
    memset(&criterion, 0, sizeof(Criterion))
    criterion.summarise, criterion.split_loss, criterion.value = summarise_gradients, newton_of_split, mean_value
    criterion.of_gradients, criterion.degree = True, 2
    return criterion
