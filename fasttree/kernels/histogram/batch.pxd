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
