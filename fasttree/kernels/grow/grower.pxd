from libc.stdint cimport uint64_t

from fasttree.kernels.base.team cimport Team
from fasttree.kernels.grow.growth cimport Growth, OpenNode, Record

cdef class Grower:
    cdef Growth growth
    cdef Team team
    cdef tuple held
    cdef Record* root
    cdef Py_ssize_t n
    cdef OpenNode* open_root(self, uint64_t seed) noexcept nogil
    cdef void close_root(self, OpenNode* open_node) noexcept nogil
