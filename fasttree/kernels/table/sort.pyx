"""Stable radix sorts of entries. Each works between two buffers and returns the one it ended in."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from fasttree.kernels.base.types cimport bit_length, key_of, make_entry, unlikely

cdef extern from "vector.h" nogil:
    int place_entries "ft_place_entries"(const Entry* entries, int n, uint32_t lowest, int shift, Entry* out)
    int key_range "ft_key_range"(const Entry* entries, Py_ssize_t n, uint32_t* lowest, uint32_t* highest)

cdef enum:
    WIDEST_DIGIT = 11
    FEW = 64
    PLACED_BITS = 25  # the most that `place_entries` sorts by
    SELDOM_ALIKE = 8192  # up to this many entries, few share their two highest digits
    IN_CACHE = 80000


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


cdef inline void to_places(uint32_t* counts, uint32_t n_digits) noexcept nogil:
    cdef uint32_t digit, count, total = 0
    for digit in range(n_digits):
        count = counts[digit]
        counts[digit] = total
        total += count


cdef inline void scatter(
    const Entry* entries, Py_ssize_t n, uint32_t lowest, int shift, uint32_t mask, uint32_t* places, Entry* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t digit, place
    cdef Entry entry
    for i in range(n):
        entry = entries[i]
        digit = ((key_of(entry) - lowest) >> shift) & mask
        place = places[digit]
        places[digit] = place + 1
        out[place] = entry


cdef inline int digit_width(Py_ssize_t n) noexcept nogil:
    """A digit with many more values than there are entries would cost more than another pass."""
    return min(<int>WIDEST_DIGIT, bit_length(<uint32_t>n) + 1)


cdef Entry* sort_by_low_digits(
    Entry* entries, Entry* spare, Py_ssize_t n, uint32_t lowest, int shift, int bits
) noexcept nogil:
    """Sort by the bits of the keys from `shift` up to `bits`, lowest digit first."""
    cdef uint32_t places[2][1 << WIDEST_DIGIT]
    cdef int passes = (bits - shift - 1) // digit_width(n) + 1, width = (bits - shift - 1) // passes + 1
    cdef Py_ssize_t i
    cdef uint32_t digits, mask = (1 << width) - 1
    while shift < bits:  # two digits are counted at once
        memset(places[0], 0, sizeof(uint32_t) << width)
        if shift + width < bits:
            memset(places[1], 0, sizeof(uint32_t) << width)
            for i in range(n):
                digits = (key_of(entries[i]) - lowest) >> shift
                places[0][digits & mask] += 1
                places[1][(digits >> width) & mask] += 1
        else:
            for i in range(n):
                places[0][(key_of(entries[i]) - lowest) >> shift] += 1
        for i in range(2):
            if shift < bits:
                to_places(places[i], mask + 1)
                scatter(entries, n, lowest, shift, mask, places[i], spare)
                entries, spare = spare, entries
                shift += width
    return entries


cdef Entry* sort_by_top_digit(Entry* entries, Entry* spare, Py_ssize_t n, uint32_t lowest, int bits) noexcept nogil:
    """Cut a long run into pieces that fit the cache. Each call takes 8 bits or more, so at most 3 nest."""
    cdef uint32_t places[1 << WIDEST_DIGIT]
    cdef int width = max(8, bits - (bits - 1) // WIDEST_DIGIT * WIDEST_DIGIT), shift = bits - width
    cdef Py_ssize_t i, start = 0
    memset(places, 0, sizeof(places))
    for i in range(n):
        places[(key_of(entries[i]) - lowest) >> shift] += 1
    to_places(places, 1 << width)
    scatter(entries, n, lowest, shift, 0xFFFFFFFFU, places, spare)
    for i in range(1 << width):
        n = places[i] - start
        # The start of `entries` is free by now, and stays in cache from one piece to the next.
        if sort_entries(spare + start, entries, n) == entries:
            memcpy(spare + start, entries, n * sizeof(Entry))
        start += n
    return spare


cdef void sort_runs(Entry* entries, Entry* spare, Py_ssize_t n, uint32_t lowest, int shift) noexcept nogil:
    """Finish entries that are sorted but for their lowest `shift` bits."""
    cdef Py_ssize_t start, end = 1
    cdef uint32_t top
    while end < n:
        if unlikely(key_of(entries[end]) < key_of(entries[end - 1])):
            start = end - 1
            top = (key_of(entries[end]) - lowest) >> shift
            while start > 0 and (key_of(entries[start - 1]) - lowest) >> shift == top:
                start -= 1
            while end < n and (key_of(entries[end]) - lowest) >> shift == top:
                end += 1
            if end - start <= 8:
                insertion_sort(entries + start, end - start)
            elif sort_entries(entries + start, spare, end - start) == spare:
                memcpy(entries + start, spare, (end - start) * sizeof(Entry))
        end += 1


cdef Entry* sort_entries(Entry* entries, Entry* spare, Py_ssize_t n) noexcept nogil:
    cdef uint32_t lowest = 0, highest = 0
    key_range(entries, n, &lowest, &highest)
    if lowest >= highest:
        return entries
    cdef int shift, bits = bit_length(highest - lowest)
    cdef Entry* in_order = spare
    if n > IN_CACHE and bits > WIDEST_DIGIT:
        return sort_by_top_digit(entries, spare, n, lowest, bits)
    if n <= FEW:
        shift = max(bits - PLACED_BITS, 0)
        place_entries(entries, <int>n, lowest, shift, spare)
    else:
        shift = max(bits - 2 * digit_width(n), 0) if n <= SELDOM_ALIKE else 0
        in_order = sort_by_low_digits(entries, spare, n, lowest, shift, bits)
    if shift > 0:
        sort_runs(in_order, entries if in_order == spare else spare, n, lowest, shift)
    return in_order


cdef inline double as_double(Entry bits) noexcept nogil:
    cdef double value = 0
    memcpy(&value, &bits, 8)
    return value + 0.0  # makes -0.0 and 0.0 one value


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


cdef Entry* sort_floats(Entry* values, Entry* spare, const uint32_t* packed_rows, Py_ssize_t n) noexcept nogil:
    """`sort_values`, for doubles that are all floats."""
    cdef Py_ssize_t i
    if packed_rows == NULL:
        for i in range(n):
            values[i] = make_entry(float_key(<float>as_double(values[i])), <uint32_t>i)
    else:
        for i in range(n):
            values[i] = make_entry(float_key(<float>as_double(values[i])), packed_rows[i])
    return sort_entries(values, spare, n)


cdef Entry* sort_values(
    Entry* values, Entry* spare, uint32_t* low_halves, const uint32_t* packed_rows, Py_ssize_t n
) noexcept nogil:
    """Turn `n` doubles, stored in `values`, into sorted entries; NaN gets `missing_key()`.

    Value i gets the packed row `packed_rows[i]`; without `packed_rows`, the packed row i.
    """
    cdef Py_ssize_t i, start, end
    cdef uint64_t key
    cdef uint32_t previous, rank = 0
    cdef Entry* entries
    cdef Entry* run
    if fit_floats(values, n):
        return sort_floats(values, spare, packed_rows, n)

    # Sort by the upper half of the 64-bit keys, then each run of equals by the lower half.
    for i in range(n):
        key = double_key(as_double(values[i]))
        low_halves[i] = <uint32_t>key
        values[i] = make_entry(key_of(key), <uint32_t>i)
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
                run[i] = make_entry(low_halves[<uint32_t>run[i]], <uint32_t>run[i])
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
    if packed_rows != NULL:
        for i in range(n):
            entries[i] = make_entry(key_of(entries[i]), packed_rows[<uint32_t>entries[i]])
    return entries
