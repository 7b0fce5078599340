"""Counting: the gradients of a node's rows are added to a cell for each code, and the cells made into a histogram.

This is most of the work of boosting, and goes as fast as the cells are reached. So a block of rows is first copied into
*words* of up to 8 codes, and then counted one word at a time, into cells that all fit the first-level cache. Where the
units allow, it is added to *narrow* bins of 8 bytes, which are emptied into the cells before a field could overflow.
"""

from libc.stdint cimport uint16_t, uint8_t
from libc.string cimport memcpy, memset

from fasttree.kernels.base.types cimport add_integers
from fasttree.kernels.boost.binned cimport PANEL_LANES

cdef extern from "counting.h" nogil:
    ctypedef struct Coming "ft_coming":
        const uint32_t* rows
        Py_ssize_t n
        const uint8_t* codes
        Py_ssize_t stride
        Py_ssize_t last_place
        const uint64_t* gradients
    void gather_words "ft_gather_words"(
        const uint8_t* codes, Py_ssize_t stride, const uint32_t* rows, Py_ssize_t n, const uint8_t* places, int n_words,
        uint64_t* words,
    )
    void add_words "ft_add_words"(
        const uint64_t* words, Py_ssize_t n, int n_lanes, bint wide, const int64_t* amounts, int64_t* bins,
        const Coming* coming,
    )
    int wide_amounts "ft_wide_amounts"(
        const float* gradients, Py_ssize_t n, double gradient_factor, double hessian_factor, int count_bits,
        int64_t* amounts,
    )
    int narrow_amounts "ft_narrow_amounts"(
        const float* gradients, Py_ssize_t n, double gradient_factor, double hessian_factor, uint64_t* amounts,
        int64_t* sizes,
    )
    int empty_narrow_bins "ft_empty_narrow_bins"(uint64_t* narrow, Py_ssize_t n, int count_bits, int64_t* cells)
    int add_vectors "ft_add_vectors"(
        int64_t* cells, const uint32_t* codes, const int64_t* amounts, Py_ssize_t n, Py_ssize_t width
    )
    enum: NARROW_COUNT_BITS "FT_NARROW_COUNT_BITS"
    enum: NARROW_SUM_BITS "FT_NARROW_SUM_BITS"

cdef enum:
    FEWEST_NARROW_ROWS = 768  # fewer do not repay emptying the bins

cdef struct Tile:  # some lanes of one panel, dealt evenly into words
    const Lane* lanes[PANEL_LANES]
    Py_ssize_t n_lanes
    Sums* cells
    int n_words
    uint8_t places[PANEL_LANES]  # for each byte of each word, from the first lane

cdef struct Cursor:  # in some ranges
    const uint32_t* rows
    const Range* ranges
    Py_ssize_t n_ranges
    Py_ssize_t done  # rows of the first range

cdef struct Load:  # of some narrow amounts
    int64_t n_rows
    int64_t gradients  # the sum of their sizes
    int64_t hessians


cdef inline void add_to(Sums* cell, Sums amount) noexcept nogil:
    add_integers(&cell.neg_gradient, amount.neg_gradient, amount.packed)


cdef Py_ssize_t next_block(Cursor* cursor, Py_ssize_t most, uint32_t* rows) noexcept nogil:
    """Copy the next rows, and return their number."""
    cdef Py_ssize_t size, n = 0
    while n < most and cursor.n_ranges > 0:
        size = min(<Py_ssize_t>cursor.ranges.n - cursor.done, most - n)
        memcpy(rows + n, cursor.rows + cursor.ranges.start + cursor.done, 4 * size)
        n += size
        cursor.done += size
        if cursor.done == cursor.ranges.n:
            cursor[0] = Cursor(cursor.rows, cursor.ranges + 1, cursor.n_ranges - 1, 0)
    return n


cdef void gather_gradients(Gradients gradients, const uint32_t* rows, Py_ssize_t n, Gradient* out) noexcept nogil:
    cdef Py_ssize_t i, width = gradients.n_outputs
    if width == 1:
        for i in range(n):
            out[i] = gradients.values[rows[i]]
    else:
        for i in range(n):
            memcpy(out + i * width, gradients.values + rows[i] * width, width * sizeof(Gradient))


cdef inline void find_wide_amounts(const Counting* counting, Py_ssize_t n, Counter* counter) noexcept nogil:
    cdef Units units = counting.units
    wide_amounts(
        <const float*>counter.gradients, n, units.gradient_factor, units.hessian_factor, units.count_bits,
        &counter.amounts.neg_gradient,
    )


cdef Load find_narrow_amounts(const Counting* counting, Py_ssize_t n, Counter* counter) noexcept nogil:
    cdef int64_t sizes[2]
    narrow_amounts(
        <const float*>counter.gradients, n, counting.units.gradient_factor, counting.units.hessian_factor,
        <uint64_t*>counter.amounts, sizes,
    )
    return Load(n, sizes[0], sizes[1])


cdef inline bint fits_narrow_bins(Load load) noexcept nogil:
    return load.n_rows < 1 << NARROW_COUNT_BITS and max(load.gradients, load.hessians) < 1 << NARROW_SUM_BITS


cdef void empty_narrow(const Counting* counting, const Tile* tile, uint64_t* narrow) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(tile.n_lanes):
        empty_narrow_bins(
            narrow + j * LANE_STRIDE, tile.lanes[j].n_codes, counting.units.count_bits,
            &tile.cells[j * LANE_STRIDE].neg_gradient,
        )


cdef inline Py_ssize_t first_lane_of(const Tile* tile, int word) noexcept nogil:
    return tile.n_lanes * word // tile.n_words


cdef void deal_into_words(Tile* tile) noexcept nogil:
    cdef Py_ssize_t j, first
    cdef int word
    tile.n_words = <int>(tile.n_lanes + 7) // 8
    memset(tile.places, 0, PANEL_LANES)
    for word in range(tile.n_words):
        first = first_lane_of(tile, word)
        for j in range(first, first_lane_of(tile, word + 1)):
            tile.places[8 * word + j - first] = <uint8_t>(tile.lanes[j].codes - tile.lanes[0].codes)


cdef void add_block(const Tile* tile, Counter* counter, Py_ssize_t n, bint wide, Coming coming) noexcept nogil:
    """Add the gathered words, one word of all rows at a time. Each of these passes fetches a share of the next rows."""
    cdef Py_ssize_t first, n_coming = coming.n
    cdef int64_t* bins
    cdef int word
    for word in range(tile.n_words):
        first = first_lane_of(tile, word)
        bins = &tile.cells[first * LANE_STRIDE].neg_gradient if wide else <int64_t*>counter.narrow + first * LANE_STRIDE
        coming.n = n_coming * (word + 1) // tile.n_words - n_coming * word // tile.n_words
        add_words(
            counter.words + word * WORD_STRIDE, n, <int>(first_lane_of(tile, word + 1) - first), wide,
            &counter.amounts.neg_gradient, bins, &coming,
        )
        coming.rows += coming.n


cdef void count_words(
    const Counting* counting, Tile* tile, Cursor cursor, bint narrow, Counter* counter
) noexcept nogil:
    """Count lanes of one byte, for one output."""
    cdef const uint8_t* codes = <const uint8_t*>tile.lanes[0].codes
    cdef uint32_t* rows = counter.rows
    cdef uint32_t* next_rows = counter.rows + BLOCK_ROWS
    cdef Load block, load = Load(0, 0, 0)
    cdef Coming coming = Coming(
        NULL, 0, codes, tile.lanes[0].stride, tile.lanes[tile.n_lanes - 1].codes - tile.lanes[0].codes,
        <const uint64_t*>counting.gradients.values,
    )
    cdef Py_ssize_t n = next_block(&cursor, BLOCK_ROWS // 8, rows)  # nothing fetches the first block early
    cdef bint wide
    deal_into_words(tile)
    while n > 0:
        coming.rows, coming.n = next_rows, next_block(&cursor, min(2 * n, <Py_ssize_t>BLOCK_ROWS), next_rows)
        gather_words(codes, coming.stride, rows, n, tile.places, tile.n_words, counter.words)
        gather_gradients(counting.gradients, rows, n, counter.gradients)
        if narrow:
            block = find_narrow_amounts(counting, n, counter)
        wide = not (narrow and fits_narrow_bins(block))
        if wide:
            find_wide_amounts(counting, n, counter)
        else:
            load = Load(load.n_rows + n, load.gradients + block.gradients, load.hessians + block.hessians)
            if not fits_narrow_bins(load):
                empty_narrow(counting, tile, counter.narrow)
                load = block
        add_block(tile, counter, n, wide, coming)
        rows, next_rows, n = next_rows, rows, coming.n
    if load.n_rows > 0:
        empty_narrow(counting, tile, counter.narrow)


cdef void gather_codes(const Lane* lane, const uint32_t* rows, Py_ssize_t n, uint32_t* out) noexcept nogil:
    cdef Py_ssize_t i, stride = lane.stride
    if lane.code_size == 1:
        for i in range(n):
            out[i] = (<const uint8_t*>lane.codes)[rows[i] * stride]
    elif lane.code_size == 2:
        for i in range(n):
            out[i] = (<const uint16_t*>lane.codes)[rows[i]]
    else:
        for i in range(n):
            out[i] = (<const uint32_t*>lane.codes)[rows[i]]


cdef void count_lane_by_lane(
    const Counting* counting, const Tile* tile, Cursor cursor, Counter* counter
) noexcept nogil:
    """Count lanes of any size, for any number of outputs."""
    cdef Py_ssize_t i, j, n_outputs = counting.gradients.n_outputs, most = max(BLOCK_ROWS // n_outputs, 1)
    cdef Py_ssize_t n = next_block(&cursor, most, counter.rows)
    cdef uint32_t* codes = counter.rows + BLOCK_ROWS
    cdef Sums* cells
    while n > 0:
        gather_gradients(counting.gradients, counter.rows, n, counter.gradients)
        find_wide_amounts(counting, n * n_outputs, counter)
        cells = tile.cells
        for j in range(tile.n_lanes):
            gather_codes(tile.lanes[j], counter.rows, n, codes)
            if n_outputs > 1:
                add_vectors(&cells.neg_gradient, codes, &counter.amounts.neg_gradient, n, 2 * n_outputs)
            else:
                for i in range(n):
                    add_to(cells + codes[i], counter.amounts[i])
            cells += n_cells(tile.lanes[j], n_outputs)
        n = next_block(&cursor, most, counter.rows)


cdef void count_lanes(
    const Counting* counting, const int32_t* lanes, Py_ssize_t n_lanes, const Range* ranges, Py_ssize_t n_ranges,
    Counter* counter, Sums* cells,
) noexcept nogil:
    """Add the rows of some ranges to the cells of some lanes, which are listed in rising order."""
    cdef const Lane* all_lanes = counting.layout.lanes
    cdef const Lane* lane
    cdef Cursor cursor = Cursor(counting.segments.rows, ranges, n_ranges, 0)
    cdef Tile tile
    cdef Py_ssize_t j, n_rows = 0
    for j in range(n_ranges):
        n_rows += ranges[j].n
    tile.n_lanes, tile.cells = 0, cells
    for j in range(n_lanes):
        tile.lanes[tile.n_lanes] = lane = &all_lanes[lanes[j]]
        tile.n_lanes += 1
        cells += n_cells(lane, counting.gradients.n_outputs)
        if j < n_lanes - 1 and all_lanes[lanes[j + 1]].panel == lane.panel:
            continue
        if lane.code_size == 1 and counting.gradients.n_outputs == 1:
            count_words(counting, &tile, cursor, counting.units.narrow and n_rows >= FEWEST_NARROW_ROWS, counter)
        else:
            count_lane_by_lane(counting, &tile, cursor, counter)
        tile.n_lanes, tile.cells = 0, cells


cdef void sum_cells(const Lane* lane, Py_ssize_t n_outputs, const Sums* cells, Sums* total) noexcept nogil:
    """Set `total` to the sums of all a lane's rows, for each output."""
    cdef Py_ssize_t code, k
    cdef Sums own
    for k in range(n_outputs):
        own = Sums(0, 0)
        for code in range(lane.n_codes):
            own.neg_gradient += cells[code * n_outputs + k].neg_gradient
            own.packed += cells[code * n_outputs + k].packed
        total[k] = own


cdef void unfold(
    const BinnedColumn* column, Py_ssize_t n_outputs, const Sums* cells, const Sums* total, Sums* out
) noexcept nogil:
    """Fill the empty cells `out` of one column from those of its bundle. Its usual bin has the rest of the `total`."""
    cdef Py_ssize_t i, k, code
    cdef Sums rest, cell
    for k in range(n_outputs):
        rest = total[k]
        for i in range(column.n_other_codes):
            code = column.other_codes[i]
            cell = cells[code * n_outputs + k]
            add_to(out + column.bin_of_code[code] * n_outputs + k, cell)
            rest.neg_gradient -= cell.neg_gradient
            rest.packed -= cell.packed
        out[column.usual_bin * n_outputs + k] = rest


cdef void accumulate(Sums* cells, Py_ssize_t n_bins, Py_ssize_t n_outputs, int64_t* running) noexcept nogil:
    """Write one column's part of a histogram, and leave its cells empty."""
    cdef int64_t neg_gradient, packed
    cdef Sums* cell
    cdef Py_ssize_t i, k
    for k in range(n_outputs):
        neg_gradient = packed = 0
        cell = cells + k
        for i in range(n_bins):
            neg_gradient += cell.neg_gradient
            packed += cell.packed
            cell[0] = Sums(0, 0)
            running[i], running[n_bins + i] = neg_gradient, packed
            cell += n_outputs
        running += 2 * n_bins
