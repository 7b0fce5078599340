from fasttree.kernels.growth cimport Growth, Open, Worker
from fasttree.kernels.search cimport Search


cdef void use_multiway_splits(Growth* growth) noexcept nogil
cdef bint score_columns(
    Search* search, Growth* growth, Worker* worker, Open* open_node, bint compete, bint parallel
) noexcept nogil
