from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.node cimport Node, Scratch
from fasttree.kernels.split.search cimport Groups, Search
from fasttree.kernels.table.table cimport Column


cdef Entry* gather_entries(Scratch* scratch, const Node* node, const Column* column) noexcept nogil
cdef Entry* gather_sorted(Scratch* scratch, const Node* node, const Column* column) noexcept nogil
cdef Entry* gather_nonzero(
    const Search* search, Scratch* scratch, const Column* column, Py_ssize_t* n_found
) noexcept nogil
cdef Groups gather_groups(Scratch* scratch, const Node* node, const Column* column) noexcept nogil
