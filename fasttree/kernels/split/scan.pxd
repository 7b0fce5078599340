from libc.math cimport INFINITY

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.node cimport Cut, Node, Scratch


cdef bint accept(const Node* node, Cut* cut, double loss, double left_weight, double left_rows) noexcept nogil
cdef bint keeps_order(const Node* node, int direction, double left, double right) noexcept nogil
cdef bint consider(const Node* node, Cut* cut, const double* left, double left_weight, double left_rows) noexcept nogil
cdef void scan_entries(
    const Node* node, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n, Cut* cut, Scratch* scratch
) noexcept nogil
cdef void scan_bins(
    const Node* node, const double* bins, Py_ssize_t n_known, const double* missing, Cut* cut, Scratch* scratch
) noexcept nogil


cdef inline void start_cut(Cut* cut, double ceiling) noexcept nogil:
    cut.ceiling = ceiling
    cut.step = 0
    cut.first_only = cut.close = cut.missing_left = False
    cut.direction = 0
    cut.first, cut.apart = 1, NULL
    cut.last = 0x7FFFFFFF
    cut.loss = INFINITY
