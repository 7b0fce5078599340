"""Dividing rows among any number of branches, for growing ID3 and C4.5 trees and for pruning them.

A row with a gap goes down every branch, each taking a fraction of it: its share of the known rows' weight.
"""

from libc.string cimport memset


cdef Py_ssize_t sort_into_branches(
    const Item* items, const uint32_t* found, Py_ssize_t n, Py_ssize_t n_branches, Branch* branches, Item* out
) noexcept nogil:
    """Order items by the branch `found` for each, which is `n_branches` for a gap, and count those with a gap.

    `branches` needs room for two more than there are. Their shares are left at 0.
    """
    cdef Py_ssize_t i
    memset(branches, 0, (n_branches + 2) * sizeof(Branch))
    for i in range(n):
        branches[found[i] + 1].end += 1
    for i in range(n_branches):
        branches[i + 1].end += branches[i].end
    for i in range(n):
        out[branches[found[i]].end] = items[i]
        branches[found[i]].end += 1
    return n - branches[n_branches - 1].end


cdef void share_out(
    const Item* items, Weights weights, Py_ssize_t n_branches, double negligible, Branch* branches
) noexcept nogil:
    """Set the shares by the weight of each branch's sorted items, plus any weight that its share holds."""
    cdef Py_ssize_t i, branch
    cdef double weight, known = 0
    for branch in range(n_branches):
        weight = 0
        for i in range(start_of(branches, branch), branches[branch].end):
            weight += item_weight(weights, &items[i])
        branches[branch].share += weight
        known += branches[branch].share
    for branch in range(n_branches):
        weight = branches[branch].share / known if known > 0 else 1.0 / n_branches
        branches[branch].share = weight if weight > negligible else 0


cdef void add_items(
    const Item* items, Py_ssize_t n, Weights weights, Py_ssize_t n_classes, double* sums, double* class_rows
) noexcept nogil:
    """Add to the weights of the classes and, unless that is NULL, to their rows."""
    cdef Py_ssize_t i
    cdef double ones, first = 0, second = 0
    if n_classes == 2 and weights.mask == 0:  # sums in registers do not wait for one another's stores
        for i in range(n):
            ones = items[i].fraction * items[i].label
            first += items[i].fraction - ones
            second += ones
        for i in range(2):
            sums[i] += second if i else first
            if class_rows != NULL:
                class_rows[i] += second if i else first
        return
    for i in range(n):
        sums[items[i].label] += item_weight(weights, &items[i])
        if class_rows != NULL:
            class_rows[items[i].label] += items[i].fraction


cdef void take_share(const Item* items, Py_ssize_t n, double share, Item* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = Item(items[i].packed_row, items[i].label, items[i].fraction * share)
