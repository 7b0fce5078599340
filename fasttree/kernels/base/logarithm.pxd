from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    const double LN2 "0.6931471805599453"

cdef enum:
    N_ENTROPY_TERMS = 1 << 14  # most nodes are smaller, and the table still fits the second-level cache

cdef const double* entropy_terms() noexcept nogil


cdef inline double log2(double x) noexcept nogil:
    # Our own, since the C library's last bit varies with the CPU. x must be positive.
    cdef uint64_t bits = 0
    cdef double m = 0, shift = 0
    if x < 1e-300:
        x *= 18446744073709551616.0
        shift = 64
    memcpy(&bits, &x, 8)
    cdef int64_t exponent = <int64_t>(bits - 0x3FE6A09E667F3BCDULL) >> 52
    bits -= <uint64_t>exponent << 52
    memcpy(&m, &bits, 8)  # between sqrt(1/2) and sqrt(2), where the series of artanh is short
    cdef double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2
    cdef double tail = (
        (1.0 / 3 + z * (1.0 / 5)) + z2 * (1.0 / 7 + z * (1.0 / 9))
        + z4 * ((1.0 / 11 + z * (1.0 / 13)) + z2 * (1.0 / 15 + z * (1.0 / 17)) + z4 * (1.0 / 19))
    )
    return (exponent - shift) + 2.8853900817779268 * (s + s * z * tail)
