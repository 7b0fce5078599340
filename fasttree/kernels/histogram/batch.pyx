"""The inner loops of counting: some rows into the empty histograms of columns that are stored alike."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint8_t
from libc.string cimport memcpy

from fasttree.kernels.base.types cimport add_doubles, prefetch
from fasttree.kernels.split.node cimport Target, add_to_bin, label_of, weight_of
from fasttree.kernels.table.table cimport CODE16

cdef enum:
    AHEAD = 24    # rows fetched early: enough to cover a miss to memory
    ABREAST = 4   # rows in flight; more would spill the registers

cdef struct RowAmounts:
    Py_ssize_t offset
    Py_ssize_t label
    int64_t packed  # a whole weight, with a count of 1 above it
    double weight
    double total
    double square

# What a row adds to its bin. These types only choose the code.
cdef struct TwoCounts:
    char unused
cdef struct WholeClasses:
    char unused
cdef struct Classes:
    char unused
cdef struct NumberSums:
    char unused
cdef struct WithSquares:
    char unused

ctypedef fused BinLayout:
    TwoCounts
    WholeClasses
    Classes
    NumberSums
    WithSquares

ctypedef fused Code:
    uint8_t
    uint16_t


cdef inline void count_rows(
    Code _code, BinLayout* _layout, const Node* node, const Batch* batch, Py_ssize_t stride,
    const uint32_t* packed_rows, int n,
) noexcept nogil:
    """Add up to ABREAST rows to their bins, which are all found first so that no load waits for a store."""
    cdef const Target* target = node.target
    cdef RowAmounts rows[ABREAST]
    cdef Py_ssize_t codes[ABREAST]
    cdef Py_ssize_t width = 4 if BinLayout is WithSquares else target.bin_width
    cdef double* bins
    cdef int i, j
    for i in range(n):
        rows[i].offset = (packed_rows[i] & target.row_mask) * stride
        rows[i].weight = weight_of(node, packed_rows[i])
        if BinLayout is NumberSums or BinLayout is WithSquares:
            rows[i].total = rows[i].weight * (target.y[packed_rows[i]] - node.centre[0])
            rows[i].square = rows[i].total * (target.y[packed_rows[i]] - node.centre[0])
        elif BinLayout is TwoCounts:
            rows[i].label = packed_rows[i] >> 31
        else:
            rows[i].label = <uint32_t>label_of(target, packed_rows[i])
            rows[i].packed = <int64_t>rows[i].weight + (1LL << 32)
    for j in range(batch.n):
        bins = batch.bins[j]
        for i in range(n):
            codes[i] = (<const Code*>batch.codes[j])[rows[i].offset]
        for i in range(n):
            if BinLayout is TwoCounts:
                (<uint32_t*>bins)[2 * codes[i] + rows[i].label] += 1
            elif BinLayout is WholeClasses:
                (<int64_t*>bins)[codes[i] * width + rows[i].label] += rows[i].packed
            elif BinLayout is Classes:
                bins[codes[i] * width + rows[i].label] += rows[i].weight
            else:
                add_doubles(bins + codes[i] * width, rows[i].total, rows[i].weight)
            if BinLayout is WithSquares:
                add_doubles(bins + codes[i] * width + 2, rows[i].square, 1)
        if BinLayout is Classes or BinLayout is NumberSums:
            if target.weighted:
                for i in range(n):
                    bins[codes[i] * width + width - 1] += 1


cdef inline void count_as(
    Code code, BinLayout* layout, const Node* shared, const Batch* batch, Py_ssize_t stride
) noexcept nogil:
    """Count all the node's rows into bins of one layout."""
    cdef Target target = shared.target[0]  # copies, which the compiler can see that the bins do not overlap
    cdef Node node = shared[0]
    cdef Py_ssize_t i, row, start = 0
    node.target = &target
    while start + ABREAST <= node.n:
        if stride > 1 and start + AHEAD + ABREAST <= node.n:  # stored row by row
            for i in range(ABREAST):
                row = node.packed_rows[start + AHEAD + i] & target.row_mask
                prefetch(<const Code*>batch.codes[0] + row * stride)
                prefetch(<const Code*>batch.codes[batch.n - 1] + row * stride)
                if BinLayout is NumberSums or BinLayout is WithSquares:
                    prefetch(target.y + row)
        count_rows(code, layout, &node, batch, stride, node.packed_rows + start, ABREAST)
        start += ABREAST
    for i in range(start, node.n):
        count_rows(code, layout, &node, batch, stride, node.packed_rows + i, 1)


cdef void widen_counts(double* bins, Py_ssize_t n) noexcept nogil:
    """Turn `n` 32-bit counts into doubles, in place."""
    cdef int32_t counts[512]
    cdef Py_ssize_t i, size
    while n > 0:  # from the end, so that no double overwrites a count that is still needed
        size = min(n, 512)
        n -= size
        memcpy(counts, <int32_t*>bins + n, 4 * size)
        for i in range(size):
            bins[n + i] = counts[i]


cdef void unpack_counts(const Target* target, double* bins, Py_ssize_t n) noexcept nogil:
    """Turn integers, with any count of rows in their upper halves, into the doubles that bins are."""
    cdef const int64_t* packed = <const int64_t*>bins
    cdef Py_ssize_t i, k, width = target.bin_width
    cdef int64_t rows
    if not target.weighted:
        for i in range(n * width):
            bins[i] = <int32_t>packed[i]
        return
    for i in range(n):
        rows = 0
        for k in range(i * width, (i + 1) * width - 1):
            rows += packed[k] >> 32
            bins[k] = <int32_t>packed[k]
        bins[(i + 1) * width - 1] = rows


cdef inline void count_codes(Code code, const Node* node, const Batch* batch, Py_ssize_t stride) noexcept nogil:
    """Count the batch in the narrowest layout that holds the node's sums, and leave its bins as doubles."""
    cdef const Target* target = node.target
    cdef Py_ssize_t i, j, offset
    if target.n_outputs > 1:
        for i in range(node.n):
            offset = (node.packed_rows[i] & target.row_mask) * stride
            for j in range(batch.n):
                add_to_bin(
                    node, node.packed_rows[i], batch.bins[j] + (<const Code*>batch.codes[j])[offset] * target.bin_width
                )
    elif target.has_squares:
        count_as(code, <WithSquares*>NULL, node, batch, stride)
    elif target.n_classes == 0:
        count_as(code, <NumberSums*>NULL, node, batch, stride)
    elif target.bin_width == 2 and node.weights.mask == 0 and node.n >= batch.sizes[0]:  # half the memory to reach
        count_as(code, <TwoCounts*>NULL, node, batch, stride)
        for j in range(batch.n):
            widen_counts(batch.bins[j], 2 * batch.sizes[j])
    elif fits_31_bits(node) and node.n >= batch.sizes[0] * target.bin_width:  # faster, but must be unpacked
        count_as(code, <WholeClasses*>NULL, node, batch, stride)
        for j in range(batch.n):
            unpack_counts(target, batch.bins[j], batch.sizes[j])
    else:
        count_as(code, <Classes*>NULL, node, batch, stride)


cdef void count_batch(const Node* node, const Batch* batch) noexcept nogil:
    if batch.storage == CODE16:
        count_codes(<uint16_t>0, node, batch, batch.stride)
    else:
        count_codes(<uint8_t>0, node, batch, batch.stride)
