from libc.stdint cimport uint8_t

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.grow.growth cimport Worker
from fasttree.kernels.split.bounds cimport Fine
from fasttree.kernels.split.node cimport Node, Scratch
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Groups, Search
from fasttree.kernels.table.table cimport Column


cdef Entry* gather_entries(Scratch* scratch, const Node* node, const Column* column) noexcept nogil
cdef void read_unsorted(const Problem* problem, const Node* node, Py_ssize_t column, Entry* out) noexcept nogil
cdef Entry* sort_read(
    const Problem* problem, const Node* node, Py_ssize_t column, Entry* read, Entry* spare
) noexcept nogil
cdef Entry* gather_sorted(const Search* search, Scratch* scratch, Py_ssize_t column) noexcept nogil
cdef Fine gather_fine(
    const Problem* problem, Worker* worker, const Node* node, Py_ssize_t column, const uint8_t* live, Py_ssize_t most
) noexcept nogil
cdef Entry* gather_nonzero(
    const Search* search, Scratch* scratch, const Column* column, Py_ssize_t* n_found
) noexcept nogil
cdef Groups gather_groups(Scratch* scratch, const Node* node, const Column* column) noexcept nogil
