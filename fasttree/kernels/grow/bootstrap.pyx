"""Rows drawn with replacement, from our own generator so that a seed means the same everywhere."""

from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.random cimport draw_below, draw_unit, scramble


def draw_rows(uint64_t seed, Py_ssize_t n_rows, Py_ssize_t n_draws, running_weights):
    """The rows drawn, evenly or, given the running sum of their weights, in proportion to these."""
    rows = np.empty(n_draws, dtype=np.uint32)
    cdef uint32_t* out = <uint32_t*>address(rows, "uint32", 0)
    cdef const double* running = <const double*>address(running_weights, "float64", n_rows)
    cdef uint64_t state = scramble(~seed)
    cdef Py_ssize_t i, row, step, left
    cdef double point
    with nogil:
        for i in range(n_draws):
            if running == NULL:
                row = draw_below(&state, n_rows)
            else:
                point = draw_unit(&state) * running[n_rows - 1]
                row = 0
                left = n_rows
                while left > 1:
                    step = left >> 1
                    row += step & -<Py_ssize_t>(running[row + step - 1] <= point)
                    left -= step
            out[i] = <uint32_t>row
    return rows


def count_draws(rows, packed_rows):
    """How often each row was drawn, and the packed rows of those that were."""
    cdef Py_ssize_t i, n = 0, n_rows = len(packed_rows), n_draws = len(rows)
    if n_draws and rows.max() >= n_rows:
        raise IndexError("a drawn row is outside the table")
    counts = np.zeros(n_rows)
    drawn = np.empty(n_rows, dtype=np.uint32)
    cdef const uint32_t* row = <const uint32_t*>address(rows, "uint32", 0)
    cdef const uint32_t* packed_row = <const uint32_t*>address(packed_rows, "uint32", 0)
    cdef double* count = <double*>address(counts, "float64", 0)
    cdef uint32_t* out = <uint32_t*>address(drawn, "uint32", 0)
    with nogil:
        for i in range(n_draws):
            count[row[i]] += 1
        for i in range(n_rows):
            out[n] = packed_row[i]
            n += count[i] > 0
    return counts, drawn[:n]
