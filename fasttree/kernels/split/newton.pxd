from fasttree.kernels.split.node cimport Criterion, Summary, Target


cdef Criterion newton() noexcept
cdef void weigh_gradients(const Target* target, Summary* summary) noexcept nogil
