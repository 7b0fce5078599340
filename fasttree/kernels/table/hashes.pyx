"""A number for each row, which equal rows share. Saved models hold sums of these, so they must never change."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.table.source cimport Source, read_column

cdef enum:
    BLOCK = 256

cdef uint64_t FACTOR = 0x9E3779B97F4A7C15ULL  # 2**64 over the golden ratio
cdef uint64_t GAP = 0x7FF8000000000000ULL  # one pattern for every NaN

HASH_FACTOR = FACTOR


cdef inline void mix_values(uint64_t* hashes, const double* values, Py_ssize_t n) noexcept nogil:
    cdef uint64_t mixed, pattern = 0, factor = FACTOR, gap = GAP
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        value = values[i] + 0.0  # -0 is 0
        memcpy(&pattern, &value, 8)
        mixed = hashes[i] ^ (pattern if value == value else gap)
        mixed = (mixed ^ (mixed >> 32)) * factor
        hashes[i] = (mixed ^ (mixed >> 32)) * factor


def mix_column(hashes, Source source not None, Py_ssize_t column):
    """Mix one more column into the rows' hashes, in place."""
    cdef uint64_t* out = <uint64_t*>address(hashes, "uint64", source.cells.n_rows)
    cdef double values[BLOCK]
    cdef Py_ssize_t n, start = 0
    if not 0 <= column < source.cells.n_columns:
        raise IndexError("there is no such column")
    with nogil:
        while start < source.cells.n_rows:
            n = min(<Py_ssize_t>BLOCK, source.cells.n_rows - start)
            read_column(&source.cells, column, start, n, values, 1)
            mix_values(out + start, values, n)
            start += n
