"""The inner loops of counting: some rows into the empty histograms of columns that are stored alike."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t
from libc.string cimport memcpy

from fasttree.kernels.base.types cimport add_doubles, add_integers, prefetch
from fasttree.kernels.split.node cimport Target, add_to_bin, label_of, weight_of
from fasttree.kernels.table.table cimport CODE16

cdef enum:
    AHEAD = 24    # rows fetched early: enough to cover a miss to memory
    ABREAST = 4   # rows in flight; more would spill the registers

cdef struct Row:
    Py_ssize_t offset
    Py_ssize_t label
    int64_t packed  # a whole weight or hessian, with a count of 1
    int64_t descent
    double weight
    double total
    double square

# What a row adds to its bin. These types only choose the code.
cdef struct TwoClasses:
    char unused
cdef struct WholeClasses:
    char unused
cdef struct Classes:
    char unused
cdef struct Numbers:
    char unused
cdef struct WithSquares:
    char unused
cdef struct Gradients:
    char unused

ctypedef fused Layout:
    TwoClasses
    WholeClasses
    Classes
    Numbers
    WithSquares
    Gradients

ctypedef fused Code:
    uint8_t
    uint16_t


cdef inline void count_rows(
    Code _code, Layout* _layout, const Node* node, const Batch* batch, Py_ssize_t stride, const uint32_t* tags, int n
) noexcept nogil:
    """Up to ABREAST rows. Their bins are found before any is added to, so that no load waits for a store."""
    cdef const Target* target = node.target
    cdef Row rows[ABREAST]
    cdef Py_ssize_t codes[ABREAST]
    cdef Py_ssize_t width = 4 if Layout is WithSquares else target.bin_width
    cdef double* bins
    cdef int i, j
    for i in range(n):
        rows[i].offset = (tags[i] & target.row_mask) * stride
        rows[i].weight = weight_of(node, tags[i])
        if Layout is Gradients:
            rows[i].descent = target.gradients[tags[i]].descent
            rows[i].packed = counted_hessian(target.gradients[tags[i]])
        elif Layout is Numbers or Layout is WithSquares:
            rows[i].total = rows[i].weight * (target.y[tags[i]] - node.centre[0])
            rows[i].square = rows[i].total * (target.y[tags[i]] - node.centre[0])
        else:
            rows[i].label = tags[i] >> 31 if Layout is TwoClasses else <uint32_t>label_of(target, tags[i])
            rows[i].packed = <int64_t>rows[i].weight + (1LL << 32)
    for j in range(batch.n):
        bins = batch.bins[j]
        for i in range(n):
            codes[i] = (<const Code*>batch.codes[j])[rows[i].offset]
        for i in range(n):
            if Layout is TwoClasses:
                (<uint32_t*>bins)[2 * codes[i] + rows[i].label] += 1
            elif Layout is Gradients:
                add_integers(<int64_t*>bins + 2 * codes[i], rows[i].descent, rows[i].packed)
            elif Layout is WholeClasses:
                (<int64_t*>bins)[codes[i] * width + rows[i].label] += rows[i].packed
            elif Layout is Classes:
                bins[codes[i] * width + rows[i].label] += rows[i].weight
            else:
                add_doubles(bins + codes[i] * width, rows[i].total, rows[i].weight)
            if Layout is WithSquares:
                add_doubles(bins + codes[i] * width + 2, rows[i].square, 1)
        if Layout is Classes or Layout is Numbers:
            for i in range(n if target.weighted else 0):
                bins[codes[i] * width + width - 1] += 1


cdef inline void count_as(
    Code code, Layout* layout, const Node* shared, const Batch* batch, Py_ssize_t stride
) noexcept nogil:
    cdef Target target = shared.target[0]  # copies, which the compiler can see that the bins do not overlap
    cdef Node node = shared[0]
    cdef Py_ssize_t i, row, start = 0
    node.target = &target
    while start + ABREAST <= node.n:
        if stride > 1 and start + AHEAD + ABREAST <= node.n:  # stored row by row
            for i in range(ABREAST):
                row = node.tags[start + AHEAD + i] & target.row_mask
                prefetch(<const Code*>batch.codes[0] + row * stride)
                prefetch(<const Code*>batch.codes[batch.n - 1] + row * stride)
                if Layout is Numbers or Layout is WithSquares:
                    prefetch(target.y + row)
                elif Layout is Gradients:
                    prefetch(target.gradients + row)
        count_rows(code, layout, &node, batch, stride, node.tags + start, ABREAST)
        start += ABREAST
    for i in range(start, node.n):
        count_rows(code, layout, &node, batch, stride, node.tags + i, 1)


cdef void widen_counts(double* bins, Py_ssize_t n) noexcept nogil:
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


cdef void unpack_gradients(const int64_t* pairs, double* bins, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t descent, packed
    for i in range(n - 1, -1, -1):  # from the end, since the two overlap
        descent, packed = pairs[2 * i], pairs[2 * i + 1]
        bins[3 * i] = descent
        bins[3 * i + 1] = packed >> COUNT_BITS
        bins[3 * i + 2] = packed & ((1 << COUNT_BITS) - 1)


cdef inline void count_codes(Code code, const Node* node, const Batch* batch, Py_ssize_t stride) noexcept nogil:
    cdef const Target* target = node.target
    cdef Py_ssize_t i, j, offset
    cdef Batch aligned
    cdef bint fits = node.weights.mask == 0 or (node.weights.shift > 0 and node.n < 1 << 23)  # 31 bits hold the sum
    if target.n_outputs > 1:
        for i in range(node.n):
            offset = (node.tags[i] & target.row_mask) * stride
            for j in range(batch.n):
                add_to_bin(node, node.tags[i], batch.bins[j] + (<const Code*>batch.codes[j])[offset] * target.bin_width)
    elif target.gradients != NULL:
        aligned = batch[0]
        for j in range(batch.n):
            aligned.bins[j] += (<size_t>batch.bins[j] >> 3) & 1  # so that no pair lies across two cache lines
        count_as(code, <Gradients*>NULL, node, &aligned, stride)
        for j in range(batch.n):
            unpack_gradients(<const int64_t*>aligned.bins[j], batch.bins[j], batch.sizes[j])
    elif target.has_squares:
        count_as(code, <WithSquares*>NULL, node, batch, stride)
    elif target.n_classes == 0:
        count_as(code, <Numbers*>NULL, node, batch, stride)
    elif target.bin_width == 2 and node.weights.mask == 0 and node.n >= batch.sizes[0]:  # half the memory to reach
        count_as(code, <TwoClasses*>NULL, node, batch, stride)
        for j in range(batch.n):
            widen_counts(batch.bins[j], 2 * batch.sizes[j])
    elif fits and node.n >= batch.sizes[0] * target.bin_width:  # integers add faster, but must be unpacked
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
