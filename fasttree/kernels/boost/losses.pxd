cdef enum:
    MOST_BLOCK_ROWS = 256  # so many stay in the first-level cache

cdef struct Block:  # some rows. Each array has `n` numbers for each raw score in turn.
    Py_ssize_t n
    Py_ssize_t n_scores
    const double* raw
    const double* y   # for classes, only `n` numbers: the position of each row's class
    double per_unit   # a power of two near 1 / the largest y, by which errors are multiplied before they are squared
    # `derive` writes these,
    double* neg_gradient
    double* hessian
    # and `evaluate` these. A row's loss is its `loss` plus the logarithm of its `factor`, which starts as 1.
    double* loss
    double* factor

cdef class Loss:
    cdef void derive(self, const Block* block) noexcept nogil
    cdef void evaluate(self, const Block* block) noexcept nogil
