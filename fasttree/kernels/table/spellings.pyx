"""The distinct cells of a column of text that has few. Arrow's general hashing takes as long as parsing the file."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from fasttree.kernels.base.memory cimport address

cdef enum:
    MOST = 2048
    SLOT_BITS = 13
    START = 16  # bytes compared as two words, with no branch on the length

cdef struct Spelling:
    uint64_t start[2]
    const uint8_t* text
    int64_t size  # the length plus 2; 1 for null; 0 in a free slot

cdef struct Chunk:
    const int32_t* ends
    const uint8_t* text
    const uint8_t* nulls
    Py_ssize_t n_rows
    Py_ssize_t n_bytes

cdef struct Seen:
    Spelling slots[1 << SLOT_BITS]
    int32_t in_order[MOST]
    int32_t count

cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL
cdef const char* ONES_THEN_ZEROS = (
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
)


cdef inline uint64_t word_at(const void* place) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, place, 8)
    return word


cdef inline bint note(Seen* seen, const uint8_t* text, int64_t size, Py_ssize_t room) noexcept nogil:
    """`room` bytes can be read at `text`. False if there is no place for one more spelling."""
    cdef uint8_t padded[START]
    cdef Py_ssize_t at, length = max(size - 2, 0), kept = min(length, <Py_ssize_t>START)
    cdef const uint8_t* start = text
    cdef Spelling* slot
    if room < START:
        for at in range(START):
            padded[at] = text[at] if at < kept else 0
        start = padded
    cdef uint64_t first = word_at(start) & word_at(ONES_THEN_ZEROS + START - kept)
    cdef uint64_t second = word_at(start + 8) & word_at(ONES_THEN_ZEROS + START + 8 - kept)
    cdef uint64_t mixed = first * MIXER + second
    for at in range(START, length, 8):
        mixed = (mixed ^ (mixed >> 32)) * MIXER + word_at(text + min(at, length - 8))
    cdef uint64_t place = ((mixed ^ (mixed >> 32)) * MIXER) >> (64 - SLOT_BITS)
    while seen.slots[place].size:
        slot = &seen.slots[place]
        if slot.size == size and slot.start[0] == first and slot.start[1] == second:
            if length <= START or memcmp(slot.text, text, length) == 0:
                return True
        place = (place + 1) & ((1 << SLOT_BITS) - 1)
    if seen.count == MOST:
        return False
    slot = &seen.slots[place]
    slot.start[0] = first
    slot.start[1] = second
    slot.text = text
    slot.size = size
    seen.in_order[seen.count] = <int32_t>place
    seen.count += 1
    return True


cdef bint note_all(Seen* seen, const Chunk* chunks, Py_ssize_t n_chunks) noexcept nogil:
    cdef Py_ssize_t k, row
    cdef int64_t start, end, size
    cdef Chunk chunk
    for k in range(n_chunks):
        chunk = chunks[k]
        for row in range(chunk.n_rows):
            start, end = chunk.ends[row], chunk.ends[row + 1]
            if not 0 <= start <= end <= chunk.n_bytes:
                return False
            size = 1 if chunk.nulls != NULL and chunk.nulls[row] else end - start + 2
            if not note(seen, chunk.text + start, size, chunk.n_bytes - start):
                return False
    return True


def few_spellings(list chunks not None):
    """In the order of their first rows, with None for null; or None if there are over 2,048.

    A chunk is Arrow's offsets and bytes, and which cells are null (None if none is).
    """
    cdef Py_ssize_t k, n_chunks = len(chunks)
    cdef bint few
    cdef Spelling* slot
    cdef Seen* seen = <Seen*>calloc(1, sizeof(Seen) + n_chunks * sizeof(Chunk))
    if seen == NULL:
        raise MemoryError
    cdef Chunk* parts = <Chunk*>(seen + 1)
    try:
        for k in range(n_chunks):
            offsets, content, flags = chunks[k]
            parts[k].n_rows = offsets.size - 1
            parts[k].n_bytes = content.size
            parts[k].ends = <const int32_t*>address(offsets, "int32", 0)
            parts[k].text = <const uint8_t*>address(content, "uint8", 0)
            parts[k].nulls = <const uint8_t*>address(flags, "bool", parts[k].n_rows)
        with nogil:
            few = note_all(seen, parts, n_chunks)
        if not few:
            return None
        found = []
        for k in range(seen.count):
            slot = &seen.slots[seen.in_order[k]]
            found.append(None if slot.size == 1 else (<const char*>slot.text)[:slot.size - 2])
        return found
    finally:
        free(seen)
