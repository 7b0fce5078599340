from libc.stdint cimport int32_t, int64_t

from fasttree.kernels.boost.growth cimport Growth, Worker


cdef void search_column(
    const Growth* growth, Worker* worker, int place, int32_t node, int32_t column, const int64_t* histogram
) noexcept nogil
cdef void forget_candidates(Growth* growth) noexcept nogil
cdef bint settle_split(Growth* growth, int place, int32_t number, const int64_t* histogram) noexcept nogil
cdef void find_sides(const Growth* growth, int32_t number) noexcept nogil
