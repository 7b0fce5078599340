from fasttree.kernels.criteria cimport Node
from fasttree.kernels.growth cimport Growth, Record, Worker


cdef void use_binary_splits(Growth* growth) noexcept nogil
cdef void summarise_record(Growth* growth, Worker* worker, Node* rows, Record* record) noexcept nogil
