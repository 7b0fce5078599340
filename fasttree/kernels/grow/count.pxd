from libc.stdint cimport int32_t

from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.split.node cimport Node
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.table cimport n_bins


cdef void plan_histograms(Growth* growth, Py_ssize_t n_rows) noexcept nogil
cdef void count_columns(
    const Growth* growth, const Node* node, const int32_t* columns, Py_ssize_t n_columns,
    double* bins, bint parallel,
) noexcept nogil
cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil
cdef void hand_down_histograms(
    Growth* growth, Worker* worker, OpenNode* parent, OpenNode* large, OpenNode* small, const Node* small_rows,
    bint parallel,
) noexcept nogil


cdef inline bint is_counted(const Problem* problem, Py_ssize_t column, Py_ssize_t n) noexcept nogil:
    """Whether a node of `n` rows counts this column into bins. Sorting a row costs as much as 8 of their numbers."""
    return problem.bin_start[column] >= 0 and n_bins(&problem.columns[column]) * problem.target.bin_width <= 8 * n
