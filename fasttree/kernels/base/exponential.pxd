from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef enum:
    LARGEST_EXPONENT = 700  # so that e to its power, and the reciprocal, are far from overflow


cdef inline double exp(double x) noexcept nogil:
    # Our own, since the C library's last bit varies with the CPU. x is clipped to LARGEST_EXPONENT either way.
    cdef uint64_t bits = 0
    cdef double scale = 0, rounder = 6755399441055744.0  # adding it leaves a whole number in the low bits
    x = min(max(x, -<double>LARGEST_EXPONENT), <double>LARGEST_EXPONENT)
    cdef double shifted = x * 1.4426950408889634 + rounder, n = shifted - rounder
    cdef double r = (x - n * 0.6931471803691238) - n * 1.9082149292705877e-10  # x less n ln 2, in two parts
    cdef double r2 = r * r, r4 = r2 * r2
    cdef double tail = (
        (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
        + r4 * (
            (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
            + r4 * ((1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800.0)))
        )
    )
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(&scale, &bits, 8)
    return (1 + (r + r2 * tail)) * scale
