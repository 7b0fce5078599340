from fasttree.kernels.grow.growth cimport Growth, OpenNode, Steps, Worker
from fasttree.kernels.grow.node_search cimport NodeSearch


cdef Steps multiway_steps() noexcept nogil
cdef bint start_multiway_search(
    NodeSearch* job, Growth* growth, Worker* worker, OpenNode* open_node, bint parallel
) noexcept nogil
