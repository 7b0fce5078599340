cdef struct Gradient:  # of one row and raw score, times the row's weight
    float neg_gradient
    float hessian
