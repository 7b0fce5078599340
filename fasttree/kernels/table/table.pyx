"""A table prepared for growing trees. `encode` and `ranking` fill in its columns."""

from libc.math cimport isinf
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport HAS_FRACTIONS, HAS_GAPS, HAS_INFINITY, atomic_load, fetch_or
from fasttree.kernels.table.sort cimport missing_key
from fasttree.kernels.table.source cimport all_finite


cdef void inspect(Column* column, const double* values, Py_ssize_t n) noexcept nogil:
    """Add what these values show to the column's contents."""
    cdef int64_t known = atomic_load(&column.contents), contents = known
    cdef Py_ssize_t i
    if not all_finite(values, False, n):
        for i in range(n):
            # Products, since a branch on scattered gaps would be mispredicted.
            contents |= HAS_GAPS * (values[i] != values[i]) | HAS_INFINITY * (isinf(values[i]) != 0)
    if not contents & HAS_FRACTIONS:
        for i in range(n):
            if abs(values[i]) < 4e15 and <double><int64_t>values[i] != values[i]:
                contents |= HAS_FRACTIONS
                break
    if contents != known:
        fetch_or(&column.contents, contents)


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

    def contents(self):
        return np.array([self.columns[c].contents for c in range(self.n_columns)], dtype=np.uint8)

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
            column.contents = coarse[j].contents
            column.coarse = coarse + j
