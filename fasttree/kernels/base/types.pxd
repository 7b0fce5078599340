# Types and constants that several kernels share.
#
# A *tag* names a training row: its number in the low bits and, where they fit, its class at the top and a
# small whole weight between.
# A *key* is a 32-bit integer that orders like a column's value; missing values get the top key.
# An *entry* is `key << 32 | tag`, so a scan over sorted entries looks nothing up.
# A *loss* is impurity times weight, summed over outputs: children's losses add up.

from libc.stdint cimport int64_t, uint32_t, uint64_t

ctypedef uint64_t Entry

cdef extern from "platform.h" nogil:
    int64_t fetch_add "ft_fetch_add"(int64_t* cell, int64_t amount)
    int64_t fetch_or "ft_fetch_or"(int64_t* cell, int64_t bits)
    int64_t atomic_load "ft_load"(const int64_t* cell)
    void prefetch "ft_prefetch"(const void* address)
    bint unlikely "ft_unlikely"(bint condition)
    int bit_length "ft_bit_length"(uint32_t x)
    int lowest_bit "ft_lowest_bit"(uint64_t x)
    double seconds "ft_seconds"()

cdef enum:  # criteria
    GINI = 0
    ENTROPY = 1
    SQUARED_ERROR = 2
    POISSON = 3
    ABSOLUTE_ERROR = 4

cdef enum:  # learners
    CART = 0
    ID3 = 1
    C45 = 2

cdef enum:  # bits of a node's route; with neither of the first two it compares with a threshold
    SUBSET = 1
    MULTIWAY = 2
    MISSING_LEFT = 4
    SAW_MISSING = 8
    BLEND = 16

cdef enum:  # what preparing a column found in it
    HAS_GAPS = 1
    HAS_INFINITY = 2
    HAS_FRACTIONS = 4


cdef inline Entry make_entry(uint32_t key, uint32_t tag) noexcept nogil:
    return (<uint64_t>key << 32) | tag


cdef inline uint32_t key_of(Entry entry) noexcept nogil:
    return <uint32_t>(entry >> 32)


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    # The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t draw(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline double draw_unit(uint64_t* state) noexcept nogil:
    return <double><int64_t>(draw(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t draw_below(uint64_t* state, Py_ssize_t n) noexcept nogil:
    return <Py_ssize_t>(draw_unit(state) * n)
