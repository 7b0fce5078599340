from fasttree.kernels.growth cimport Candidate, Worker
from fasttree.kernels.search cimport Search


cdef void search_subsets(Search* search, Worker* worker, Candidate* candidate) noexcept nogil
