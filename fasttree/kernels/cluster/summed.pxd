from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.memory cimport Buffer
from fasttree.kernels.split.node cimport Scratch, Summary
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Listing, Search

cdef class SummedNodes:
    cdef const Problem* problem
    cdef Py_ssize_t n_nodes
    cdef Py_ssize_t n_centres
    cdef Py_ssize_t n_totals
    cdef const double* totals
    cdef const double* extremes
    cdef const int64_t* starts
    cdef const uint32_t* places
    cdef const double* bins
    cdef const uint8_t[:] scope
    cdef const int32_t[:] depth
    cdef const uint64_t[:] seed
    cdef const double[:] lower
    cdef const double[:] upper
    cdef const double[:, :] agreed_centre
    cdef object held
    cdef Scratch scratch
    cdef Listing listing
    cdef Buffer written  # for a caller's output
    cdef int64_t status
    cdef Summary* summary  # these four are of the node that was last summarised
    cdef double* centre
    cdef double* laid_out
    cdef uint32_t* constant

    cdef bint is_empty(self, Py_ssize_t node) noexcept nogil
    cdef bint summarise(self, Py_ssize_t node, Search* search) noexcept nogil
    cdef bint prepare_search(self, Py_ssize_t node, Search* search) noexcept nogil
    cdef void write(self, const void* data, size_t size) noexcept nogil
    cdef object output(self, str dtype)
