from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.memory cimport Buffer
from fasttree.kernels.tree.routing cimport Routing

cdef union Test:
    double threshold
    uint64_t right_levels  # a bit for each level below 63; the top bit for all the others

cdef struct Step:  # a node as prediction reads it; a leaf is its own child, and sends everything left
    Test test
    uint32_t child
    uint16_t column  # its low bits, which are mostly all of it,
    uint8_t page     # and its high bits
    uint8_t manner

cdef struct TreeSteps:
    Routing routing
    Step* steps
    bint numeric      # thresholds only, on the columns of page 0
    bint by_steps     # no split needs `routing`, or another page
    bint blends
    int first_steps   # how far all rows go before any is checked for having arrived
    const double* shares  # of its parent's weight, for each node of a tree that blends

cdef struct RowTile:  # adjacent rows
    const char* data
    bint single  # floats rather than doubles
    bint finite
    bint started  # the rows are already at some nodes
    Py_ssize_t width
    Py_ssize_t n

cdef struct Part:  # of a row, in one leaf
    Py_ssize_t node
    double share

cdef void lay_out(TreeSteps* layout, const double* rows_in_node) noexcept nogil
cdef void walk(const TreeSteps* layout, const RowTile* tile, uint32_t* nodes) noexcept nogil
cdef void walk_columns(
    const TreeSteps* layout, const double* columns, Py_ssize_t stride, Py_ssize_t n, uint32_t* nodes
) noexcept nogil
cdef Py_ssize_t spread(
    const TreeSteps* layout, const double* row, Py_ssize_t node, Buffer* parts
) noexcept nogil
