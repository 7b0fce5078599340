from fasttree.kernels.split.node cimport Criterion


cdef Criterion squared_error() noexcept
cdef Criterion poisson() noexcept
