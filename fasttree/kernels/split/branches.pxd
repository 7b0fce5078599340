from fasttree.kernels.grow.growth cimport Candidate, Worker
from fasttree.kernels.grow.search cimport Search


cdef void score_column(Search* search, Worker* worker, Candidate* candidate) noexcept nogil
cdef Candidate* best_gain_ratio(Search* search) noexcept nogil


cdef inline double c45_epsilon() noexcept nogil:
    return 1e-6
