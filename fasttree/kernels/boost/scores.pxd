cdef struct Gradient:  # of one row and raw score, times the row's weight
    float descent      # the negative of the gradient
    float hessian
