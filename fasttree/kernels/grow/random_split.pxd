from fasttree.kernels.grow.growth cimport Candidate, Worker
from fasttree.kernels.grow.search cimport Search


cdef void draw_threshold(Search* search, Worker* worker, Candidate* candidate) noexcept nogil
cdef bint list_amounts(Search* search) noexcept nogil
