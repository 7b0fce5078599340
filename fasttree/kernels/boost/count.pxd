from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree.kernels.boost.binned cimport BinnedColumn, Lane, Layout
from fasttree.kernels.boost.scores cimport Gradient
from fasttree.kernels.boost.segments cimport Gradients, Range, Segments
from fasttree.kernels.boost.units cimport Sums, Units

cdef extern from "counting.h" nogil:
    enum: BLOCK_ROWS "FT_BLOCK_ROWS"
    enum: WORD_STRIDE "FT_WORD_STRIDE"
    enum: LANE_STRIDE "FT_LANE_STRIDE"

cdef struct Counting:  # what is the same for every node of a tree
    const Layout* layout
    const Segments* segments
    Gradients gradients
    Units units

cdef struct Counter:  # one thread's memory
    # These are 0 between uses.
    Sums* cells          # for each of some lanes in turn, for each code, for each output
    uint64_t* narrow     # LANE_STRIDE bins for each lane of a panel
    Sums* unfolded       # the cells of one column of a bundle; then, not 0, the sums of all its rows
    # These are for a block of rows, or for one row if it has more outputs than that.
    uint32_t* rows       # of two blocks
    uint64_t* words      # four, WORD_STRIDE apart
    Gradient* gradients
    Sums* amounts        # what each row adds

cdef void count_lanes(
    const Counting* counting, const int32_t* lanes, Py_ssize_t n_lanes, const Range* ranges, Py_ssize_t n_ranges,
    Counter* counter, Sums* cells,
) noexcept nogil
cdef void sum_cells(const Lane* lane, Py_ssize_t n_outputs, const Sums* cells, Sums* total) noexcept nogil
cdef void unfold(
    const BinnedColumn* column, Py_ssize_t n_outputs, const Sums* cells, const Sums* total, Sums* out
) noexcept nogil
cdef void accumulate(Sums* cells, Py_ssize_t n_bins, Py_ssize_t n_outputs, int64_t* running) noexcept nogil


cdef inline Py_ssize_t n_cells(const Lane* lane, Py_ssize_t n_outputs) noexcept nogil:
    """The room from a lane's first cell to that of the next lane."""
    return LANE_STRIDE if lane.code_size == 1 and n_outputs == 1 else lane.n_codes * n_outputs


cdef inline int64_t* column_in(int64_t* histogram, const BinnedColumn* column, Py_ssize_t n_outputs) noexcept nogil:
    """A *histogram* has for each column and output the running sums of negative gradients over its bins, and then
    those of packed hessians. Running sums subtract as well as any, and each cut can be read off them."""
    return histogram + 2 * column.start * n_outputs
