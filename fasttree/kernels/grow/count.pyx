"""Histograms: a node's rows counted into one bin for each code of a column.

An open node keeps its histograms, so that its larger child's come by subtraction, only while they
take at most two bytes for each of its cells. Open nodes share no rows, so that bounds the memory
for any depth and number of classes, and by a rule that does not depend on threads.
"""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fasttree.kernels.base.team cimport fail, run
from fasttree.kernels.base.types cimport CART, OUT_OF_MEMORY, add_doubles, bit_at, prefetch
from fasttree.kernels.grow.flags cimport count_flags, is_flag
from fasttree.kernels.grow.growth cimport constant_bits
from fasttree.kernels.split.node cimport Target, add_to_bin, adds_up, extra_of, label_of, weight_of
from fasttree.kernels.table.table cimport CODE16, CODE8, Column, counted_form

cdef enum:
    MOST_DOUBLES = 1 << 23  # in one node's histograms; columns beyond that are sorted
    BATCH = 64              # columns counted in one pass over the rows
    AHEAD = 24              # rows fetched early: enough to cover a miss to memory
    ABREAST = 4             # rows in flight; more would spill the registers

cdef struct Batch:
    int n
    const char* codes[BATCH]
    double* bins[BATCH]
    Py_ssize_t sizes[BATCH]

cdef struct Row:
    Py_ssize_t offset
    Py_ssize_t label
    int64_t packed  # a whole weight, and above it a count of 1
    double weight
    double total
    double square

cdef struct Counting:
    const Growth* growth
    const Node* node
    const int32_t* columns
    Py_ssize_t n_columns
    Py_ssize_t n_parts
    double* bins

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

ctypedef fused Layout:
    TwoClasses
    WholeClasses
    Classes
    Numbers
    WithSquares

ctypedef fused Code:
    uint8_t
    uint16_t


cdef void plan_histograms(Growth* growth, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t c, size
    cdef bint possible = (
        growth.problem.learner == CART and adds_up(&growth.problem.target) and not growth.problem.limits.random_splits
    )
    growth.problem.bins_size = growth.n_binned = 0
    for c in range(growth.problem.n_columns):
        size = n_bins(counted_form(&growth.problem.columns[c])) * growth.problem.target.bin_width
        growth.problem.bin_start[c] = growth.problem.bins_size
        if (
            possible and counted_form(&growth.problem.columns[c]).storage <= CODE16
            and is_counted(&growth.problem, c, n_rows) and growth.problem.bins_size + size <= MOST_DOUBLES
        ):
            growth.problem.bins_size += size
            growth.n_binned += 1
        else:
            growth.problem.bin_start[c] = -1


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
        if Layout is Numbers or Layout is WithSquares:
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


cdef inline void count_batch(Code code, const Node* node, const Batch* batch, Py_ssize_t stride) noexcept nogil:
    cdef const Target* target = node.target
    cdef Py_ssize_t i, j, offset
    cdef bint fits = node.weights.mask == 0 or (node.weights.shift > 0 and node.n < 1 << 23)  # 31 bits hold the sum
    if target.n_outputs > 1:
        for i in range(node.n):
            offset = (node.tags[i] & target.row_mask) * stride
            for j in range(batch.n):
                add_to_bin(node, node.tags[i], batch.bins[j] + (<const Code*>batch.codes[j])[offset] * target.bin_width)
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


cdef inline int block_of(const Column* column) noexcept nogil:
    """Columns of one block have the same storage and stride."""
    return 0 if column.storage == CODE8 and column.stride == 1 else column.storage


cdef void count_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef Counting* job = <Counting*>context
    cdef const Growth* growth = job.growth
    cdef const Column* column
    cdef Batch batch
    cdef Py_ssize_t j, stride = 1, first = job.n_columns * part // job.n_parts
    cdef Py_ssize_t end = job.n_columns * (part + 1) // job.n_parts
    cdef int block
    if growth.has_flags:
        count_flags(growth, job.node, job.columns + first, end - first, job.bins)
    for block in range(CODE16 + 1):
        batch.n = 0
        for j in range(first, end):
            column = counted_form(&growth.problem.columns[job.columns[j]])
            if block_of(column) == block and not is_flag(job.node, column):
                stride = column.stride
                batch.codes[batch.n] = column.codes
                batch.bins[batch.n] = job.bins + growth.problem.bin_start[job.columns[j]]
                memset(batch.bins[batch.n], 0, 8 * n_bins(column) * growth.problem.target.bin_width)
                batch.sizes[batch.n] = n_bins(column)
                batch.n += 1
            if batch.n == BATCH or (batch.n > 0 and j == end - 1):
                if block == CODE16:
                    count_batch(<uint16_t>0, job.node, &batch, stride)
                else:
                    count_batch(<uint8_t>0, job.node, &batch, stride)
                batch.n = 0


cdef void count_columns(
    const Growth* growth, const Node* node, const int32_t* columns, Py_ssize_t n_columns,
    double* bins, bint parallel,
) noexcept nogil:
    # Threads take columns, not rows, so that each bin is summed in one order.
    cdef Counting job = Counting(growth, node, columns, n_columns, 1, bins)
    if parallel and n_columns > 1:
        job.n_parts = min(n_columns, <Py_ssize_t>growth.threads.size)
        run(growth.threads, count_part, &job, job.n_parts)
    elif n_columns > 0:
        count_part(&job, 0, 0)


cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil:
    return (
        growth.n_binned > 0 and growth.problem.limits.max_features >= growth.problem.n_columns
        and 8 * growth.problem.bins_size <= 2 * n * growth.n_binned and not growth.problem.target.criterion.needs_sum
    )


cdef void subtract(
    const Growth* growth, Py_ssize_t column, double* bins, const double* small_bins,
    const double* centre, const double* small_centre, const double* large_centre,
) noexcept nogil:
    cdef Py_ssize_t i, k, width = growth.problem.target.bin_width, n_values = growth.problem.target.n_values
    cdef Py_ssize_t n = n_bins(counted_form(&growth.problem.columns[column]))
    cdef double shift, small_shift
    bins += growth.problem.bin_start[column]
    small_bins += growth.problem.bin_start[column]
    for k in range(n_values if growth.problem.target.criterion.centred else 0):  # move both to the large one's centre
        shift, small_shift = centre[k] - large_centre[k], small_centre[k] - large_centre[k]
        for i in range(n if growth.problem.target.has_squares else 0):
            bins[i * width + n_values + 1] += (
                shift * (2 * bins[i * width + k] + shift * bins[i * width + n_values])
                - small_shift * (2 * small_bins[i * width + k] + small_shift * small_bins[i * width + n_values])
            )
        for i in range(n):
            bins[i * width + k] += bins[i * width + n_values] * shift - small_bins[i * width + n_values] * small_shift
    for i in range(n * width):
        bins[i] -= small_bins[i]


cdef void hand_down_histograms(
    Growth* growth, Worker* worker, OpenNode* parent, OpenNode* large, OpenNode* small, const Node* small_rows,
    bint parallel,
) noexcept nogil:
    """Count the smaller child, and turn the parent's histograms into the larger child's.

    `small` is NULL if that child is a leaf.
    """
    cdef Py_ssize_t c, n_columns = 0
    cdef bint exact = growth.problem.weights.whole and growth.problem.target.n_classes > 0
    if parent.bins == NULL or not keeps_histograms(growth, large.n):
        return
    if not exact and (  # the ancestor's rounding errors would loom too large
        large.record.summary.loss < 1e-3 * parent.counted_loss
        or large.record.summary.weight < 1e-3 * parent.counted_weight
    ):
        return
    cdef double* small_bins = <double*>malloc(8 * growth.problem.bins_size)
    if small_bins == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return
    for c in range(growth.problem.n_columns):
        if counts_column(growth, large, c) and not bit_at(constant_bits(parent), <uint32_t>c):
            worker.counted[n_columns] = <int32_t>c
            n_columns += 1
    count_columns(growth, small_rows, worker.counted, n_columns, small_bins, parallel)
    for c in range(n_columns):
        subtract(
            growth, worker.counted[c], parent.bins, small_bins,
            extra_of(small_rows.target, &parent.record.summary), small_rows.centre,
            extra_of(small_rows.target, &large.record.summary),
        )
    large.bins = parent.bins
    parent.bins = NULL
    if small == NULL:
        free(small_bins)
    else:
        small.bins = small_bins
        small.counted_loss = small.record.summary.loss
        small.counted_weight = small.record.summary.weight
