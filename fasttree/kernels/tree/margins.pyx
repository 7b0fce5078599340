"""How near some rows come to each threshold of a tree, from either side."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.table.source cimport Cells, Source, read_column, read_rows
from fasttree.kernels.tree.routing cimport Routing, n_children, read_routing

cdef enum:
    BLOCK = 256

cdef struct Range:
    double least
    double largest


cdef inline void widen(Range* own, double least, double largest) noexcept nogil:
    own.least = least if least < own.least else own.least  # a gap passes neither test
    own.largest = largest if largest > own.largest else own.largest


cdef void find_leaf_ranges(
    const Cells* cells, Py_ssize_t column, const uint32_t* rows, const int64_t* leaves, Py_ssize_t n_rows, Range* ranges
) noexcept nogil:
    cdef double values[BLOCK]
    cdef Py_ssize_t i, n, start = 0
    while start < n_rows:
        n = min(<Py_ssize_t>BLOCK, n_rows - start)
        if rows == NULL:
            read_column(cells, column, start, n, values, 1)
        else:
            read_rows(cells, column, rows + start, 0xFFFFFFFFU, n, values)
        for i in range(n):
            widen(&ranges[leaves[start + i]], values[i], values[i])
        start += n


cdef void pass_upwards(const Routing* routing, Py_ssize_t column, Range* ranges, Range* tested) noexcept nogil:
    """Give each inner node its children's range, and keep in `tested` the children's of those that test `column`."""
    cdef Py_ssize_t node, child
    for node in range(routing.n_nodes - 1, -1, -1):
        for child in range(routing.first_child[node], routing.first_child[node] + n_children(routing, node)):
            widen(&ranges[node], ranges[child].least, ranges[child].largest)
            if routing.feature[node] == column:
                tested[child] = ranges[child]


def value_ranges(tree, Source source not None, columns, leaves, rows=None):
    """For each node whose parent tests one of `columns`, the least and the largest value there among its rows.

    The table's rows, or else those in `rows`, end in `leaves`. Without values, a range is (inf, -inf).
    """
    cdef Routing routing
    read_routing(&routing, tree)
    cdef Py_ssize_t i, column, n = source.cells.n_rows if rows is None else len(rows)
    cdef const uint32_t* row = <const uint32_t*>address(rows, "uint32", n)
    cdef const int64_t* leaf = <const int64_t*>address(leaves, "int64", n)
    for i in range(n):
        if not 0 <= leaf[i] < routing.n_nodes or (row != NULL and row[i] >= source.cells.n_rows):
            raise IndexError("there is no such row or node")
    result, scratch = np.empty((routing.n_nodes, 2)), np.empty((routing.n_nodes, 2))
    cdef Range* tested = <Range*>address(result, "float64", 0)
    cdef Range* ranges = <Range*>address(scratch, "float64", 0)
    for i in range(routing.n_nodes):
        tested[i] = Range(INFINITY, -INFINITY)
    for column in columns:
        if not 0 <= column < source.cells.n_columns:
            raise IndexError("there is no such column")
        with nogil:
            for i in range(routing.n_nodes):
                ranges[i] = Range(INFINITY, -INFINITY)
            find_leaf_ranges(&source.cells, column, row, leaf, n, ranges)
            pass_upwards(&routing, column, ranges, tested)
    return result
