from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker


cdef Py_ssize_t partition_rows(const Growth* growth, Worker* worker, const OpenNode* open_node) noexcept nogil
cdef void partition_sorted(
    Growth* growth, Worker* worker, const OpenNode* open_node, Py_ssize_t n_left, bint parallel
) noexcept nogil
