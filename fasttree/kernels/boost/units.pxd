# Gradients are summed as integers, so that no sum depends on the order of its terms, and subtraction is exact.

from libc.math cimport frexp, ldexp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from fasttree.kernels.base.types cimport bit_length

cdef struct Sizes:  # of the gradients that one tree grows on
    double largest_gradient
    double largest_hessian
    double all_gradients  # the sum of their sizes
    double all_hessians
    int64_t n_rows

cdef struct Sums:  # of some rows
    int64_t neg_gradient
    int64_t packed  # the hessian, above `count_bits` bits that count the rows

cdef struct Units:
    double gradient_factor  # turns a float into the integer that is summed
    double hessian_factor
    int count_bits
    bint narrow            # the integers are so small that count.pyx may keep a bin in 8 bytes

cdef enum:
    SUM_BITS = 50            # no sum is larger, so that each is a double
    NARROW_MEAN_BITS = 12    # of the mean size of a gradient or a hessian
    NARROW_SPREAD = 1024     # the most that the largest may be, in means. Beyond, the mean says little of most rows.
    FEWEST_NARROW_ROWS = 1 << 15  # with fewer, counting is not what takes the time


cdef inline int64_t rounded(double x) noexcept nogil:
    """The nearest integer to an x of under 2 ** 51. Adding the constant leaves that in the low bits."""
    cdef int64_t bits = 0
    x += 6755399441055744.0
    memcpy(&bits, &x, 8)
    return bits - 0x4338000000000000LL


cdef inline double factor_for(double size, int bits) noexcept nogil:
    """A power of two that brings `size` to just under 2 ** bits.

    The margin keeps a size that is itself a power of two, give or take its rounding, away from a step.
    """
    cdef int exponent = 0
    frexp(size * 1.01, &exponent)
    return ldexp(1, bits - exponent)


cdef inline Units units_for(const Sizes* sizes, Py_ssize_t n_outputs) noexcept nogil:
    """The units in which splits are chosen."""
    cdef Units units
    units.count_bits = bit_length(<uint32_t>sizes.n_rows)
    units.gradient_factor = factor_for(sizes.all_gradients, SUM_BITS)
    units.hessian_factor = factor_for(sizes.all_hessians, min(<int>SUM_BITS, 62 - units.count_bits))
    units.narrow = (
        n_outputs == 1 and sizes.n_rows >= FEWEST_NARROW_ROWS
        and sizes.largest_gradient * sizes.n_rows <= NARROW_SPREAD * sizes.all_gradients
        and sizes.largest_hessian * sizes.n_rows <= NARROW_SPREAD * sizes.all_hessians
    )
    if units.narrow:
        units.gradient_factor = factor_for(sizes.all_gradients / sizes.n_rows, NARROW_MEAN_BITS)
        units.hessian_factor = min(
            factor_for(sizes.all_hessians / sizes.n_rows, NARROW_MEAN_BITS), units.hessian_factor
        )
    return units


cdef inline Units exact_units_for(const Sizes* sizes) noexcept nogil:
    """The units in which the values of leaves are found. Their sums count no rows."""
    return Units(factor_for(sizes.all_gradients, SUM_BITS), factor_for(sizes.all_hessians, SUM_BITS), 0, False)
