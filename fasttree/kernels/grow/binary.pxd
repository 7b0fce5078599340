from fasttree.kernels.grow.growth cimport Steps


cdef Steps binary_steps() noexcept nogil
