from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fasttree.kernels.base.types cimport Entry


cdef Entry* sort_entries(Entry* entries, Entry* spare, Py_ssize_t n) noexcept nogil
cdef Entry* sort_values(
    Entry* values, Entry* spare, uint32_t* low_halves, const uint32_t* packed_rows, Py_ssize_t n
) noexcept nogil


cdef inline uint32_t missing_key() noexcept nogil:
    return 0xFFFFFFFFU


cdef inline uint32_t float_key(float value) noexcept nogil:
    cdef uint32_t bits = 0
    memcpy(&bits, &value, 4)
    return bits ^ (<uint32_t>(<int32_t>bits >> 31) | 0x80000000U) | -<uint32_t>(value != value)
