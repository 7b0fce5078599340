"""What makes predicting on sparse rows quick.

Only the columns that some tree tests get a *slot* in the tile. And a tree grown on sparse rows is
mostly one long branch, its *zero path*, which a row can leave only at a column that it has. So a row's
values are looked up among that path's nodes, and its walk starts where it first turns off.
"""

from dataclasses import replace

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.table.source cimport stored_row
from fasttree.kernels.tree.routing cimport Routing, branch_of, read_routing


cdef tuple zero_path(object tree, int32_t number):
    """A fork in each row of a matrix, and the node after the last."""
    cdef Routing routing
    cdef Py_ssize_t branch, n = 0, node = 0
    read_routing(&routing, tree)
    table = np.empty((routing.n_nodes, 3), dtype=np.int32)
    cdef Fork* forks = <Fork*>address(table, "int32", 0)
    while routing.first_child[node] >= 0:
        branch = branch_of(&routing, node, 0)
        if branch < 0:
            break
        forks[n] = Fork(number, <int32_t>node, <int32_t>branch)
        node = routing.first_child[node] + branch
        n += 1
    return table[:n].copy(), node


cdef class SparsePlan:
    """Its `trees` test slots instead of columns."""

    def __cinit__(self, trees, Py_ssize_t n_columns):
        tested = np.unique(np.concatenate([tree.feature[tree.feature >= 0] for tree in trees]))
        slots = np.full(n_columns, len(tested), dtype=np.int32)
        slots[tested] = np.arange(len(tested))
        self.n_slots = len(tested) + 1
        self.trees = [replace(tree, feature=slots[tree.feature]) for tree in trees]
        paths, ends = zip(*[zero_path(tree, number) for number, tree in enumerate(trees)])
        fork_slots = np.concatenate([tree.feature[path[:, 1]] for tree, path in zip(self.trees, paths)])
        order = np.argsort(fork_slots)
        starts = np.searchsorted(fork_slots[order], np.arange(self.n_slots + 1)).astype(np.int64)
        self.held = slots, starts, np.concatenate(paths)[order], np.array(ends, dtype=np.int32)
        self.n_forks = len(order)
        self.slots = <const int32_t*>address(slots, "int32", n_columns)
        self.paths.starts = <const int64_t*>address(starts, "int64", self.n_slots + 1)
        self.paths.forks = <const Fork*>address(self.held[2], "int32", 3 * self.n_forks)
        self.paths.ends = <const int32_t*>address(self.held[3], "int32", len(trees))


cdef void leave_zero_paths(
    const ZeroPaths* paths, const TreeSteps* layouts, Py_ssize_t n_trees, const Cells* cells, Py_ssize_t start,
    Py_ssize_t n, const double* tile, uint32_t* nodes,
) noexcept nogil:
    """Put in `nodes`, tree after tree, where each of the tile's `n` rows turns off."""
    cdef Py_ssize_t i, tree, row, slot
    cdef int64_t k, place
    cdef Fork fork
    for i in range(n):
        for tree in range(n_trees):
            nodes[tree * n + i] = paths.ends[tree]
        row = stored_row(cells, start + i)
        for k in range(cells.starts[row], cells.starts[row + 1]):
            slot = cells.slots[cells.indices[k]]
            for place in range(paths.starts[slot], paths.starts[slot + 1]):
                fork = paths.forks[place]
                if branch_of(&layouts[fork.tree].routing, fork.node, tile[i * cells.n_columns + slot]) != fork.branch:
                    nodes[fork.tree * n + i] = min(nodes[fork.tree * n + i], <uint32_t>fork.node)
