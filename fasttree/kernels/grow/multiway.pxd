from fasttree.kernels.grow.growth cimport Growth, OpenNode, Worker
from fasttree.kernels.grow.search cimport Search


cdef void use_multiway_splits(Growth* growth) noexcept nogil
cdef bint score_columns(
    Search* search, Growth* growth, Worker* worker, OpenNode* open_node, bint compete, bint parallel
) noexcept nogil
