from libc.stdint cimport uint64_t

from fasttree.kernels.growth cimport Growth, Open, Record
from fasttree.kernels.team cimport Team


cdef class Grower:
    cdef Growth growth
    cdef Team team
    cdef tuple held
    cdef Record* root
    cdef Py_ssize_t n
    cdef Open* open_root(self, uint64_t seed) noexcept nogil
    cdef void close_root(self, Open* open_node) noexcept nogil
