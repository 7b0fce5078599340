from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.histogram.count cimport is_counted
from fasttree.kernels.split.node cimport Node


cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil
cdef void hand_down_histograms(
    Growth* growth, Worker* worker, OpenNode* parent, OpenNode* large, OpenNode* small, const Node* small_rows,
    bint parallel,
) noexcept nogil


cdef inline bint counts_column(const Growth* growth, const OpenNode* open_node, Py_ssize_t column) noexcept nogil:
    """Whether the node counts this column into bins. It does not if it has the column sorted."""
    return is_counted(&growth.problem, column, open_node.n) and (open_node.block == NULL or growth.slots[column] < 0)
