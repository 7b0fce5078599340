from libc.stdint cimport uint64_t

from fasttree.kernels.boost.growth cimport Growth
from fasttree.kernels.boost.units cimport Sums, Units


cdef void grow_leaves(
    Growth* growth, double largest_step, double row_share, uint64_t seed, uint64_t row_seed
) noexcept nogil
cdef Sums* sum_leaves(Growth* growth, Units units) noexcept nogil
cdef void add_leaves(Growth* growth, const double* values, double* raw) noexcept nogil
