"""Columns with few values, bins or levels, as one small code a cell."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.random cimport scramble
from fasttree.kernels.base.team cimport Team, Threads, fail, run, stopped
from fasttree.kernels.base.types cimport HAS_GAPS, OUT_OF_MEMORY, bit_length
from fasttree.kernels.table.source cimport Cells, read_column
from fasttree.kernels.table.table cimport CODE16, CODE8, Column, Table, find_close_codes, inspect

cdef extern from "vector.h" nogil:
    int find_cells "ft_find_cells"(const double* values, Py_ssize_t n, double low, double scale, int last, int32_t* out)

cdef enum:
    BLOCK = 256  # rows read at once: few enough to stay in cache from one column to the next
    BLOCKS_PER_ITEM = 16
    CELLS = 1024
    WIDEST_GROUP = 16

cdef struct Distinct:
    Threads* threads
    const Cells* cells
    const int32_t* columns
    Py_ssize_t n_columns
    Py_ssize_t group
    int limit
    int32_t* n_distinct
    double* distinct

cdef struct Grid:  # equal cells over a column's bins, which tell a search where to start
    double lowest
    double scale
    uint32_t span  # the most bins that a cell touches
    uint16_t first[CELLS]
    double uppers[257]  # of up to 255 bins, where the last has no end and nothing follows

cdef struct Encoding:
    const Cells* cells
    Column* table
    const int32_t* columns
    Py_ssize_t n_columns
    int64_t first_row
    Grid* grids

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t


cdef int32_t note_distinct(
    const double* values, Py_ssize_t n, uint64_t* seen, int bits, double* distinct, int32_t count,
    int limit,
) noexcept nogil:
    """Add to a hash set whose free slots hold all ones; stop on passing the limit."""
    cdef Py_ssize_t i
    cdef uint64_t slot, pattern = 0
    cdef double value
    for i in range(n):
        value = values[i] + 0.0
        if value != value:
            continue
        memcpy(&pattern, &value, 8)
        slot = ((pattern ^ (pattern >> 32)) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
        while seen[slot] != pattern:
            if seen[slot] == 0xFFFFFFFFFFFFFFFFULL:
                if count == limit:
                    return count + 1
                seen[slot] = pattern
                distinct[count] = value
                count += 1
            else:
                slot = (slot + 1) & ((1ULL << bits) - 1)
    return count


cdef void find_distinct(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Distinct* job = <Distinct*>context
    cdef double values[BLOCK]
    cdef Py_ssize_t j, n, start = 0, first = item * job.group
    cdef Py_ssize_t n_open = min(job.group, job.n_columns - first), end = first + n_open
    cdef int bits = bit_length(job.limit) + (3 if job.limit < 4096 else 1)
    cdef uint64_t* seen = <uint64_t*>malloc(n_open * (sizeof(uint64_t) << bits))
    if seen == NULL:
        fail(job.threads, OUT_OF_MEMORY)
        return
    memset(seen, 0xFF, n_open * (sizeof(uint64_t) << bits))
    while start < job.cells.n_rows and n_open > 0 and not stopped(job.threads, worker):
        n = min(<Py_ssize_t>BLOCK, job.cells.n_rows - start)
        for j in range(first, end):
            if job.n_distinct[j] <= job.limit:
                read_column(job.cells, job.columns[j], start, n, values, 1)
                job.n_distinct[j] = note_distinct(
                    values, n, seen + ((j - first) << bits), bits, job.distinct + j * job.limit,
                    job.n_distinct[j], job.limit,
                )
                if job.n_distinct[j] > job.limit:
                    n_open -= 1
        start += n
    free(seen)


def distinct_values(Table table not None, columns, int limit, Team team not None):
    """For each column its sorted distinct values, or None where there are more than `limit`."""
    cdef Distinct job
    counts = np.zeros(len(columns), dtype=np.int32)
    distinct = np.empty((len(columns), limit))
    job.threads = &team.threads
    job.cells = &table.source.cells
    job.columns = table.listed(columns)
    job.n_columns = len(columns)
    job.group = max(1, min(<Py_ssize_t>WIDEST_GROUP, job.n_columns // (2 * team.threads.size)))
    job.limit = limit
    job.n_distinct = <int32_t*>address(counts, "int32", 0)
    job.distinct = <double*>address(distinct, "float64", 0)
    with nogil:
        run(job.threads, find_distinct, &job, (job.n_columns + job.group - 1) // job.group)
    team.check()
    return [
        np.sort(distinct[j, :count]) if count <= limit else None
        for j, count in enumerate(counts.tolist())
    ]


cdef inline int cell_of(const Grid* grid, double value) noexcept nogil:
    cdef int32_t cell = 0
    find_cells(&value, 1, grid.lowest, grid.scale, CELLS - 1, &cell)
    return cell


cdef void make_grid(const Column* column, Grid* grid) noexcept nogil:
    cdef Py_ssize_t cell, first, n_edges = max(<Py_ssize_t>column.missing - 1, 0), edge = 0
    grid.lowest = grid.scale = 0
    grid.span = 1
    if n_edges > 1 and 1e-300 < column.values[n_edges - 1] - column.values[0] < 1e300:
        grid.lowest = column.values[0]
        grid.scale = (CELLS - 1) / (column.values[n_edges - 1] - column.values[0])
    for cell in range(CELLS):
        first = edge
        while edge < n_edges and cell_of(grid, column.values[edge]) == cell:
            edge += 1
        grid.first[cell] = <uint16_t>first
        grid.span = max(grid.span, <uint32_t>(edge - first + 1))
    for edge in range(257):
        grid.uppers[edge] = column.values[edge] if edge < n_edges else INFINITY
    for cell in range(CELLS):  # a search must not pass the last bin
        grid.first[cell] = <uint16_t>min(<Py_ssize_t>grid.first[cell], n_edges + 1 - grid.span)


cdef inline void find_bins(
    const double* uppers, const Grid* grid, const double* values, Py_ssize_t n, uint32_t* codes
) noexcept nogil:
    """For each value, the first bin whose upper end reaches it; the last bin if none does."""
    cdef uint32_t step, left = grid.span
    cdef Py_ssize_t i
    find_cells(values, n, grid.lowest, grid.scale, CELLS - 1, <int32_t*>codes)
    for i in range(n):
        codes[i] = grid.first[codes[i]]
    while left > 1:  # all values take each step of a binary search together, which hides its latency
        step = left >> 1
        for i in range(n):
            codes[i] += step & -<uint32_t>(uppers[codes[i] + step - 1] < values[i])
        left -= step


cdef inline void store_codes(
    Code* out, const Column* column, const double* values, const uint32_t* codes, Py_ssize_t n,
    int64_t first_row,
) noexcept nogil:
    cdef Py_ssize_t i, stride = column.stride
    cdef uint32_t code, missing = column.missing
    cdef bint cross_fitted = column.cross_fitted
    for i in range(n):
        code = codes[i] if values[i] == values[i] else missing
        if cross_fitted:
            code = 2 * code + <uint32_t>(scramble(first_row + i + 1) >> 63)
        out[i * stride] = <Code>code


cdef inline void store_near_bins(
    uint8_t* out, const Column* column, const Grid* grid, const double* values, Py_ssize_t n
) noexcept nogil:
    """`find_bins` and `store_codes` in one pass, where a value's bin is at most two past the first of its cell."""
    cdef int32_t cells[BLOCK]
    cdef Py_ssize_t i, code, stride = column.stride
    find_cells(values, n, grid.lowest, grid.scale, CELLS - 1, cells)
    for i in range(n):
        code = grid.first[cells[i]]
        out[i * stride] = <uint8_t>(code + (grid.uppers[code] < values[i]) + (grid.uppers[code + 1] < values[i]))
    if column.contents & HAS_GAPS:
        for i in range(n):
            out[i * stride] |= <uint8_t>column.missing & -<uint8_t>(values[i] != values[i])  # a gap is in bin 0 so far


cdef void encode_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Encoding* job = <Encoding*>context
    cdef double values[BLOCK]
    cdef uint32_t codes[BLOCK]
    cdef Column* column
    cdef char* out
    cdef Py_ssize_t i, j, n, start = item * BLOCK * BLOCKS_PER_ITEM
    cdef Py_ssize_t end = min(start + BLOCK * BLOCKS_PER_ITEM, job.cells.n_rows)
    while start < end:
        n = min(<Py_ssize_t>BLOCK, end - start)
        for j in range(job.n_columns):
            column = &job.table[job.columns[j]]
            read_column(job.cells, job.columns[j], start, n, values, 1)
            inspect(column, values, n)
            out = column.codes + start * column.stride * column.storage
            if column.storage == CODE8 and not column.categorical and column.missing > 2 and job.grids[j].span <= 3:
                store_near_bins(<uint8_t*>out, column, &job.grids[j], values, n)
                continue
            if column.categorical:
                for i in range(n):
                    codes[i] = <uint32_t>values[i] if 0 <= values[i] < column.missing else column.missing
            elif column.missing == 2:
                for i in range(n):
                    codes[i] = values[i] > column.values[0]
            else:
                find_bins(column.values, &job.grids[j], values, n, codes)
            if column.storage == CODE8:
                store_codes(<uint8_t*>out, column, values, codes, n, job.first_row + start)
            elif column.storage == CODE16:
                store_codes(<uint16_t*>out, column, values, codes, n, job.first_row + start)
            else:
                store_codes(<uint32_t*>out, column, values, codes, n, job.first_row + start)
        start += n


def code_size(coding):
    """The bytes that a code of this column takes."""
    n_bins = (coding.n_codes + 1) << coding.cross_fitted
    if n_bins <= 1 << 8:
        return 1
    return 2 if n_bins <= 1 << 16 else 4


cdef int describe(Table table, object coding, char* codes, Py_ssize_t stride) except -1:
    cdef Column* column = &table.columns[<Py_ssize_t>coding.column]
    column.storage = code_size(coding)
    column.codes = codes
    column.stride = stride
    column.missing = coding.n_codes
    column.categorical = coding.uppers is None
    column.binned = coding.binned
    column.cross_fitted = coding.cross_fitted
    if not column.categorical:
        if coding.n_codes > 1 << 16:
            raise ValueError("a numeric column has at most 65,536 bins")
        address(coding.uppers, "float64", coding.n_codes)
        column.values = <const double*>table.keep(coding.uppers)
        find_close_codes(column)
    return 0


def encode(Table table not None, codings, bint by_row, Team team not None, int64_t first_row=0):
    """Store the columns that `codings` describe, row by row or column by column.

    A coding has `column`, `n_codes`, `uppers` (None for levels), `binned`, `cross_fitted` and `apart`, which
    keeps a one-byte column out of the rows. `first_row` numbers the rows, which decides the half that each is in.
    """
    cdef char* codes
    cdef Py_ssize_t place, size
    columns = np.array([coding.column for coding in codings], dtype=np.int32)
    table.listed(columns)
    blocks = {}
    for coding in codings:
        size = code_size(coding)
        blocks.setdefault((size, by_row and not (coding.apart and size == 1)), []).append(coding)
    for (size, interleaved), alike in blocks.items():
        codes = <char*>table.keep(np.empty(table.n_rows * len(alike) * size, dtype=np.uint8))
        for place, coding in enumerate(alike):
            if interleaved:
                describe(table, coding, codes + place * size, len(alike))
            else:
                describe(table, coding, codes + place * size * table.n_rows, 1)
    write_codes(table, columns, first_row, team)


def encode_into(Table table not None, codings, arrays, Team team not None, int64_t first_row=0):
    """As `encode`, but into the caller's `arrays`: one for each column, of unsigned integers of its `code_size`."""
    columns = np.array([coding.column for coding in codings], dtype=np.int32)
    table.listed(columns)
    for coding, codes in zip(codings, arrays, strict=True):
        address(codes, f"uint{8 * code_size(coding)}", table.n_rows)
        describe(table, coding, <char*>table.keep(codes), 1)
    write_codes(table, columns, first_row, team)


cdef int write_codes(Table table, object columns, int64_t first_row, Team team) except -1:
    cdef Py_ssize_t place
    grids = np.empty((len(columns), sizeof(Grid) // 8), dtype=np.uint64)
    cdef Encoding job = Encoding(
        &table.source.cells, table.columns, table.listed(columns), len(columns), first_row,
        <Grid*>address(grids, "uint64", 0),
    )
    with nogil:
        for place in range(job.n_columns):
            if not job.table[job.columns[place]].categorical:
                make_grid(&job.table[job.columns[place]], &job.grids[place])
        run(&team.threads, encode_rows, &job, (table.n_rows - 1) // (BLOCK * BLOCKS_PER_ITEM) + 1)
    team.check()
    return 0
