# Types and constants that several kernels share.
#
# A *packed row* is the 32-bit index of a training row. Where they fit, the row's class is packed into its top bits
# and a small whole weight below that, which spares a look-up. `Target.row_mask` gives the index alone.
# A *key* is a 32-bit integer that orders like a column's value; missing values get the top key.
# An *entry* is `key << 32 | packed_row`, so a scan over sorted entries looks nothing up.
# A *gap* is a missing value.
# A *loss* is impurity times weight, summed over outputs: children's losses add up.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

ctypedef uint64_t Entry

cdef extern from "platform.h" nogil:
    enum: CHECKED  # 1 in the build of ci/sanitize
    int64_t fetch_add "ft_fetch_add"(int64_t* cell, int64_t amount)
    int64_t fetch_or "ft_fetch_or"(int64_t* cell, int64_t bits)
    int64_t exchange "ft_exchange"(int64_t* cell, int64_t value)
    int64_t atomic_load "ft_load"(const int64_t* cell)
    void prefetch "ft_prefetch"(const void* address)
    bint unlikely "ft_unlikely"(bint condition)
    int bit_length "ft_bit_length"(uint32_t x)
    int lowest_bit "ft_lowest_bit"(uint64_t x)
    void* allocate_large "ft_allocate_large"(size_t size)
    bint can_allocate "ft_can_allocate"(size_t size)
    void add_doubles "ft_add_doubles"(double* cell, double first, double second)
    void add_integers "ft_add_integers"(int64_t* cell, int64_t first, int64_t second)
    void yield_core "ft_yield"()
    double seconds "ft_seconds"()

cdef enum:  # why a kernel stopped
    INTERRUPTED = 1
    OUT_OF_MEMORY = 2
    REFUSED = 4  # the kernel that set it raises its own error
    WRONG_SPLIT = 8  # only the checked build looks for one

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


cdef inline Entry make_entry(uint32_t key, uint32_t packed_row) noexcept nogil:
    return (<uint64_t>key << 32) | packed_row


cdef inline uint32_t key_of(Entry entry) noexcept nogil:
    return <uint32_t>(entry >> 32)


cdef inline bint bit_at(const uint32_t* bits, uint32_t i) noexcept nogil:
    return (bits[i >> 5] >> (i & 31)) & 1


cdef inline void put_bit(uint32_t* bits, uint32_t i, uint32_t value) noexcept nogil:
    bits[i >> 5] = (bits[i >> 5] & ~(1U << (i & 31))) | (value << (i & 31))


cdef inline size_t mask_size(Py_ssize_t n_bits) noexcept nogil:
    return 4 * (n_bits // 32 + 1)


cdef inline bint fills_mask(Py_ssize_t n_set, Py_ssize_t n_bits) noexcept nogil:
    """Whether writing a whole mask is quicker than visiting the words of this many bits."""
    return 8 * n_set > n_bits // 32


cdef inline double c45_epsilon() noexcept nogil:
    return 1e-6


cdef inline bint are_apart(double low, double high) noexcept nogil:
    """Whether C4.5 may cut between two values."""
    return low + 1e-5 < high


cdef inline bint is_listed(const int32_t* subset, double level) noexcept nogil:
    cdef int32_t step, left = subset[0]
    subset += 1
    while left > 1:
        step = left >> 1
        subset += step & -<int32_t>(subset[step] <= level)
        left -= step
    return left > 0 and subset[0] == level
