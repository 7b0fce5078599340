from libc.stdint cimport uint32_t

from fasttree.kernels.base.types cimport Entry


cdef Entry* sort_entries(Entry* entries, Entry* spare, Py_ssize_t n) noexcept nogil
cdef Entry* sort_values(
    Entry* values, Entry* spare, uint32_t* low_halves, const uint32_t* tags, Py_ssize_t n
) noexcept nogil


cdef inline uint32_t missing_key() noexcept nogil:
    return 0xFFFFFFFFU
