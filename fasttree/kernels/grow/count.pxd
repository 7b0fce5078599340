from libc.stdint cimport int32_t

from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.split.node cimport Node
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.table cimport n_bins


cdef void plan_histograms(Growth* growth, Py_ssize_t n_rows) noexcept nogil
cdef void count_columns(
    Growth* growth, Worker* owner, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins,
    bint parallel,
) noexcept nogil
cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil
cdef void hand_down_histograms(
    Growth* growth, Worker* worker, OpenNode* parent, OpenNode* large, OpenNode* small, const Node* small_rows,
    bint parallel,
) noexcept nogil


cdef inline bint counts_coarse(const Problem* problem, Py_ssize_t n) noexcept nogil:
    """Coarse bins are passed over twice, and still leave values to fetch."""
    return n >= problem.limits.coarse_rows


cdef inline bint is_counted(const Problem* problem, Py_ssize_t column, Py_ssize_t n) noexcept nogil:
    """Whether a node of `n` rows counts this column into bins. Sorting a row costs as much as 8 of their numbers."""
    if problem.bin_start[column] < 0:
        return False
    if problem.columns[column].coarse != NULL:
        return counts_coarse(problem, n)
    return n_bins(&problem.columns[column]) * problem.target.bin_width <= 8 * n


cdef inline bint counts_column(const Growth* growth, const OpenNode* open_node, Py_ssize_t column) noexcept nogil:
    return is_counted(&growth.problem, column, open_node.n) and (open_node.block == NULL or growth.slots[column] < 0)
