from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.split.node cimport Node


cdef void plan_blocks(Growth* growth) noexcept nogil
cdef bint presort(Growth* growth, Worker* worker, OpenNode* open_node, const Node* node, bint parallel) noexcept nogil
cdef void split_block(
    Growth* growth, Worker* worker, const OpenNode* parent, Py_ssize_t n_left, OpenNode** children, bint parallel
) noexcept nogil
cdef void filter_block(
    Growth* growth, Worker* worker, const OpenNode* parent, OpenNode** children, bint in_place, bint parallel
) noexcept nogil
cdef void drop_block(OpenNode* open_node) noexcept nogil


cdef inline Entry* sorted_entries(const Growth* growth, const OpenNode* open_node, Py_ssize_t column) noexcept nogil:
    """NULL unless the node has this column sorted."""
    if open_node.block == NULL or growth.slots[column] < 0:
        return NULL
    return <Entry*>(open_node.block + 1) + growth.slots[column] * open_node.block.length + open_node.place
