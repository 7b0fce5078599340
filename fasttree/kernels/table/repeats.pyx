"""Whether a numeric column repeats a value, found without sorting it."""

from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, Threads, fail, run, stopped
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, allocate_large, bit_length
from fasttree.kernels.table.source cimport Cells, read_column
from fasttree.kernels.table.table cimport Table

cdef enum:
    BLOCK = 256      # rows read at once: few enough to stay in cache from one column to the next
    STRETCH = 1 << 15  # rows hashed before any is counted, so that one column's counters are used while in cache
    WIDEST_GROUP = 16  # columns that share a pass over the rows
    MOST_COUNTERS = 1 << 22  # in a group of more than four columns
    NO_SLOT = 0x7FFFFFFF  # of a gap
    MANY_ROWS = 20   # a counter gets under 4 different values on average, so chance hardly ever takes it this far

REPEATED_ROWS = MANY_ROWS

cdef struct Screening:
    Threads* threads
    const Cells* cells
    const int32_t* columns
    Py_ssize_t n_columns
    Py_ssize_t group
    int bits
    uint8_t* repeats


cdef inline void find_slots(const double* values, Py_ssize_t n, int bits, uint32_t* slots) noexcept nogil:
    """Hash each value to the number of a counter."""
    cdef uint64_t pattern = 0
    cdef uint32_t slot
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        value = values[i] + 0.0
        memcpy(&pattern, &value, 8)
        slot = <uint32_t>(((pattern ^ (pattern >> 32)) * 0x9E3779B97F4A7C15ULL) >> (64 - bits))
        slots[i] = slot if value == value else <uint32_t>NO_SLOT


cdef inline bint count_slots(const uint32_t* slots, Py_ssize_t n, uint8_t* counters, uint32_t mask) noexcept nogil:
    """Count the values in their slots, and say whether a counter reached MANY_ROWS."""
    cdef uint8_t count
    cdef Py_ssize_t i
    for i in range(n):
        count = counters[slots[i] & mask] + (slots[i] != NO_SLOT)  # a branch on gaps would be mispredicted
        counters[slots[i] & mask] = count
        if count == MANY_ROWS:
            return True
    return False


cdef void hash_stretch(
    const Screening* job, Py_ssize_t first, Py_ssize_t end, Py_ssize_t start, Py_ssize_t n_rows, uint32_t* slots
) noexcept nogil:
    """Write the slots of some rows, STRETCH apart for each column from `first` to `end` that is still in doubt."""
    cdef double values[BLOCK]
    cdef Py_ssize_t j, n, done = 0
    while done < n_rows:
        n = min(<Py_ssize_t>BLOCK, n_rows - done)
        for j in range(first, end):
            if not job.repeats[j]:
                read_column(job.cells, job.columns[j], start + done, n, values, 1)
                find_slots(values, n, job.bits, slots + (j - first) * STRETCH + done)
        done += n


cdef void screen_group(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Screening* job = <const Screening*>context
    cdef Py_ssize_t j, n, start = 0, first = item * job.group, end = min(first + job.group, job.n_columns)
    cdef Py_ssize_t n_counters = <Py_ssize_t>1 << job.bits
    cdef uint32_t* slots = <uint32_t*>allocate_large((end - first) * (4 * STRETCH + n_counters))
    if slots == NULL:
        fail(job.threads, OUT_OF_MEMORY)
        return
    cdef uint8_t* counters = <uint8_t*>memset(slots + (end - first) * STRETCH, 0, (end - first) * n_counters)
    while start < job.cells.n_rows and not stopped(job.threads, worker):
        n = min(<Py_ssize_t>STRETCH, job.cells.n_rows - start)
        hash_stretch(job, first, end, start, n, slots)
        for j in range(first, end):
            if not job.repeats[j]:
                job.repeats[j] = count_slots(
                    slots + (j - first) * STRETCH, n, counters + (j - first) * n_counters, <uint32_t>n_counters - 1
                )
        start += n
    free(slots)


def may_repeat(Table table not None, columns, Team team not None):
    """For each column, False only if none of its values is in `REPEATED_ROWS` rows."""
    repeats = np.zeros(len(columns), dtype=np.uint8)
    cdef int bits = max(bit_length(<uint32_t>table.n_rows) - 2, 8)
    cdef Py_ssize_t widest = min(max(MOST_COUNTERS >> bits, 4), <Py_ssize_t>WIDEST_GROUP), n_threads = team.threads.size
    cdef Py_ssize_t n_groups = (len(columns) // (widest * n_threads) + 1) * n_threads
    cdef Py_ssize_t group = max((len(columns) + n_groups - 1) // n_groups, 1)
    cdef Screening job = Screening(
        &team.threads, &table.source.cells, table.listed(columns), len(columns), group, bits,
        <uint8_t*>address(repeats, "uint8", 0),
    )
    with nogil:
        run(job.threads, screen_group, &job, (job.n_columns + group - 1) // group)
    team.check()
    return repeats.view(bool)
