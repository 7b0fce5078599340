"""Logarithms that are the same to the last bit on every CPU."""

import numpy as np

from fasttree.kernels.base.memory cimport address

cdef double terms[N_ENTROPY_TERMS]
terms[:] = [n * log2(max(n, 1)) for n in range(N_ENTROPY_TERMS)]


cdef const double* entropy_terms() noexcept nogil:
    """n log2 n, for each whole n."""
    return terms


def logarithms(values):
    """Natural logarithms of positive numbers."""
    result = np.array(values, dtype=np.float64, order="C")
    cdef double* out = <double*>address(result, "float64", 0)
    cdef Py_ssize_t i, n = result.size
    with nogil:
        for i in range(n):
            out[i] = LN2 * log2(out[i])
    return result
