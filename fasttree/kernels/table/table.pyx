"""A table prepared for growing trees. `encode` and `rank` fill in its columns."""

from libc.math cimport isinf
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport HAS_FRACTIONS, HAS_GAPS, HAS_INFINITY, atomic_load, fetch_or
from fasttree.kernels.table.sort cimport missing_key
from fasttree.kernels.table.source cimport all_finite


cdef void inspect(Column* column, const double* values, Py_ssize_t n) noexcept nogil:
    """Add what these values show to the column's facts."""
    cdef int64_t known = atomic_load(&column.facts), facts = known
    cdef Py_ssize_t i
    if not all_finite(values, False, n):
        for i in range(n):
            facts |= HAS_GAPS * (values[i] != values[i]) | HAS_INFINITY * (isinf(values[i]) != 0)
    if not facts & HAS_FRACTIONS:
        for i in range(n):
            if abs(values[i]) < 4e15 and <double><int64_t>values[i] != values[i]:
                facts |= HAS_FRACTIONS
                break
    if facts != known:
        fetch_or(&column.facts, facts)


cdef class Table:
    def __cinit__(self, Source source not None):
        self.source = source
        self.n_rows = source.cells.n_rows
        self.n_columns = source.cells.n_columns
        self.arrays = []
        self.columns = <Column*>self.keep(np.zeros((self.n_columns + 1, sizeof(Column) // 8), dtype=np.uint64))

    cdef const int32_t* listed(self, object columns) except? NULL:
        if len(columns) and not 0 <= columns.min() <= columns.max() < self.n_columns:
            raise IndexError("a column is outside the table")
        return <const int32_t*>address(columns, "int32", 0)

    cdef void* keep(self, object array) except? NULL:
        """The data of an array that now lives as long as the table."""
        self.arrays.append(array)
        return address(array, array.dtype.name, 0)

    def facts(self):
        return np.array([self.columns[c].facts for c in range(self.n_columns)], dtype=np.uint8)

    def values(self, Py_ssize_t column):
        """The value of each code, or None where the table does not keep them."""
        if not 0 <= column < self.n_columns:
            raise IndexError(f"there is no column {column}")
        if self.columns[column].values == NULL:
            return None
        cdef Py_ssize_t size = 8 * <Py_ssize_t>self.columns[column].missing
        return np.frombuffer((<const char*>self.columns[column].values)[:size])

    def is_binned(self, Py_ssize_t column):
        return 0 <= column < self.n_columns and self.columns[column].binned != 0

    def copy_codes(self, Py_ssize_t column):
        """Let partitioning read a byte for each row, and not a cache line. Says whether a copy was made."""
        if not 0 <= column < self.n_columns:
            raise IndexError(f"there is no column {column}")
        cdef Column* own = &self.columns[column]
        cdef Py_ssize_t row, stride = own.stride
        if own.storage != CODE8 or stride == 1 or own.copy != NULL:
            return False
        cdef const char* codes = own.codes
        cdef uint8_t* copy = <uint8_t*>self.keep(np.empty(self.n_rows, dtype=np.uint8))
        with nogil:
            for row in range(self.n_rows):
                copy[row] = codes[row * stride]
        own.copy = copy
        return True

    def coarsen(self, columns):
        """Make the bins of these columns their coarse form. They are then RAW, until they are ranked."""
        cdef const int32_t* listed = self.listed(columns)
        cdef Column* coarse = <Column*>self.keep(np.empty((len(columns), sizeof(Column) // 8), dtype=np.uint64))
        cdef Column* column
        cdef Py_ssize_t j
        for j in range(len(columns)):
            column = &self.columns[listed[j]]
            if column.storage != CODE8 or not column.binned:
                raise ValueError(f"column {listed[j]} is not a byte of bins")
            coarse[j] = column[0]
            memset(column, 0, sizeof(Column))
            column.storage, column.missing = RAW, missing_key()
            column.facts, column.coarse = coarse[j].facts, coarse + j
