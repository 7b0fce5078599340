from fasttree.kernels.grow.growth cimport Growth


cdef void grow_open_nodes(Growth* growth) noexcept nogil
