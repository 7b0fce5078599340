from libc.stdint cimport uint8_t

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.grow.growth cimport Growth, Worker
from fasttree.kernels.split.criteria cimport Node, Summary
from fasttree.kernels.split.scan cimport Cut
from fasttree.kernels.table.table cimport Column


cdef bint order_targets(const Growth* growth, Worker* worker, Node* node) noexcept nogil
cdef void summarise_absolute(
    const Growth* growth, Worker* worker, Node* node, Summary* summary, double* sums, double* centre
) noexcept nogil
cdef void scan_absolute(
    const Growth* growth, Worker* worker, const Node* node, const Entry* entries, Py_ssize_t n_known,
    Cut* cut,
) noexcept nogil
cdef double loss_of_parts(const Node* node, const Column* column, const uint8_t* part_of_code) noexcept nogil
