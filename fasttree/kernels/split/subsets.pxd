from fasttree.kernels.split.node cimport Scratch
from fasttree.kernels.split.search cimport Candidate, Groups, Search


cdef void search_subsets(Search* search, Scratch* scratch, Groups groups, Candidate* candidate) noexcept nogil
