from libc.stdint cimport int32_t, uint32_t

from fasttree.kernels.split.node cimport Node, adds_exactly
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.table cimport Column, FlagWords


cdef void mark_constant_flags(const FlagWords* group, const Node* node, uint32_t* constant) noexcept nogil
cdef void count_flags(
    const Problem* problem, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins
) noexcept nogil
cdef void count_zeros(
    const Problem* problem, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins
) noexcept nogil


cdef inline bint is_flag(const Node* node, const Column* column) noexcept nogil:
    """Whether `count_flags` counts this column: subtraction needs the node's sums, and needs them exact."""
    return column.flags != NULL and node.sums != NULL and adds_exactly(node)
