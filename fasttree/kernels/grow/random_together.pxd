from fasttree.kernels.split.node cimport Node
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Search


cdef Py_ssize_t stride_of_floats(const Problem* problem) noexcept nogil
cdef bint can_draw_together(const Node* node) noexcept nogil
cdef void draw_together(Search* search) noexcept nogil
