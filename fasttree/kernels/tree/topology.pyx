"""Passes over the shape of a tree. A parent's number is below its children's, so none recurses."""

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.tree.routing cimport Routing, n_children, read_routing


def parents(tree):
    """Each node's parent; -1 for the root."""
    cdef Routing routing
    cdef Py_ssize_t node, branch
    read_routing(&routing, tree)
    result = np.full(routing.n_nodes, -1, dtype=np.int32)
    cdef int32_t* out = <int32_t*>address(result, "int32", 0)
    with nogil:
        for node in range(routing.n_nodes):
            for branch in range(n_children(&routing, node)):
                out[routing.first_child[node] + branch] = <int32_t>node
    return result


def depths(tree):
    cdef Routing routing
    cdef Py_ssize_t node, branch
    read_routing(&routing, tree)
    result = np.zeros(routing.n_nodes, dtype=np.int32)
    cdef int32_t* out = <int32_t*>address(result, "int32", 0)
    with nogil:
        for node in range(routing.n_nodes):
            for branch in range(n_children(&routing, node)):
                out[routing.first_child[node] + branch] = out[node] + 1
    return result


def subtree_sums(tree, values):
    """For each node, the sum of `values` (by node, of one or two dimensions) over its leaves."""
    cdef Routing routing
    cdef Py_ssize_t node, child, k
    read_routing(&routing, tree)
    result = np.array(values, dtype=np.float64, order="C")
    cdef Py_ssize_t width = result.size // routing.n_nodes
    cdef double* out = <double*>address(result, "float64", routing.n_nodes)
    with nogil:
        for node in range(routing.n_nodes - 1, -1, -1):
            if routing.first_child[node] >= 0:
                for k in range(width):
                    out[node * width + k] = 0
            for child in range(routing.first_child[node], routing.first_child[node] + n_children(&routing, node)):
                for k in range(width):
                    out[node * width + k] += out[child * width + k]
    return result


def path_minimums(tree, values):
    """For each node, the least of `values` over itself and its ancestors."""
    cdef Routing routing
    cdef Py_ssize_t node, child
    read_routing(&routing, tree)
    result = np.array(values, dtype=np.float64)
    cdef double* out = <double*>address(result, "float64", routing.n_nodes)
    with nogil:
        for node in range(routing.n_nodes):
            for child in range(routing.first_child[node], routing.first_child[node] + n_children(&routing, node)):
                out[child] = min(out[child], out[node])
    return result


def renumber(tree, keep_split):
    """The old number, and the new first child, of each node that remains when only the splits marked
    in `keep_split` do. Numbers are given as when a tree is grown."""
    cdef Routing routing
    read_routing(&routing, tree)
    cdef const uint8_t* keep = <const uint8_t*>address(keep_split, "bool", routing.n_nodes)
    arrays = np.zeros((3, routing.n_nodes), dtype=np.int32)
    cdef int32_t* old = <int32_t*>address(arrays, "int32", 0)
    cdef int32_t* first_child = old + routing.n_nodes
    cdef int32_t* stack = first_child + routing.n_nodes
    cdef Py_ssize_t node, branch, n_branches, height = 1, n = 1
    with nogil:
        while height > 0:
            height -= 1
            node = stack[height]
            n_branches = n_children(&routing, old[node]) if keep[old[node]] else 0
            first_child[node] = <int32_t>n if n_branches else -1
            for branch in range(n_branches - 1, -1, -1):
                old[n + branch] = routing.first_child[old[node]] + <int32_t>branch
                stack[height] = <int32_t>(n + branch)
                height += 1
            n += n_branches
    return arrays[0, :n].copy(), arrays[1, :n].copy()


def paths(tree, leaves):
    """The nodes from the root to each of these, as (starts, nodes) of a compressed sparse matrix."""
    parent_array = parents(tree)
    leaves = np.ascontiguousarray(leaves, dtype=np.int64)
    if len(leaves) and leaves.min() < 0:
        raise IndexError("a node number is negative")
    start_array = np.concatenate([[0], np.cumsum(depths(tree)[leaves] + 1, dtype=np.int64)])
    nodes = np.empty(start_array[len(leaves)], dtype=np.int32)
    cdef const int32_t* parent = <const int32_t*>address(parent_array, "int32", 0)
    cdef const int64_t* leaf = <const int64_t*>address(leaves, "int64", 0)
    cdef const int64_t* starts = <const int64_t*>address(start_array, "int64", 0)
    cdef int32_t* out = <int32_t*>address(nodes, "int32", 0)
    cdef Py_ssize_t row, place, node, n = len(leaves)
    with nogil:
        for row in range(n):
            node = leaf[row]
            for place in range(starts[row + 1] - 1, starts[row] - 1, -1):
                out[place] = <int32_t>node
                node = parent[node]
    return start_array, nodes
