from libc.stdint cimport int32_t, int64_t, uint32_t

from fasttree.kernels.predict.walk cimport TreeSteps
from fasttree.kernels.table.source cimport Cells

cdef struct Fork:  # a node of a zero path
    int32_t tree
    int32_t node
    int32_t branch  # that a zero takes

cdef struct ZeroPaths:
    const int64_t* starts  # of each slot's forks
    const Fork* forks
    const int32_t* ends    # the last node of each tree's path

cdef class SparsePlan:
    cdef const int32_t* slots
    cdef Py_ssize_t n_slots
    cdef ZeroPaths paths
    cdef Py_ssize_t n_forks
    cdef list trees
    cdef tuple held

cdef void leave_zero_paths(
    const ZeroPaths* paths, const TreeSteps* layouts, Py_ssize_t n_trees, const Cells* cells, Py_ssize_t start,
    Py_ssize_t n, const double* tile, uint32_t* nodes,
) noexcept nogil
