from libc.stdint cimport uint32_t

from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.split.search cimport Split


cdef Py_ssize_t partition_rows(
    Growth* growth, Worker* worker, const Split* split, uint32_t* packed_rows, Py_ssize_t n, bint parallel
) noexcept nogil
cdef Py_ssize_t partition_node(Growth* growth, Worker* worker, const OpenNode* open_node, bint parallel) noexcept nogil
