from fasttree.kernels.grow.growth cimport Growth, Record
from fasttree.kernels.split.node cimport Node
from fasttree.kernels.split.search cimport Split


cdef void verify_sides(Growth* growth, const Split* split, const Node* children) noexcept nogil
cdef void verify_gain(Growth* growth, const Record* record) noexcept nogil
