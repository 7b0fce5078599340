from fasttree.kernels.grow.growth cimport Candidate, Worker
from fasttree.kernels.grow.search cimport Search


cdef void search_subsets(Search* search, Worker* worker, Candidate* candidate) noexcept nogil
