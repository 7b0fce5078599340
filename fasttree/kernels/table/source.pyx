"""The user's numbers, read in place as doubles whatever their type and layout.

NaN is a missing value, and a categorical column holds the numbers of its levels.
"""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int8_t, uint16_t, uint8_t
from libc.stdlib cimport calloc, free, llabs
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport prefetch, unlikely

cdef enum:
    FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, UNSUPPORTED

ctypedef fused Number:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused Code:
    int8_t
    int16_t
    int32_t

ctypedef fused Bin:
    uint8_t
    uint16_t
    uint32_t


cdef int dtype_of(Py_buffer* view) noexcept:
    cdef char letter = view.format[0]
    cdef int size_class = (view.itemsize > 1) + (view.itemsize > 2) + (view.itemsize > 4)
    if view.format[1] != 0:  # another byte order, unaligned data, or no plain number
        return UNSUPPORTED
    if letter in b"fd":
        return FLOAT32 if letter == b"f" else FLOAT64
    if letter in b"bhilq":
        return INT8 + size_class
    if letter in b"?BHILQ":
        return UINT8 + size_class
    return UNSUPPORTED


cdef bint view_matrix(Py_buffer* view, Cells* cells) noexcept:
    """Point `cells` at a buffer, if that is a matrix of plain numbers."""
    if view.ndim != 2:
        return False
    cells.n_rows = view.shape[0]
    cells.n_columns = view.shape[1]
    cells.fields = NULL
    cells.picked = cells.starts = NULL
    cells.slots = NULL
    cells.first = Field(<const char*>view.buf, view.strides[0], dtype_of(view), NULL, 0)
    cells.column_stride = view.strides[1]
    return cells.first.dtype != UNSUPPORTED


cdef inline void convert(
    const Number* data, Py_ssize_t stride, const int64_t* picked, Py_ssize_t n, double* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const char* base = <const char*>data
    if picked != NULL:
        for i in range(n):
            out[i * out_stride] = <double>(<const Number*>(base + picked[i] * stride))[0]
    elif stride == sizeof(Number) and out_stride == 1:
        for i in range(n):
            out[i] = <double>data[i]
    else:
        for i in range(n):
            out[i * out_stride] = <double>(<const Number*>(base + i * stride))[0]


cdef inline void decode(
    const Code* _type, Field field, const int64_t* picked, Py_ssize_t n, double* out, Py_ssize_t out_stride
) noexcept nogil:
    cdef const float* values = <const float*>field.table
    cdef Py_ssize_t i
    cdef int64_t code
    if picked == NULL and field.stride == sizeof(Code) and out_stride == 1:
        for i in range(n):
            out[i] = values[min(<uint64_t><int64_t>(<const Code*>field.data)[i], field.last)]
        return
    for i in range(n):
        code = (<const Code*>(field.data + (i if picked == NULL else picked[i]) * field.stride))[0]
        out[i * out_stride] = values[min(<uint64_t>code, field.last)]


cdef inline void decode_bins(
    const Bin* _type, Field field, const int64_t* picked, Py_ssize_t n, double* out, Py_ssize_t out_stride
) noexcept nogil:
    cdef const double* values = <const double*>field.table
    cdef Py_ssize_t i
    cdef uint64_t code
    for i in range(n):
        code = (<const Bin*>(field.data + (i if picked == NULL else picked[i]) * field.stride))[0]
        out[i * out_stride] = values[min(code, field.last)]


cdef void read_field(
    Field field, const int64_t* picked, Py_ssize_t n, double* out, Py_ssize_t out_stride
) noexcept nogil:
    if field.table != NULL:
        if field.dtype == INT8:
            decode(<const int8_t*>NULL, field, picked, n, out, out_stride)
        elif field.dtype == INT16:
            decode(<const int16_t*>NULL, field, picked, n, out, out_stride)
        elif field.dtype == INT32:
            decode(<const int32_t*>NULL, field, picked, n, out, out_stride)
        elif field.dtype == UINT8:
            decode_bins(<const uint8_t*>NULL, field, picked, n, out, out_stride)
        elif field.dtype == UINT16:
            decode_bins(<const uint16_t*>NULL, field, picked, n, out, out_stride)
        else:
            decode_bins(<const uint32_t*>NULL, field, picked, n, out, out_stride)
    elif field.dtype == FLOAT32:
        convert(<const float*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == FLOAT64:
        convert(<const double*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == INT8:
        convert(<const int8_t*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == INT16:
        convert(<const int16_t*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == INT32:
        convert(<const int32_t*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == INT64:
        convert(<const int64_t*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == UINT8:
        convert(<const uint8_t*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == UINT16:
        convert(<const uint16_t*>field.data, field.stride, picked, n, out, out_stride)
    elif field.dtype == UINT32:
        convert(<const uint32_t*>field.data, field.stride, picked, n, out, out_stride)
    else:
        convert(<const uint64_t*>field.data, field.stride, picked, n, out, out_stride)


cdef inline Field field_of(const Cells* cells, Py_ssize_t column) noexcept nogil:
    cdef Field field = cells.first
    if cells.fields != NULL:
        return cells.fields[column]
    field.data += column * cells.column_stride
    return field


cdef inline double sparse_value(const Cells* cells, int64_t place) noexcept nogil:
    if cells.first.dtype == FLOAT32:
        return (<const float*>cells.first.data)[place]
    return (<const double*>cells.first.data)[place]


cdef double read_sparse(const Cells* cells, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef int64_t middle, low = cells.starts[row], end = cells.starts[row + 1], high = end
    while low < high:
        middle = (low + high) >> 1
        if cells.indices[middle] < column:
            low = middle + 1
        else:
            high = middle
    if low < end and cells.indices[low] == column:
        return sparse_value(cells, low)
    return 0


cdef double read_cell(const Cells* cells, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef double value = 0
    cdef Field field
    row = stored_row(cells, row)
    if cells.starts != NULL:
        return read_sparse(cells, row, column)
    field = field_of(cells, column)
    field.data += row * field.stride
    if field.dtype == FLOAT32:
        return (<const float*>field.data)[0]
    if field.dtype == FLOAT64:
        return (<const double*>field.data)[0]
    read_field(field, NULL, 1, &value, 1)
    return value


cdef void read_column(
    const Cells* cells, Py_ssize_t column, Py_ssize_t start, Py_ssize_t n, double* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    cdef Field field
    cdef Py_ssize_t i
    if cells.starts != NULL:
        for i in range(n):
            out[i * out_stride] = read_cell(cells, start + i, column)
        return
    field = field_of(cells, column)
    if cells.picked != NULL:
        read_field(field, cells.picked + start, n, out, out_stride)
    else:
        field.data += start * field.stride
        read_field(field, NULL, n, out, out_stride)


cdef void read_rows(
    const Cells* cells, Py_ssize_t column, const uint32_t* packed_rows, uint32_t row_mask, Py_ssize_t n, double* out
) noexcept nogil:
    """Read one column at these packed rows."""
    cdef int64_t rows[256]
    cdef Py_ssize_t i, size, start = 0
    if cells.starts != NULL:
        for i in range(n):
            out[i] = read_cell(cells, packed_rows[i] & row_mask, column)
        return
    cdef Field field = field_of(cells, column)
    if cells.picked == NULL and field.dtype == FLOAT32:
        for i in range(n):
            out[i] = (<const float*>(field.data + (packed_rows[i] & row_mask) * field.stride))[0]
        return
    while start < n:
        size = min(n - start, 256)
        for i in range(size):
            rows[i] = stored_row(cells, packed_rows[start + i] & row_mask)
        read_field(field, rows, size, out + start, 1)
        start += size


cdef bint holds_floats(const Cells* cells, Py_ssize_t column) noexcept nogil:
    return field_of(cells, column).dtype <= FLOAT64


cdef const char* floats_in_place(const Cells* cells, Py_ssize_t column, Py_ssize_t* stride) noexcept nogil:
    """Return a column's first cell, and set the bytes between its rows; NULL unless they are evenly spaced float32."""
    if cells.starts != NULL or cells.picked != NULL:
        return NULL
    cdef Field field = field_of(cells, column)
    stride[0] = field.stride
    return field.data if field.dtype == FLOAT32 else NULL


cdef bint is_packed(const Cells* cells) noexcept nogil:
    """Whether the cells are floats or doubles, row after row with nothing between."""
    return (
        cells.fields == NULL and cells.starts == NULL and cells.picked == NULL and cells.first.dtype <= FLOAT64
        and cells.column_stride == (4 if cells.first.dtype == FLOAT32 else 8)
        and cells.first.stride == cells.n_columns * cells.column_stride
    )


cdef inline int32_t slot_of(const Cells* cells, int64_t place) noexcept nogil:
    return cells.indices[place] if cells.slots == NULL else cells.slots[cells.indices[place]]


cdef bint scatter_rows(const Cells* shared, Py_ssize_t start, Py_ssize_t n, double* tile) noexcept nogil:
    cdef Cells cells = shared[0]
    cdef Py_ssize_t i, row, width = cells.n_columns
    cdef int64_t k
    cdef double value
    cdef bint finite = True, infinite
    for i in range(n):
        row = stored_row(&cells, start + i)
        infinite = False
        for k in range(cells.starts[row], cells.starts[row + 1]):
            value = sparse_value(&cells, k)
            tile[i * width + slot_of(&cells, k)] = value
            if unlikely(not abs(value) < INFINITY):
                finite = False
                infinite |= value == value
        if cells.slots != NULL:
            tile[(i + 1) * width - 1] = INFINITY if infinite else 0
    return finite


cdef bint read_tile(const Cells* cells, Py_ssize_t start, Py_ssize_t n, double* tile) noexcept nogil:
    """Copy `n` whole rows into `tile`, and say whether all is finite.

    For a sparse matrix the tile must hold zeros; `clear_tile` restores them.
    """
    cdef Py_ssize_t i, width = cells.n_columns
    cdef Field along = Field(NULL, cells.column_stride, cells.first.dtype, NULL, 0)
    if cells.starts != NULL:
        return scatter_rows(cells, start, n, tile)
    if cells.fields != NULL or llabs(cells.column_stride) > llabs(cells.first.stride):
        for i in range(width):
            read_column(cells, i, start, n, tile + i, width)
    elif cells.picked == NULL and cells.first.stride == width * cells.column_stride:
        along.data = cells.first.data + start * cells.first.stride
        read_field(along, NULL, n * width, tile, 1)
    else:
        for i in range(n):
            if i + 8 < n:
                prefetch(cells.first.data + stored_row(cells, start + i + 8) * cells.first.stride)
            along.data = cells.first.data + stored_row(cells, start + i) * cells.first.stride
            read_field(along, NULL, width, tile + i * width, 1)
    return all_finite(tile, False, n * width)


cdef void clear_tile(const Cells* cells, Py_ssize_t start, Py_ssize_t n, double* tile) noexcept nogil:
    cdef Py_ssize_t i, row
    cdef int64_t k
    if cells.starts == NULL:
        return
    for i in range(n):
        row = stored_row(cells, start + i)
        if cells.n_columns <= 8 * (cells.starts[row + 1] - cells.starts[row]):
            memset(tile + i * cells.n_columns, 0, 8 * cells.n_columns)
        else:
            for k in range(cells.starts[row], cells.starts[row + 1]):
                tile[i * cells.n_columns + slot_of(cells, k)] = 0


cdef int view_array(object array, Cells* cells) except -1:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef bint supported = view_matrix(&view, cells)
    PyBuffer_Release(&view)
    if not supported:
        raise TypeError(f"cannot read an array of {array.dtype} in place")
    return 0


cdef class Source:
    """A matrix, a list of equally long columns, or a canonical sparse matrix given as the tuple
    (row starts, column numbers, values, number of columns); perhaps only its `picked` rows.

    A column may be a pair of codes and the table of float32 in which they are looked up, -1 being its last place.
    Unsigned codes are bins, and their table is of float64.
    """

    def __cinit__(self, data, picked=None):
        cdef Cells single
        cdef Py_ssize_t i
        self.data = data
        self.picked = picked
        if isinstance(data, tuple):
            starts, indices, values, self.cells.n_columns = data
            self.cells.n_rows = len(starts) - 1
            self.cells.starts = <const int64_t*>address(starts, "int64", 1)
            self.cells.indices = <const int32_t*>address(indices, "int32", starts.max())
            narrow = values.dtype == np.float32
            self.cells.first.dtype = FLOAT32 if narrow else FLOAT64
            self.cells.first.data = <const char*>address(values, "float32" if narrow else "float64", starts.max())
        elif isinstance(data, list):
            self.cells.n_rows = len(data[0][0] if isinstance(data[0], tuple) else data[0])
            self.cells.n_columns = len(data)
            self.cells.fields = <Field*>calloc(len(data), sizeof(Field))
            if self.cells.fields == NULL:
                raise MemoryError()
            for i in range(len(data)):
                column, table = data[i] if isinstance(data[i], tuple) else (data[i], None)
                view_array(column[:, None], &single)
                if table is not None:
                    are_bins = UINT8 <= single.first.dtype <= UINT32
                    if not (are_bins or INT8 <= single.first.dtype <= INT32):
                        raise TypeError(f"cannot read codes of {column.dtype}")
                    single.first.table = address(table, "float64" if are_bins else "float32", 1)
                    single.first.last = len(table) - 1
                if single.n_rows != self.cells.n_rows:
                    raise ValueError("columns differ in length")
                self.cells.fields[i] = single.first
        else:
            view_array(data, &self.cells)
        if picked is not None:
            if len(picked) and not 0 <= picked.min() <= picked.max() < self.cells.n_rows:
                raise IndexError("a picked row is outside the table")
            self.cells.picked = <const int64_t*>address(picked, "int64", 0)
            self.cells.n_rows = len(picked)

    def __dealloc__(self):
        free(self.cells.fields)

    def __reduce__(self):
        return Source, (self.data, self.picked)

    @property
    def n_rows(self):
        return self.cells.n_rows

    @property
    def n_columns(self):
        return self.cells.n_columns

    @property
    def is_sparse(self):
        return self.cells.starts != NULL

    def take(self, rows):
        """These rows, without copying them."""
        rows = np.require(rows, np.int64, "CA")  # Dask unpacks an array at any address
        return Source(self.data, rows if self.picked is None else self.picked[rows])

    def column(self, Py_ssize_t column):
        if not 0 <= column < self.cells.n_columns:
            raise IndexError(f"there is no column {column}")
        values = np.empty(self.cells.n_rows)
        cdef double* out = <double*>address(values, "float64", 0)
        with nogil:
            read_column(&self.cells, column, 0, self.cells.n_rows, out, 1)
        return values

    def rows(self, Py_ssize_t start, Py_ssize_t stop):
        """Rows `start` to `stop` as a matrix of doubles."""
        stop = min(stop, self.cells.n_rows)
        if not 0 <= start <= stop:
            raise IndexError(f"there is no row {start}")
        values = np.zeros((stop - start, self.cells.n_columns))
        cdef double* out = <double*>address(values, "float64", 0)
        with nogil:
            read_tile(&self.cells, start, stop - start, out)
        return values
