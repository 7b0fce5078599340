"""Which rows are in which node of a growing tree.

The rows are cut into a few *segments* of neighbours. Each is partitioned by itself, so a node has a range in each, and
threads that take different segments share nothing. Rows that the tree does not grow on, because they are held out or
were not drawn, have segments of their own, which are partitioned but never counted.
"""

from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from fasttree.kernels.base.random cimport scramble
from fasttree.kernels.boost.binned cimport Code
from fasttree.kernels.boost.units cimport rounded

cdef extern from "vector.h" nogil:
    Py_ssize_t partition_packed "ft_partition_packed"(
        const uint32_t* rows, Py_ssize_t n, const uint8_t* goes_left, uint32_t* left, uint32_t* right
    )

cdef enum:
    BLOCK = 512
    CACHED_ROWS = 1 << 15  # a segment's raw scores and gradients should stay in the second-level cache
    FEWEST_ROWS = 1 << 13  # fewer are partitioned before another thread could take them
    MOST_SEGMENTS = 64     # of each kind, since every node has a range in each


cdef inline Py_ssize_t n_segments_for(Py_ssize_t n_rows, int n_threads) noexcept nogil:
    cdef Py_ssize_t n_shared = max(min(<Py_ssize_t>n_threads, n_rows // FEWEST_ROWS), 1)
    cdef Py_ssize_t n_rounds = n_rows // (n_shared * CACHED_ROWS) + 1
    return min(n_shared * n_rounds, <Py_ssize_t>MOST_SEGMENTS) if n_rows > 0 else 0


cdef void plan_segments(Segments* segments, int n_threads) noexcept nogil:
    """Set the number of segments, given the rows."""
    cdef Py_ssize_t n_held_out = n_segments_for(segments.n_held_out, n_threads)
    segments.n_counted = max(n_segments_for(segments.n_training, n_threads), 1)
    segments.n_segments = segments.n_counted * (2 if segments.draws else 1) + n_held_out
    segments.longest = max(segments.n_training // segments.n_counted, segments.n_held_out // max(n_held_out, 1)) + 1


cdef inline Range part_of(Py_ssize_t n_rows, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
    cdef int64_t start = <int64_t>n_rows * part // n_parts
    return Range(<uint32_t>start, <uint32_t>(<int64_t>n_rows * (part + 1) // n_parts - start))


cdef Py_ssize_t draw_rows(
    uint32_t* rows, Py_ssize_t n, double share, uint64_t seed, uint32_t* spare
) noexcept nogil:
    """Move to the front the rows that are drawn, each by its own number alone. Returns how many they are."""
    cdef uint8_t drawn[BLOCK]
    cdef uint64_t limit = <uint64_t>(share * 9007199254740992.0)
    cdef Py_ssize_t i, size, start = 0, n_drawn = 0
    while start < n:
        size = min(n - start, <Py_ssize_t>BLOCK)
        for i in range(size):
            drawn[i] = scramble(seed + rows[start + i]) >> 11 < limit
        n_drawn += partition_packed(rows + start, size, drawn, rows + n_drawn, spare + start - n_drawn)
        start += size
    memcpy(rows + n_drawn, spare, 4 * (n - n_drawn))
    return n_drawn


cdef void fill_root(
    Segments* segments, Py_ssize_t segment, double share, uint64_t seed, uint32_t* spare
) noexcept nogil:
    """Put a segment's rows in node 0. A counted segment fills its twin too, with the rows that are not drawn."""
    cdef Range* root = ranges_of(segments, 0)
    cdef Py_ssize_t i, first_held_out = segments.n_counted * (2 if segments.draws else 1)
    cdef uint32_t* rows
    cdef Range own
    if segment >= first_held_out:
        own = part_of(segments.n_held_out, segment - first_held_out, segments.n_segments - first_held_out)
        root[segment] = Range(<uint32_t>segments.n_training + own.start, own.n)
        memcpy(segments.rows + root[segment].start, segments.held_out + own.start, 4 * <size_t>own.n)
    if segment >= segments.n_counted:
        return
    root[segment] = own = part_of(segments.n_training, segment, segments.n_counted)
    rows = segments.rows + own.start
    if segments.training != NULL:
        memcpy(rows, segments.training + own.start, 4 * <size_t>own.n)
    else:
        for i in range(<Py_ssize_t>own.n):
            rows[i] = own.start + <uint32_t>i
    if segments.draws:
        root[segment].n = <uint32_t>draw_rows(rows, own.n, share, seed + segments.first_row, spare)
        root[segments.n_counted + segment] = Range(own.start + root[segment].n, own.n - root[segment].n)


cdef inline Py_ssize_t partition(
    const Code* codes, Py_ssize_t stride, const uint8_t* goes_left, uint32_t* rows, Py_ssize_t n, uint32_t* spare
) noexcept nogil:
    """Move the left rows to the front, keeping the order on both sides, and return their number."""
    cdef uint8_t sides[BLOCK]
    cdef Py_ssize_t i, size, start = 0, n_left = 0
    while start < n:  # in two steps, so that no load waits for a store whose address is not yet known
        size = min(n - start, <Py_ssize_t>BLOCK)
        for i in range(size):
            sides[i] = goes_left[codes[rows[start + i] * stride]]
        n_left += partition_packed(rows + start, size, sides, rows + n_left, spare + start - n_left)
        start += size
    memcpy(rows + n_left, spare, 4 * (n - n_left))
    return n_left


cdef void divide_segment(
    Segments* segments, Py_ssize_t segment, int32_t parent, int32_t left, const Lane* lane, const uint8_t* goes_left,
    uint32_t* spare,
) noexcept nogil:
    """Share a parent's rows between node `left` and the next. `goes_left` has a 0 or 1 for each code of the lane."""
    cdef Range own = ranges_of(segments, parent)[segment]
    cdef uint32_t* rows = segments.rows + own.start
    cdef const uint8_t* copy = lane.copy
    cdef Py_ssize_t n_left
    if copy != NULL:
        n_left = partition(copy, 1, goes_left, rows, own.n, spare)
    elif lane.code_size == 1:
        n_left = partition(<const uint8_t*>lane.codes, lane.stride, goes_left, rows, own.n, spare)
    elif lane.code_size == 2:
        n_left = partition(<const uint16_t*>lane.codes, 1, goes_left, rows, own.n, spare)
    else:
        n_left = partition(<const uint32_t*>lane.codes, 1, goes_left, rows, own.n, spare)
    ranges_of(segments, left)[segment] = Range(own.start, <uint32_t>n_left)
    ranges_of(segments, left + 1)[segment] = Range(own.start + <uint32_t>n_left, own.n - <uint32_t>n_left)


cdef void sum_rows(
    Gradients gradients, const Units* units, const uint32_t* rows, Py_ssize_t n, Sums* sums
) noexcept nogil:
    """Add the rows' gradients to the sums of each output. These count no rows."""
    cdef double gradient_factor = units.gradient_factor, hessian_factor = units.hessian_factor
    cdef const Gradient* own
    cdef int64_t neg_gradient = 0, hessian = 0
    cdef Py_ssize_t i, k
    if gradients.n_outputs == 1:
        for i in range(n):
            neg_gradient += rounded(gradients.values[rows[i]].neg_gradient * gradient_factor)
            hessian += rounded(gradients.values[rows[i]].hessian * hessian_factor)
        sums.neg_gradient += neg_gradient
        sums.packed += hessian
        return
    for i in range(n):
        own = gradients.values + rows[i] * gradients.n_outputs
        for k in range(gradients.n_outputs):
            sums[k].neg_gradient += rounded(own[k].neg_gradient * gradient_factor)
            sums[k].packed += rounded(own[k].hessian * hessian_factor)
