from libc.stdint cimport int64_t

from fasttree.kernels.base.memory cimport Buffer

cdef struct Offer:
    double gain
    int64_t age
    int64_t n_branches
    void* node

cdef struct BestFirst:
    Buffer heap
    int64_t n_offers
    int64_t leaves_left  # how many more than now the tree may have

cdef BestFirst start_best_first(int64_t max_leaves) noexcept nogil
cdef bint offer_split(BestFirst* queue, double gain, int64_t n_branches, void* node) noexcept nogil
cdef void* take_best(BestFirst* queue, bint* fits) noexcept nogil
