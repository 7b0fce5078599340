from libc.stdint cimport int64_t

from fasttree.kernels.split.node cimport Gradient, Node

cdef enum:
    BATCH = 64  # columns counted in one pass over the rows
    GRADIENT_ROWS = 1 << 16  # the most in one pass: their count and their hessians share 63 bits
    COUNT_BITS = 17

cdef struct Batch:
    int n
    int storage
    Py_ssize_t stride
    const char* codes[BATCH]
    double* bins[BATCH]
    Py_ssize_t sizes[BATCH]

cdef void count_batch(const Node* node, const Batch* batch) noexcept nogil
cdef void unpack_gradients(const int64_t* pairs, double* bins, Py_ssize_t n) noexcept nogil


cdef inline int64_t counted_hessian(Gradient gradient) noexcept nogil:
    return (<int64_t>gradient.hessian << COUNT_BITS) + 1
