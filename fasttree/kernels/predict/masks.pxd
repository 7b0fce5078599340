from libc.stdint cimport uint32_t, uint64_t

cdef extern from "masks.h" nogil:
    enum: MASK_ROWS "FT_MASK_ROWS"

    ctypedef struct Turn "ft_turn":
        double threshold
        uint64_t levels
        uint64_t lost
        Py_ssize_t column

    ctypedef struct Masks "ft_masks":
        const Turn* turns[3]
        int n_turns[3]
        uint32_t leaves[64]

    bint can_mask "ft_can_mask"()
    void find_leaves "ft_find_leaves"(const Masks* masks, const double* tile, Py_ssize_t n, uint32_t* nodes)

cdef class MaskPlan:
    cdef Masks* masks  # one for each tree; NULL if the trees do not suit
    cdef tuple held
