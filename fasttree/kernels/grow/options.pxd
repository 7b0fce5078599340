from fasttree.kernels.grow.growth cimport Growth, Record, Worker
from fasttree.kernels.split.search cimport Split

cdef struct Choice:  # one way to split a node
    Split split
    double penalty  # what it gains on its rows, and would not on others
    Option* children[2]
    Choice* next

cdef struct Option:  # a node, and the ways to split it that have been tried
    const Record* record
    Choice* choices
    double* losses  # the least with at most 1, 2, ... `size` leaves
    int size

cdef struct Judge:  # the loss by which trees are compared
    const double* costs  # [actual, predicted], or NULL
    double error_share   # for classes; the rest is the impurity's
    double impurity_share

cdef struct Plan:
    Choice* choice  # NULL for a leaf
    int leaves[2]
    double loss

cdef Option* options_of(Growth* growth, Worker* worker, const Judge* judge, const Record* record) noexcept nogil
cdef bint tabulate(Worker* worker, Option* option, int most) noexcept nogil
cdef Plan plan_of(Choice* choice, int leaves) noexcept nogil
cdef Plan best_plan(const Option* option, int leaves) noexcept nogil
cdef bint write_best(Growth* growth, const Option* option, int leaves, Record* out) noexcept nogil
