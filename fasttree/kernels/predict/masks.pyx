"""The leaves of many small trees, found without walking (QuickScorer: Lucchese and others, 2015).

A row takes every test of a tree, in vector instructions and with no load that waits for another. Each leaf has a
bit, in an order in which the branch of a gap comes first. A row that *turns* the other way at a node loses the
leaves of that branch, whether or not it comes to the node. Its leaf is the first that it has not lost.
"""

from libc.stdint cimport int32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport BLEND, MISSING_LEFT, SUBSET
from fasttree.kernels.tree.routing cimport Routing, read_routing

cdef enum:
    ABOVE, AT_MOST, AMONG

cdef enum:
    MOST_NODES = 127    # 64 leaves
    FEWEST_TREES = 8
    COLUMNS_A_TREE = 4  # that can be copied into the tile in the time that a tree saves


cdef inline int kind_of(int route) noexcept:
    if route & SUBSET:
        return AMONG
    return ABOVE if route & MISSING_LEFT else AT_MOST


cdef bint plan_tree(const Routing* routing, Masks* masks, Turn* turns) noexcept:
    """Fill in one of `turns` for each inner node. False if a split does not suit."""
    cdef int n_leaves[MOST_NODES]
    cdef int first_leaf[MOST_NODES]
    cdef int kind, i, node, child, straight, turned
    cdef const int32_t* subset
    for node in range(<int>routing.n_nodes - 1, -1, -1):
        child = routing.first_child[node]
        if routing.route[node] & BLEND:
            return False
        n_leaves[node] = 1 if child < 0 else n_leaves[child] + n_leaves[child + 1]
    first_leaf[0] = 0
    for kind in range(3):
        masks.turns[kind] = turns
        for node in range(routing.n_nodes):
            child = routing.first_child[node]
            if child < 0:
                masks.leaves[first_leaf[node]] = node
                continue
            straight = child + (not routing.route[node] & MISSING_LEFT)
            turned = 2 * child + 1 - straight
            first_leaf[straight] = first_leaf[node]
            first_leaf[turned] = first_leaf[node] + n_leaves[straight]
            if kind_of(routing.route[node]) != kind:
                continue
            turns.threshold = routing.threshold[node]
            turns.column = routing.feature[node]
            turns.lost = ((1ULL << n_leaves[straight]) - 1) << first_leaf[node]
            if kind == AMONG:
                subset = routing.subsets + <Py_ssize_t>routing.threshold[node]
                for i in range(1, subset[0] + 1):
                    if subset[i] >= 64:
                        return False
                    turns.levels |= 1ULL << subset[i]
            masks.n_turns[kind] += 1
            turns += 1
    return True


cdef class MaskPlan:
    def __cinit__(self, trees, Py_ssize_t n_columns):
        cdef Routing routing
        cdef Py_ssize_t i
        if not can_mask() or len(trees) < max(FEWEST_TREES, n_columns // COLUMNS_A_TREE):
            return
        sizes = [len(tree.feature) for tree in trees]
        if max(sizes) > MOST_NODES:
            return
        self.held = np.zeros(len(trees) * sizeof(Masks), np.uint8), np.zeros(sum(sizes) // 2 * sizeof(Turn), np.uint8)
        cdef Masks* masks = <Masks*>address(self.held[0], "uint8", 0)
        cdef Turn* turns = <Turn*>address(self.held[1], "uint8", 0)
        for i, tree in enumerate(trees):
            read_routing(&routing, tree)
            if not plan_tree(&routing, &masks[i], turns):
                return
            turns += routing.n_nodes // 2
        self.masks = masks
