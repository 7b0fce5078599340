from fasttree.kernels.grow.growth cimport Growth, Record, Worker
from fasttree.kernels.split.search cimport Split

cdef struct TriedSplit:  # one choice to split a node
    Split split
    double penalty  # what it gains on its rows, and would not on others
    TriedNode* children[2]
    TriedSplit* next

cdef struct TriedNode:  # a node, and the choices to split it that have been tried
    const Record* record
    TriedSplit* choices
    double* losses  # the least with at most 1, 2, ... `size` leaves
    int size

cdef struct Objective:  # the loss by which trees are compared
    const double* costs  # [actual, predicted], or NULL
    double error_share   # for classes; the rest is the impurity's
    double impurity_share

cdef struct Allotment:
    TriedSplit* choice  # NULL for a leaf
    int leaves[2]
    double loss

cdef TriedNode* keep_subtree(
    Growth* growth, Worker* worker, const Objective* objective, const Record* record
) noexcept nogil
cdef bint tabulate(Worker* worker, TriedNode* tried, int most) noexcept nogil
cdef Allotment allot_leaves(TriedSplit* choice, int leaves) noexcept nogil
cdef Allotment best_allotment(const TriedNode* tried, int leaves) noexcept nogil
cdef bint write_best(Growth* growth, const TriedNode* tried, int leaves, Record* out) noexcept nogil
