"""Whether a numeric column repeats a value, found without sorting it."""

from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, Threads, fail, run, stopped
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, bit_length
from fasttree.kernels.table.source cimport Cells, read_column
from fasttree.kernels.table.table cimport Table

cdef enum:
    BLOCK = 256      # rows read at once: few enough to stay in cache from one column to the next
    GROUP = 4        # columns that share a pass over the rows
    MANY_ROWS = 20   # a counter gets under 4 different values on average, so chance hardly ever takes it this far

REPEATED_ROWS = MANY_ROWS

cdef struct Screening:
    Threads* threads
    const Cells* cells
    const int32_t* columns
    Py_ssize_t n_columns
    int bits
    uint8_t* repeats


cdef inline bint count_hashes(const double* values, Py_ssize_t n, uint8_t* counters, int bits) noexcept nogil:
    """Count each value under its hash, and say whether a counter reached MANY_ROWS."""
    cdef uint64_t slot, pattern = 0
    cdef bint reached = False
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        value = values[i] + 0.0
        memcpy(&pattern, &value, 8)
        slot = ((pattern ^ (pattern >> 32)) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
        counters[slot] += value == value
        reached |= counters[slot] == MANY_ROWS
    return reached


cdef void screen_group(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Screening* job = <const Screening*>context
    cdef double values[BLOCK]
    cdef Py_ssize_t j, n, start = 0, first = item * GROUP, end = min(first + GROUP, job.n_columns)
    cdef uint8_t* counters = <uint8_t*>calloc(end - first, <size_t>1 << job.bits)
    if counters == NULL:
        fail(job.threads, OUT_OF_MEMORY)
        return
    while start < job.cells.n_rows:
        n = min(<Py_ssize_t>BLOCK, job.cells.n_rows - start)
        for j in range(first, end):
            if not job.repeats[j]:
                read_column(job.cells, job.columns[j], start, n, values, 1)
                job.repeats[j] = count_hashes(values, n, counters + ((j - first) << job.bits), job.bits)
        start += n
        if start % (256 * BLOCK) == 0 and stopped(job.threads, worker):
            break
    free(counters)


def may_repeat(Table table not None, columns, Team team not None):
    """For each column, False only if none of its values is in `REPEATED_ROWS` rows."""
    repeats = np.zeros(len(columns), dtype=np.uint8)
    cdef int bits = max(bit_length(<uint32_t>table.n_rows) - 2, 8)
    cdef Screening job = Screening(
        &team.threads, &table.source.cells, table.listed(columns), len(columns), bits,
        <uint8_t*>address(repeats, "uint8", 0),
    )
    with nogil:
        run(job.threads, screen_group, &job, (job.n_columns + GROUP - 1) // GROUP)
    team.check()
    return repeats.view(bool)
