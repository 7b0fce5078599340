# The table that boosting reads.
#
# Each column has a *bin* for each row: its stretch of values or its level, with a last bin for missing values.
# A *lane* stores a *code* for each row. That is the bin of one column; or in a *bundle* of columns that have few
# values, such as one-hot ones, a number for the combination of their bins. So one addition counts them all.
# A *panel* is up to PANEL_LANES lanes of one byte, stored row by row. A wider lane is a panel by itself.

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t

cdef enum:
    PANEL_LANES = 32  # half a cache line of a row, and about as many histograms as stay near the core

cdef struct Lane:
    const char* codes
    Py_ssize_t stride    # in codes
    int code_size        # in bytes
    int panel
    Py_ssize_t n_codes
    const uint8_t* copy  # the same codes side by side, for partitioning; or NULL
    const int32_t* columns
    Py_ssize_t n_columns

cdef struct BinnedColumn:
    bint categorical
    bint binned          # a bin stands for a range of values
    int cross_fitted     # 1 if a bin is 2 * level + the half of the table that the row is in
    uint32_t missing     # the number of stretches or levels, and so the place of missing values after them
    Py_ssize_t n_bins
    const double* uppers  # the highest value of each stretch
    Py_ssize_t start      # the number of bins in the columns before it
    int32_t lane
    const uint8_t* bin_of_code  # NULL unless it is in a bundle. Then also:
    int usual_bin               # the bin of most codes,
    const uint8_t* other_codes  # and the codes of the other bins
    Py_ssize_t n_other_codes

cdef struct Layout:
    Py_ssize_t n_rows
    Py_ssize_t n_lanes
    Py_ssize_t n_columns
    Py_ssize_t n_bins     # of all columns
    Py_ssize_t most_bins  # of a column or a lane
    Lane* lanes
    BinnedColumn* columns

cdef class BinnedTable:
    cdef Layout layout
    cdef Py_ssize_t copies_left
    cdef list arrays
    cdef void* keep(self, object array) except? NULL
    cdef int add_lane(self, object lane, Py_ssize_t number, int panel, object codes, Py_ssize_t place) except -1
    cdef int copy_lane(self, Py_ssize_t number) except -1

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t
