from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.node cimport Scratch
from fasttree.kernels.split.search cimport Candidate, Search
from fasttree.kernels.table.table cimport Column


cdef Py_ssize_t count_known(const Column* column, const Entry* entries, Py_ssize_t n) noexcept nogil
cdef void search_entries(Search* search, Scratch* scratch, const Entry* entries, Candidate* candidate) noexcept nogil
cdef void search_bins(
    Search* search, Scratch* scratch, const double* bins, Py_ssize_t n_codes, Candidate* candidate
) noexcept nogil
cdef void search_nonzero(
    Search* search, Scratch* scratch, const Entry* entries, Py_ssize_t n, Candidate* candidate
) noexcept nogil
