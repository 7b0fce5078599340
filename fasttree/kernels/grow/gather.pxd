from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.grow.growth cimport Growth, Worker
from fasttree.kernels.split.criteria cimport Node
from fasttree.kernels.table.table cimport Column


cdef Entry* gather_entries(
    const Growth* growth, Worker* worker, const Node* node, const Column* column
) noexcept nogil
cdef Entry* gather_nonzero(
    const Growth* growth, Worker* worker, const Worker* owner, const Node* node, const Column* column,
    Py_ssize_t* n_found,
) noexcept nogil
cdef Py_ssize_t count_known(const Column* column, const Entry* entries, Py_ssize_t n) noexcept nogil
cdef Py_ssize_t gather_groups(
    const Growth* growth, Worker* worker, const Node* node, const Column* column, const double* bins
) noexcept nogil
