from fasttree.kernels.split.node cimport Criterion


cdef Criterion gini() noexcept
cdef Criterion entropy() noexcept
