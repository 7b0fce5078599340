from libc.stdint cimport int32_t, uint32_t

from fasttree.kernels.split.node cimport Weights

cdef struct Item:  # a row, or a fraction of one
    uint32_t packed_row
    int32_t label
    double fraction

cdef struct Branch:
    Py_ssize_t end  # of its own items
    double share    # of those with a gap

cdef Py_ssize_t sort_into_branches(
    const Item* items, const uint32_t* found, Py_ssize_t n, Py_ssize_t n_branches, Branch* branches, Item* out
) noexcept nogil
cdef void share_out(
    const Item* items, Weights weights, Py_ssize_t n_branches, double negligible, Branch* branches
) noexcept nogil
cdef void add_items(
    const Item* items, Py_ssize_t n, Weights weights, Py_ssize_t n_classes, double* sums, double* class_rows
) noexcept nogil
cdef void take_share(const Item* items, Py_ssize_t n, double share, Item* out) noexcept nogil


cdef inline Py_ssize_t start_of(const Branch* branches, Py_ssize_t branch) noexcept nogil:
    return branches[branch - 1].end if branch else 0


cdef inline double item_weight(Weights weights, const Item* item) noexcept nogil:
    return item.fraction * weights.values[item.packed_row & weights.mask]
