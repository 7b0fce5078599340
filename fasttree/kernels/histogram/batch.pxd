from fasttree.kernels.split.node cimport Node

cdef enum:
    BATCH = 64  # columns counted in one pass over the rows

cdef struct Batch:
    int n
    int storage
    Py_ssize_t stride
    const char* codes[BATCH]
    double* bins[BATCH]
    Py_ssize_t sizes[BATCH]

cdef void count_batch(const Node* node, const Batch* batch) noexcept nogil


cdef inline bint fits_31_bits(const Node* node) noexcept nogil:
    """Whether the node's weights are whole, and so small that 31 bits are sure to hold their sum."""
    return node.weights.mask == 0 or (node.weights.shift > 0 and node.n < 1 << 23)
