"""Pruning by a loss for each node: the weakest link, and the best pruning for held-out rows."""

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.split.criteria cimport criterion_named
from fasttree.kernels.split.node cimport Criterion
from fasttree.kernels.tree.routing cimport Routing, n_children, read_routing

from fasttree.kernels.tree.topology import parents

cdef double TIE = 1e-11  # relative, as between splits

cdef struct Link:  # a split, with the descendants that fall with it, in a skew heap by alpha
    double alpha
    double rise     # in risk
    double credit   # the same, with cross-fitted gains where splits have them
    double leaves   # removed
    int32_t left
    int32_t right


cdef int32_t merge(Link* links, int32_t a, int32_t b) noexcept nogil:
    cdef int32_t top = -1, rest
    cdef int32_t* place = &top
    while a >= 0 and b >= 0:
        if links[a].alpha < links[b].alpha:
            a, b = b, a
        place[0] = a
        rest = links[a].right
        links[a].right = links[a].left
        place = &links[a].left
        a = rest
    place[0] = a if a >= 0 else b
    return top


def weakest_links(tree, risks):
    """For each node: the alpha at which it becomes a leaf, the rise in risk then, and whether that
    happens before an ancestor falls. Takes O(n log n), by merging heaps from the leaves up."""
    cdef Routing routing
    read_routing(&routing, tree)
    cdef const double* risk = <const double*>address(risks, "float64", routing.n_nodes)
    cdef const double* scale = <const double*>address(tree.gain_scale, "float64", routing.n_nodes)
    link_array = np.zeros((routing.n_nodes, 5))
    top_array = np.full(routing.n_nodes, -1, dtype=np.int32)
    alone_array = np.zeros(routing.n_nodes, dtype=bool)
    cdef Link* links = <Link*>address(link_array, "float64", 0)
    cdef int32_t* tops = <int32_t*>address(top_array, "int32", 0)
    cdef uint8_t* alone = <uint8_t*>address(alone_array, "bool", 0)
    cdef Py_ssize_t node, child, n
    cdef int32_t top
    cdef Link link
    with nogil:
        for node in range(routing.n_nodes - 1, -1, -1):
            n = n_children(&routing, node)
            if n == 0:
                continue
            link = Link(0, risk[node], 0, max(n - 1, 1), -1, -1)
            top = -1
            for child in range(routing.first_child[node], routing.first_child[node] + n):
                link.rise -= risk[child]
                top = merge(links, top, tops[child])
            if link.rise <= TIE * risk[node]:
                link.rise = 0
            link.credit = link.rise if scale == NULL else link.rise * scale[node]
            while top >= 0 and links[top].alpha >= link.credit / link.leaves * (1 - TIE):
                link.rise += links[top].rise
                link.credit += links[top].credit
                link.leaves += links[top].leaves
                alone[top] = False
                top = merge(links, links[top].left, links[top].right)
            link.alpha = link.credit / link.leaves
            links[node] = link
            alone[node] = True
            tops[node] = merge(links, top, <int32_t>node)
    return link_array[:, 0].copy(), link_array[:, 1].copy(), alone_array


def useful_splits(tree, losses):
    """The splits that, pruned in the same way below, have less loss than their node as a leaf."""
    cdef Routing routing
    read_routing(&routing, tree)
    best_array = np.array(losses, dtype=np.float64)
    useful_array = np.zeros(routing.n_nodes, dtype=bool)
    cdef double* best = <double*>address(best_array, "float64", routing.n_nodes)
    cdef uint8_t* useful = <uint8_t*>address(useful_array, "bool", 0)
    cdef Py_ssize_t node, child
    cdef double below
    with nogil:
        for node in range(routing.n_nodes - 1, -1, -1):
            below = 0
            for child in range(routing.first_child[node], routing.first_child[node] + n_children(&routing, node)):
                below += best[child]
            if routing.first_child[node] >= 0 and below < best[node] - TIE * abs(best[node]):
                useful[node] = True
                best[node] = below
    return useful_array


def regression_losses(tree, str criterion_name, leaves, targets, weights):
    """For each node, the loss of its prediction on the rows whose `leaves` lie below it."""
    cdef const Criterion* criterion = criterion_named(criterion_name)
    parent_array = parents(tree)
    cdef Py_ssize_t row, node, k, n = len(leaves), n_outputs = tree.value.shape[1]
    if n and not 0 <= leaves.min() <= leaves.max() < len(parent_array):
        raise IndexError("a leaf is outside the tree")
    losses = np.zeros(len(parent_array))
    cdef const int32_t* parent = <const int32_t*>address(parent_array, "int32", 0)
    cdef const double* value = <const double*>address(tree.value, "float64", len(losses) * n_outputs)
    cdef const int64_t* leaf = <const int64_t*>address(leaves, "int64", n)
    cdef const double* y = <const double*>address(targets, "float64", n * n_outputs)
    cdef const double* weight = <const double*>address(weights, "float64", n)
    cdef double* out = <double*>address(losses, "float64", 0)
    with nogil:
        for row in range(n):
            node = leaf[row]
            while node >= 0:
                for k in range(n_outputs):
                    out[node] += weight[row] * criterion.row_loss(y[row * n_outputs + k], value[node * n_outputs + k])
                node = parent[node]
    return losses / n_outputs
