"""Stable radix sorts of entries. Each works between two buffers and returns the one it ended in."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree.kernels.common cimport bit_length, key_of, make_entry

cdef extern from "vector.h" nogil:
    int place_entries "ft_place_entries"(const Entry* entries, int n, uint32_t lowest, Entry* out)

cdef enum:
    WIDEST_DIGIT = 11
    FEW = 64


cdef inline void insertion_sort(Entry* entries, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Entry entry
    for i in range(1, n):
        entry = entries[i]
        j = i
        while j > 0 and key_of(entries[j - 1]) > key_of(entry):
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry


cdef Entry* sort_entries(Entry* entries, Entry* spare, Py_ssize_t n) noexcept nogil:
    cdef uint32_t places[1 << WIDEST_DIGIT]
    cdef uint32_t key, digit, mask, count, total, lowest = 0xFFFFFFFFU, highest = 0
    cdef Py_ssize_t i
    cdef int bits, passes, width, shift = 0
    for i in range(n):
        key = key_of(entries[i])
        lowest = min(lowest, key)
        highest = max(highest, key)
    if lowest >= highest:
        return entries
    bits = bit_length(highest - lowest)
    if n <= FEW and bits <= 25:
        place_entries(entries, <int>n, lowest, spare)
        return spare
    if n <= 24:
        insertion_sort(entries, n)
        return entries

    # A digit with many more values than there are entries would cost more than another pass.
    width = min(<int>WIDEST_DIGIT, bit_length(<uint32_t>n) + 1)
    passes = (bits + width - 1) // width
    width = (bits + passes - 1) // passes
    mask = (1 << width) - 1
    while shift < bits:
        memset(places, 0, sizeof(uint32_t) << width)
        for i in range(n):
            places[((key_of(entries[i]) - lowest) >> shift) & mask] += 1
        total = 0
        for digit in range(mask + 1):
            count = places[digit]
            places[digit] = total
            total += count
        for i in range(n):
            digit = ((key_of(entries[i]) - lowest) >> shift) & mask
            spare[places[digit]] = entries[i]
            places[digit] += 1
        entries, spare = spare, entries
        shift += width
    return entries


cdef inline double as_double(Entry bits) noexcept nogil:
    cdef double value = 0
    memcpy(&value, &bits, 8)
    return value + 0.0  # makes -0.0 and 0.0 one value


cdef inline uint32_t float_key(float value) noexcept nogil:
    cdef uint32_t bits = 0
    memcpy(&bits, &value, 4)
    return missing_key() if value != value else bits ^ (<uint32_t>(<int32_t>bits >> 31) | 0x80000000U)


cdef inline uint64_t double_key(double value) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &value, 8)
    if value != value:
        return 0xFFFFFFFFFFFFFFFFULL
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | 0x8000000000000000ULL)


cdef bint fit_floats(const Entry* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, start = 0
    cdef double value
    cdef int misfits = 0
    while start < n and misfits == 0:
        for i in range(start, min(start + 256, n)):
            value = as_double(values[i])
            misfits += (<double><float>value != value) & (value == value)
        start += 256
    return misfits == 0


cdef Entry* sort_values(
    Entry* values, Entry* spare, uint32_t* low_halves, const uint32_t* tags, uint32_t row_mask,
    Py_ssize_t n,
) noexcept nogil:
    """Turn `n` doubles, stored in `values`, into sorted entries; NaN gets `missing_key()`.

    Value i gets the tag `tags[i]`, whose row must be i; without `tags`, the tag i.
    """
    cdef Py_ssize_t i, start, end
    cdef uint64_t key
    cdef uint32_t previous, rank = 0
    cdef Entry* entries
    cdef Entry* run
    if fit_floats(values, n):
        for i in range(n):
            values[i] = make_entry(
                float_key(<float>as_double(values[i])), <uint32_t>i if tags == NULL else tags[i]
            )
        return sort_entries(values, spare, n)

    # Sort by the upper half of the 64-bit keys, then each run of equals by the lower half.
    for i in range(n):
        key = double_key(as_double(values[i]))
        low_halves[i] = <uint32_t>key
        values[i] = make_entry(key_of(key), <uint32_t>i if tags == NULL else tags[i])
    entries = sort_entries(values, spare, n)
    spare = values if entries == spare else spare
    start = 0
    while start < n and key_of(entries[start]) != missing_key():
        end = start + 1
        while end < n and key_of(entries[end]) == key_of(entries[start]):
            end += 1
        run = entries + start
        if end - start > 1:
            for i in range(end - start):
                run[i] = make_entry(low_halves[<uint32_t>run[i] & row_mask], <uint32_t>run[i])
            if end - start <= 8:
                insertion_sort(run, end - start)
            else:
                run = sort_entries(run, spare, end - start)
        previous = key_of(run[0])
        for i in range(end - start):
            rank += key_of(run[i]) != previous
            previous = key_of(run[i])
            entries[start + i] = make_entry(rank, <uint32_t>run[i])
        rank += 1
        start = end
    return entries
