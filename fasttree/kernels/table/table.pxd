from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.types cimport Entry, are_apart
from fasttree.kernels.table.source cimport Source

cdef enum:  # how a column is stored
    CODE8 = 1   # a code for each row: the rank of its value, bin or level,
    CODE16 = 2  # in as many bytes as the constant says
    CODE32 = 4
    SPARSE = 16  # entries, in the order of their rows, for those that are not zero
    RAW = 32    # not stored: read from the source

cdef struct FlagWords:  # see histogram/flag_columns.pyx
    uint64_t* words
    Py_ssize_t number
    Py_ssize_t n_flags
    int32_t columns[64]

cdef struct Column:
    int storage
    bint categorical
    bint binned         # a code stands for a range of values
    int cross_fitted    # 1 if a code is 2 * level + the half of the table that the row is in
    uint32_t missing    # the key of a missing value: the number of codes, unless RAW
    char* codes
    Py_ssize_t stride   # in codes
    Entry* entries        # SPARSE only,
    Py_ssize_t n_entries
    uint32_t zero         # with the code of 0
    const double* values  # the highest value of each code; NULL: read the source
    uint8_t* reach        # C4.5, for ranks: how many codes below each are too close to cut between,
    uint32_t close_codes  # and the most that any code has
    const Column* coarse  # the same column in a byte of bins, for the search by bounds; or NULL
    int64_t contents
    const FlagWords* flags  # or NULL
    int flag_bit

cdef class Table:
    cdef Column* columns
    cdef readonly Source source
    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t n_columns
    cdef list arrays
    cdef const int32_t* listed(self, object columns) except? NULL
    cdef void* keep(self, object array) except? NULL

cdef void inspect(Column* column, const double* values, Py_ssize_t n) noexcept nogil


cdef inline Py_ssize_t n_bins(const Column* column) noexcept nogil:
    return (<Py_ssize_t>column.missing + 1) << column.cross_fitted


cdef inline uint32_t code_at(const Column* column, Py_ssize_t row) noexcept nogil:
    if column.storage == CODE8:
        return (<const uint8_t*>column.codes)[row * column.stride]
    if column.storage == CODE16:
        return (<const uint16_t*>column.codes)[row * column.stride]
    return (<const uint32_t*>column.codes)[row * column.stride]


cdef inline const Column* counted_form(const Column* column) noexcept nogil:
    """Return the form of a column that histograms count: its coarse bins if it has them."""
    return column if column.coarse == NULL else column.coarse


cdef inline void find_close_codes(Column* column) noexcept nogil:
    cdef uint32_t code, first = 0
    column.close_codes = 0
    for code in range(column.missing):
        while first < code and are_apart(column.values[first], column.values[code]):
            first += 1
        column.close_codes = max(column.close_codes, code - first)
        if column.reach != NULL:
            column.reach[code] = <uint8_t>(code - first)


cdef inline bint are_close(const Column* column, uint32_t low, uint32_t high) noexcept nogil:
    """Whether two different codes are too close for C4.5 to cut between."""
    return high - low - 1 < column.close_codes and not are_apart(column.values[low], column.values[high])
