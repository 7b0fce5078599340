from libc.stdint cimport uint32_t

from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.split.search cimport Split


cdef Py_ssize_t partition_rows(
    const Growth* growth, Worker* worker, const Split* split, uint32_t* tags, Py_ssize_t start, Py_ssize_t n
) noexcept nogil
cdef void partition_sorted(
    Growth* growth, Worker* worker, const OpenNode* open_node, Py_ssize_t n_left, bint parallel
) noexcept nogil
