from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

cdef struct Field:
    const char* data
    Py_ssize_t stride
    int dtype
    # If not NULL, the data are places in this table: of floats for signed places, and of doubles for unsigned ones.
    const void* table
    uint64_t last  # its last place, for which any place outside it stands

cdef struct Cells:
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    Field* fields            # one for each column, or NULL for a matrix:
    Field first              # its first column,
    Py_ssize_t column_stride  # and the bytes from one column to the next
    const int64_t* picked    # the rows in use, or NULL for all
    # A sparse matrix, compressed by row, has `starts`; its values are `first`.
    const int64_t* starts
    const int32_t* indices
    # If not NULL, each of its columns' place in a narrower tile. The last place takes those that
    # are not wanted, and then says whether the row holds infinity.
    const int32_t* slots

cdef bint view_matrix(Py_buffer* view, Cells* cells) noexcept
cdef void read_column(
    const Cells* cells, Py_ssize_t column, Py_ssize_t start, Py_ssize_t n, double* out,
    Py_ssize_t out_stride,
) noexcept nogil
cdef bint read_tile(const Cells* cells, Py_ssize_t start, Py_ssize_t n, double* tile) noexcept nogil
cdef bint holds_floats(const Cells* cells, Py_ssize_t column) noexcept nogil
cdef const char* floats_in_place(const Cells* cells, Py_ssize_t column, Py_ssize_t* stride) noexcept nogil
cdef bint is_packed(const Cells* cells) noexcept nogil
cdef void clear_tile(const Cells* cells, Py_ssize_t start, Py_ssize_t n, double* tile) noexcept nogil
cdef double read_cell(const Cells* cells, Py_ssize_t row, Py_ssize_t column) noexcept nogil
cdef void read_rows(
    const Cells* cells, Py_ssize_t column, const uint32_t* packed_rows, uint32_t row_mask, Py_ssize_t n, double* out
) noexcept nogil

cdef extern from "vector.h" nogil:  # of `n` floats if `single`, or else doubles
    bint all_finite "ft_all_finite"(const void* values, bint single, Py_ssize_t n)
    bint any_infinite "ft_any_infinite"(const void* values, bint single, Py_ssize_t n)

cdef class Source:
    cdef Cells cells
    cdef readonly object data
    cdef readonly object picked


cdef inline Py_ssize_t stored_row(const Cells* cells, Py_ssize_t row) noexcept nogil:
    return row if cells.picked == NULL else cells.picked[row]
