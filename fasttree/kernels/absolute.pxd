from libc.stdint cimport uint8_t

from fasttree.kernels.common cimport Entry
from fasttree.kernels.criteria cimport Node, Summary
from fasttree.kernels.growth cimport Growth, Worker
from fasttree.kernels.scan cimport Cut
from fasttree.kernels.table cimport Column


cdef bint order_targets(const Growth* growth, Worker* worker, Node* node) noexcept nogil
cdef void summarise_absolute(
    const Growth* growth, Worker* worker, Node* node, Summary* summary, double* sums, double* centre
) noexcept nogil
cdef void scan_absolute(
    const Growth* growth, Worker* worker, const Node* node, const Entry* entries, Py_ssize_t n_known,
    Cut* cut,
) noexcept nogil
cdef double loss_of_parts(const Node* node, const Column* column, const uint8_t* part_of_code) noexcept nogil
