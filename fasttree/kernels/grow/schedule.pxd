from libc.stdint cimport int64_t

from fasttree.kernels.grow.growth cimport Growth, Worker


cdef void grow_open_nodes(Growth* growth) noexcept nogil
cdef void grow_best_first(Growth* growth, Worker* worker, int64_t max_leaves, bint parallel) noexcept nogil
