from libc.stdint cimport uint8_t

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.node cimport Scratch
from fasttree.kernels.split.search cimport Candidate, Search

cdef enum:
    COARSE_CODES = 256

cdef struct Fine:  # a bin for each value that occurs in some coarse bins of a node, in order
    Py_ssize_t n
    double* values
    double* bins

cdef double ceiling_for_bounds(const Search* search) noexcept nogil
cdef bint nonzero_lose(const Search* search, Scratch* scratch, const Entry* entries, Py_ssize_t n) noexcept nogil
cdef Py_ssize_t mark_live(
    const Search* search, Scratch* scratch, Py_ssize_t column, double ceiling, uint8_t* live
) noexcept nogil
cdef Fine splice(const Search* search, Scratch* scratch, Py_ssize_t column, Fine fine) noexcept nogil
cdef void search_fine(Search* search, Scratch* scratch, Fine fine, Candidate* candidate) noexcept nogil
