from libc.stdint cimport int64_t, int8_t, uint32_t

from fasttree.kernels.split.node cimport Node, Scratch, Summary, Target, Weights
from fasttree.kernels.table.source cimport Cells
from fasttree.kernels.table.table cimport Column, Table

cdef struct Limits:  # learn/settings.py fills it in
    int max_depth
    double min_rows_split
    double min_rows_leaf
    double min_weight_leaf
    double min_gain
    int64_t max_leaves  # 0: no limit
    int64_t max_nodes   # likewise; passing it is an error
    int64_t max_copies  # of rows with a gap, at one split
    int max_features
    bint skips_constant   # a column that is constant in the node does not count toward those
    bint random_splits
    bint shuffle_columns  # even if all are searched, so that ties fall at random
    int64_t coarse_rows   # the smallest node that searches by bounds
    int64_t presort_rows  # the largest node that sorts its columns for its whole subtree

cdef struct Problem:  # what is the same for every node of a tree
    int learner
    Target target
    Weights weights
    Limits limits
    const int8_t* directions  # monotonic constraints, or NULL
    const Column* columns
    Py_ssize_t n_columns
    const Cells* cells        # for the thresholds of columns that keep no values
    int64_t* bin_start        # each column's place in a node's histograms, or -1
    Py_ssize_t bins_size

cdef class SplitProblem:
    cdef Problem problem
    cdef Table table
    cdef tuple held

cdef void view_rows(
    const Problem* problem, const Scratch* scratch, const uint32_t* packed_rows, Py_ssize_t n, Node* node
) noexcept nogil
cdef void view_summary(const Problem* problem, const Summary* summary, Node* node) noexcept nogil
