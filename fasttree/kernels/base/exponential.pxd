cdef extern from "vector.h" nogil:
    enum: LARGEST_EXPONENT "FT_LARGEST_EXPONENT"
    double exp "ft_exp"(double x)
    int exponentials "ft_exponentials"(double* values, Py_ssize_t n)  # in place
