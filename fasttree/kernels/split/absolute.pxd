from fasttree.kernels.split.node cimport Criterion


cdef Criterion absolute_error() noexcept
