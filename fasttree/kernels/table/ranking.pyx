"""Columns with many values, which are turned into ranks or left where they are."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, Threads, run
from fasttree.kernels.base.types cimport Entry, key_of, make_entry, prefetch
from fasttree.kernels.table.sort cimport missing_key, sort_values
from fasttree.kernels.table.source cimport Cells, read_column
from fasttree.kernels.table.table cimport CODE32, RAW, SPARSE, Column, Table, find_close_codes, inspect

cdef enum:
    AHEAD = 32  # rows fetched early: enough to cover a miss to memory
    BLOCK = 512
    BLOCKS_PER_ITEM = 8
    PADDING = 24  # keeps the same row of different columns out of the same cache set

cdef struct Sorting:
    const Cells* cells
    Column* table
    const int32_t* columns
    Py_ssize_t n_columns
    char* scratch
    Py_ssize_t scratch_size  # for each worker


cdef void inspect_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Sorting* job = <Sorting*>context
    cdef double values[BLOCK]
    cdef Py_ssize_t j, n, start = item * BLOCK * BLOCKS_PER_ITEM
    cdef Py_ssize_t end = min(start + BLOCK * BLOCKS_PER_ITEM, job.cells.n_rows)
    while start < end:
        n = min(<Py_ssize_t>BLOCK, end - start)
        for j in range(job.n_columns):
            read_column(job.cells, job.columns[j], start, n, values, 1)
            inspect(&job.table[job.columns[j]], values, n)
        start += n


cdef void rank_column(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Sorting* job = <Sorting*>context
    cdef Column* column = &job.table[job.columns[item]]
    cdef Py_ssize_t i, n = job.cells.n_rows
    cdef Entry* entries = <Entry*>(job.scratch + worker * job.scratch_size)
    cdef double* values = <double*>(entries + 2 * n)
    cdef uint32_t* ranks = <uint32_t*>column.codes
    cdef uint32_t rank = 0
    read_column(job.cells, job.columns[item], 0, n, <double*>entries, 1)
    inspect(column, <double*>entries, n)
    if column.values != NULL:
        memcpy(values, entries, n * sizeof(double))
    entries = sort_values(entries, entries + n, ranks, NULL, n)
    for i in range(n):
        rank += key_of(entries[i]) != key_of(entries[max(i - 1, 0)])  # a branch on ties would be mispredicted
        ranks[<uint32_t>entries[i]] = rank
        prefetch(ranks + <uint32_t>entries[min(i + AHEAD, n - 1)])
        if column.values != NULL:
            prefetch(values + <uint32_t>entries[min(i + AHEAD, n - 1)])
            (<double*>column.values)[rank] = values[<uint32_t>entries[i]] + 0.0
    column.missing = rank + (key_of(entries[n - 1]) != missing_key())
    if column.values != NULL:
        find_close_codes(column)


cdef object start_sorting(Sorting* job, Table table, object columns, Threads* threads, int bytes_per_row):
    """Fill in `job`, and return the workers' scratch memory for the caller to hold."""
    job.cells = &table.source.cells
    job.table = table.columns
    job.columns = table.listed(columns)
    job.n_columns = len(columns)
    job.scratch_size = (table.n_rows + 2 & ~1) * bytes_per_row
    scratch = np.empty(min(threads.size, job.n_columns) * job.scratch_size, dtype=np.uint8)
    job.scratch = <char*>address(scratch, "uint8", 0)
    return scratch


def leave_raw(Table table not None, columns, Team team not None):
    """Inspect these columns, and leave their values in the source."""
    cdef Sorting job
    cdef Py_ssize_t j
    start_sorting(&job, table, columns, &team.threads, 0)
    for j in range(job.n_columns):
        table.columns[job.columns[j]].storage = RAW
        table.columns[job.columns[j]].missing = missing_key()
    with nogil:
        run(&team.threads, inspect_rows, &job, (table.n_rows - 1) // (BLOCK * BLOCKS_PER_ITEM) + 1)
    team.check()


cdef struct Turning:
    const uint32_t* by_column
    uint32_t* by_row
    Py_ssize_t length
    Py_ssize_t n_rows
    Py_ssize_t n_columns


cdef void turn_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Turning* job = <const Turning*>context
    cdef Py_ssize_t j, row
    for j in range(job.n_columns):
        for row in range(item * BLOCK, min((item + 1) * BLOCK, job.n_rows)):
            job.by_row[row * job.n_columns + j] = job.by_column[j * job.length + row]


def rank(Table table not None, columns, bint keep_values, bint by_row, Team team not None):
    """Store these columns as ranks, which any number of trees can share."""
    cdef Turning turning
    cdef Sorting job
    cdef Column* column
    cdef Py_ssize_t j, length = table.n_rows + PADDING
    cdef double* values = NULL
    cdef uint8_t* reach = NULL
    _scratch = start_sorting(&job, table, columns, &team.threads, 24 if keep_values else 16)
    by_column = np.empty(job.n_columns * length, dtype=np.uint32)
    cdef uint32_t* ranks = <uint32_t*>(address(by_column, "uint32", 0) if by_row else table.keep(by_column))
    if keep_values:
        values = <double*>table.keep(np.empty(job.n_columns * length))
        reach = <uint8_t*>table.keep(np.empty(job.n_columns * length, dtype=np.uint8))
    for j in range(job.n_columns):
        column = &table.columns[job.columns[j]]
        column.storage = CODE32
        column.codes = <char*>(ranks + j * length)
        column.stride = 1
        column.values = values + j * length if keep_values else NULL
        column.reach = reach + j * length if keep_values else NULL
    with nogil:
        run(&team.threads, rank_column, &job, job.n_columns)
    if by_row:
        turning = Turning(ranks, <uint32_t*>table.keep(np.empty_like(by_column)), length, table.n_rows, job.n_columns)
        for j in range(job.n_columns):
            table.columns[job.columns[j]].codes = <char*>(turning.by_row + j)
            table.columns[job.columns[j]].stride = job.n_columns
        with nogil:
            run(&team.threads, turn_rows, &turning, (table.n_rows - 1) // BLOCK + 1)
    team.check()


cdef struct SparseRanking:
    Column* table
    Py_ssize_t n_columns
    const int64_t* starts
    const int32_t* rows
    const double* data
    Entry* entries
    double* values
    Entry* scratch
    Py_ssize_t scratch_size


cdef void rank_sparse_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef SparseRanking* job = <SparseRanking*>context
    cdef Entry* scratch = job.scratch + worker * job.scratch_size
    cdef const Entry* in_order
    cdef const double* data
    cdef double* values
    cdef Column* column
    cdef Py_ssize_t c, i, place, n
    cdef uint32_t rank
    for c in range(item * BLOCK, min((item + 1) * BLOCK, job.n_columns)):
        column = &job.table[c]
        data = job.data + job.starts[c]
        values = job.values + job.starts[c] + c
        n = column.n_entries = job.starts[c + 1] - job.starts[c]
        column.storage = SPARSE
        column.entries = job.entries + job.starts[c]
        column.values = values
        inspect(column, data, n)
        memcpy(scratch, data, 8 * n)
        scratch[n] = 0  # zero is ranked too, whether or not a row has it
        in_order = sort_values(scratch, scratch + n + 1, <uint32_t*>(scratch + 2 * n + 2), NULL, n + 1)
        rank = 0
        for i in range(n + 1):
            rank += i > 0 and key_of(in_order[i]) != key_of(in_order[i - 1])
            place = <uint32_t>in_order[i]
            values[rank] = data[place] if place < n else 0
            if place < n:
                column.entries[place] = make_entry(rank, job.rows[job.starts[c] + place])
            else:
                column.zero = rank
        column.missing = rank + (key_of(in_order[n]) != missing_key())


def rank_sparse(Table table not None, starts, rows, data, Team team not None):
    """Store every column from a matrix compressed by column, with rows in order and no stored zero."""
    cdef SparseRanking job
    job.table = table.columns
    job.n_columns = table.n_columns
    job.starts = <const int64_t*>address(starts, "int64", table.n_columns + 1)
    cdef Py_ssize_t size = job.starts[table.n_columns]
    job.rows = <const int32_t*>address(rows, "int32", size)
    job.data = <const double*>address(data, "float64", size)
    job.entries = <Entry*>table.keep(np.empty(size + 1, dtype=np.uint64))
    job.values = <double*>table.keep(np.empty(size + table.n_columns))
    job.scratch_size = 3 * (np.diff(starts).max() + 1)
    scratch = np.empty(team.threads.size * job.scratch_size, dtype=np.uint64)
    job.scratch = <Entry*>address(scratch, "uint64", 0)
    with nogil:
        run(&team.threads, rank_sparse_columns, &job, (table.n_columns - 1) // BLOCK + 1)
    team.check()
