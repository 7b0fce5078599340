from fasttree.kernels.grow.growth cimport Growth, OpenNode, Steps, Worker
from fasttree.kernels.grow.node_search cimport NodeSearch


cdef Steps binary_steps() noexcept nogil
cdef bint start_binary_search(
    NodeSearch* job, Growth* growth, Worker* worker, OpenNode* open_node, bint parallel
) noexcept nogil
