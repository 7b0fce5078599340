from fasttree.kernels.grow.growth cimport Growth, Record, Worker
from fasttree.kernels.split.criteria cimport Node


cdef void use_binary_splits(Growth* growth) noexcept nogil
cdef void summarise_record(Growth* growth, Worker* worker, Node* rows, Record* record) noexcept nogil
