from fasttree.kernels.split.node cimport Scratch
from fasttree.kernels.split.search cimport Candidate, Search


cdef void draw_threshold(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil
cdef bint draw_between(const Search* search, double low, double high, Candidate* candidate) noexcept nogil
cdef bint list_amounts(Search* search) noexcept nogil
