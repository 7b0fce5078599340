# Our own generator, so that a seed means the same everywhere.

from libc.stdint cimport int64_t, uint64_t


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


cdef inline uint64_t child_seed(uint64_t seed, int side) noexcept nogil:
    """A node's draws follow from its place in the tree alone. The root is child 0 of the tree's seed."""
    return scramble(seed + 1 + side)
