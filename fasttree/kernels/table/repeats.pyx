"""Whether a numeric column repeats a value, found without sorting it.

Each value is hashed to one of its column's counters. The cost is in reaching memory, so a stretch of rows is first
hashed, in one pass for many columns, and then counted one column at a time, while its counters stay in cache.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, run
from fasttree.kernels.base.types cimport bit_length, prefetch, unlikely
from fasttree.kernels.table.source cimport Cells, read_column, stored_row
from fasttree.kernels.table.table cimport Table

cdef enum:
    BLOCK = 128  # rows read at once: few enough to stay in cache from one column to the next
    ROWS_AN_ITEM = 1 << 13  # and of the first stretch, which is enough to be done with a column of few values
    STRETCH = (1 << 17) + 16  # not a power of two, or all columns' slots would compete for the same lines of cache
    WIDEST_GROUP = 32  # columns that share a pass over the rows
    MOST_COUNTERS = 1 << 23  # in a group of more than four columns
    LINE = 64  # bytes of cache
    AHEAD = 32  # slots between asking for a counter and using it
    MANY_ROWS = 20  # a counter gets under 4 different values on average, so chance hardly ever takes it this far

REPEATED_ROWS = MANY_ROWS

cdef struct Screening:
    const Cells* cells
    const int32_t* columns  # of one group
    Py_ssize_t n_columns
    uint8_t* repeats
    Py_ssize_t start  # the first row of the stretch
    Py_ssize_t n_rows
    uint32_t* slots  # for each column, `n_rows` numbers of counters
    int bits
    uint8_t* counters  # for each column 2**bits, and a line whose first takes the gaps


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
        slots[i] = slot if value == value else <uint32_t>1 << bits


cdef inline void prefetch_rows(const Screening* job, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """Ask for the group's cells in some rows of a matrix that is stored row by row."""
    cdef const Cells* cells = job.cells
    cdef const char* row_data
    cdef Py_ssize_t row, j
    if cells.fields != NULL or cells.starts != NULL or not 0 < cells.column_stride <= 8:
        return
    cdef Py_ssize_t step = LINE // cells.column_stride
    for row in range(start, min(end, cells.n_rows)):
        row_data = cells.first.data + stored_row(cells, row) * cells.first.stride
        j = 0
        while j < job.n_columns:
            prefetch(row_data + job.columns[j] * cells.column_stride)
            j += step


cdef void hash_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Write the slots of some rows of the stretch, for each column that is still in doubt."""
    cdef const Screening* job = <const Screening*>context
    cdef double values[BLOCK]
    cdef Py_ssize_t j, n, ahead, share = BLOCK // job.n_columns + 1
    cdef Py_ssize_t done = item * ROWS_AN_ITEM, end = min(done + ROWS_AN_ITEM, job.n_rows)
    while done < end:
        n = min(<Py_ssize_t>BLOCK, end - done)
        for j in range(job.n_columns):
            if not job.repeats[j]:
                ahead = job.start + done + BLOCK + j * share
                prefetch_rows(job, ahead, ahead + share)
                read_column(job.cells, job.columns[j], job.start + done, n, values, 1)
                find_slots(values, n, job.bits, job.slots + j * job.n_rows + done)
        done += n


cdef void count_column(void* context, Py_ssize_t j, int worker) noexcept nogil:
    """Count a column's values in their slots, and mark it if a counter reaches MANY_ROWS."""
    cdef const Screening* job = <const Screening*>context
    cdef Py_ssize_t i, n = job.n_rows, gap_slot = <Py_ssize_t>1 << job.bits
    cdef const uint32_t* slots = job.slots + j * n
    cdef uint8_t* counters = job.counters + j * (gap_slot + LINE)
    cdef uint32_t slot
    if job.repeats[j]:
        return
    for i in range(n):
        prefetch(counters + slots[i + AHEAD])
        slot = slots[i]
        counters[slot] += 1
        if unlikely(counters[slot] == MANY_ROWS) and slot != gap_slot:
            job.repeats[j] = True
            return


def may_repeat(Table table not None, columns, Team team not None):
    """For each column, False only if none of its values is in `REPEATED_ROWS` rows."""
    cdef Screening job
    cdef const int32_t* listed = table.listed(columns)
    cdef Py_ssize_t first, n_columns = len(columns)
    job.cells, job.bits = &table.source.cells, max(bit_length(<uint32_t>table.n_rows) - 2, 8)
    cdef Py_ssize_t group = max(min(max(MOST_COUNTERS >> job.bits, 4), <Py_ssize_t>WIDEST_GROUP, n_columns), 1)
    repeats = np.zeros(n_columns, dtype=np.uint8)
    slots = np.zeros(group * min(<Py_ssize_t>STRETCH, table.n_rows) + AHEAD, dtype=np.uint32)
    counters = np.empty(group * ((<Py_ssize_t>1 << job.bits) + LINE), dtype=np.uint8)
    job.slots, job.counters = <uint32_t*>address(slots, "uint32", 0), <uint8_t*>address(counters, "uint8", 0)
    for first in range(0, n_columns, group):
        job.columns, job.n_columns = listed + first, min(group, n_columns - first)
        job.repeats, job.start = <uint8_t*>address(repeats, "uint8", 0) + first, 0
        counters.fill(0)
        while job.start < table.n_rows:
            job.n_rows = min(<Py_ssize_t>(STRETCH if job.start else ROWS_AN_ITEM), table.n_rows - job.start)
            with nogil:
                run(&team.threads, hash_rows, &job, (job.n_rows - 1) // ROWS_AN_ITEM + 1)
                run(&team.threads, count_column, &job, job.n_columns)
            team.check()
            job.start += job.n_rows
    return repeats.view(bool)
