from fasttree.kernels.growth cimport Growth


cdef void grow_open_nodes(Growth* growth) noexcept nogil
