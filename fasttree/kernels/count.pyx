"""Histograms: a node's rows counted into one bin for each code of a column.

An open node keeps its histograms, so that its larger child's come by subtraction, only while they
take at most two bytes for each of its cells. Open nodes share no rows, so that bounds the memory
for any depth and number of classes, and by a rule that does not depend on threads.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fasttree.kernels.common cimport ABSOLUTE_ERROR, CART, HAS_GAPS, POISSON, lowest_bit, prefetch
from fasttree.kernels.criteria cimport Target, add_to_bin, label_of
from fasttree.kernels.growth cimport bit_at, constant_bits, extra_of
from fasttree.kernels.table cimport CODE8, CODE16, Column
from fasttree.kernels.team cimport OUT_OF_MEMORY, fail, run

cdef enum:
    MOST_DOUBLES = 1 << 23  # in one node's histograms; columns beyond that are sorted
    BATCH = 64              # columns counted in one pass over the rows
    AHEAD = 16
    BLOCK = 128
    FLAGS = 0               # a way to count, beside CODE8 and CODE16

cdef struct Batch:
    int n
    const char* codes[BATCH]
    double* bins[BATCH]

cdef struct Counting:
    const Growth* growth
    const Node* node
    const int32_t* columns
    Py_ssize_t n_columns
    Py_ssize_t n_parts
    double* bins

ctypedef fused Code:
    uint8_t
    uint16_t


cdef void plan_histograms(Growth* growth, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t c, size
    cdef bint possible = (
        growth.learner == CART and growth.target.criterion != ABSOLUTE_ERROR
        and not growth.limits.random_splits
    )
    growth.bins_size = growth.n_binned = 0
    for c in range(growth.n_columns):
        size = n_bins(&growth.columns[c]) * growth.target.bin_width
        growth.bin_start[c] = growth.bins_size
        if (
            possible and growth.columns[c].storage <= CODE16 and is_counted(growth, c, n_rows)
            and growth.bins_size + size <= MOST_DOUBLES
        ):
            growth.bins_size += size
            growth.n_binned += 1
        else:
            growth.bin_start[c] = -1


cdef inline void count_batch(
    Code _kind, const Node* node, const Batch* batch, Py_ssize_t stride
) noexcept nogil:
    cdef Target target = node.target[0]
    cdef Py_ssize_t i, offset, slot, width = target.bin_width, last = width - 1
    cdef int j, n = batch.n
    cdef uint32_t tag, row_mask = target.row_mask
    cdef double weight, amount
    cdef double* cell
    for i in range(node.n):
        tag = node.tags[i]
        offset = (tag & row_mask) * stride
        if stride > 1 and i + AHEAD < node.n:  # stored row by row
            prefetch(<const Code*>batch.codes[0] + (node.tags[i + AHEAD] & row_mask) * stride)
            prefetch(<const Code*>batch.codes[n - 1] + (node.tags[i + AHEAD] & row_mask) * stride)
        if target.n_outputs > 1:
            for j in range(n):
                add_to_bin(node, tag, batch.bins[j] + (<const Code*>batch.codes[j])[offset] * width)
            continue
        weight = node.weights[tag & node.weight_mask]
        if target.n_classes == 0:
            amount = weight * (target.y[tag] - node.centre[0])
            for j in range(n):
                cell = batch.bins[j] + (<const Code*>batch.codes[j])[offset] * width
                cell[0] += amount
                cell[1] += weight
                if target.weighted:
                    cell[2] += 1
            continue
        slot = label_of(&target, tag)
        if target.weighted:
            for j in range(n):
                cell = batch.bins[j] + (<const Code*>batch.codes[j])[offset] * width
                cell[slot] += weight
                cell[last] += 1
        else:
            for j in range(n):
                batch.bins[j][(<const Code*>batch.codes[j])[offset] * width + slot] += 1


cdef void count_flags(const Node* node, const Batch* batch, Py_ssize_t stride) noexcept nogil:
    """Columns of two codes, such as one-hot ones: add up only the rows with a 1, and take the rest
    from the node's sums. These must be exact."""
    cdef uint32_t tags[BLOCK + 1]
    cdef uint64_t flags[BLOCK + 1]
    cdef Py_ssize_t i, offset, n_flagged, start = 0, width = node.target.bin_width
    cdef uint32_t row_mask = node.target.row_mask
    cdef uint64_t ones
    cdef int j, n = batch.n
    while start < node.n:
        n_flagged = 0
        for i in range(start, min(start + BLOCK, node.n)):
            if i + AHEAD < node.n:
                prefetch(batch.codes[0] + (node.tags[i + AHEAD] & row_mask) * stride)
                prefetch(batch.codes[n - 1] + (node.tags[i + AHEAD] & row_mask) * stride)
            offset = (node.tags[i] & row_mask) * stride
            ones = 0
            for j in range(n):
                ones = 2 * ones + batch.codes[j][offset]
            tags[n_flagged] = node.tags[i]
            flags[n_flagged] = ones
            n_flagged += ones != 0
        for i in range(n_flagged):
            ones = flags[i]
            while ones:
                add_to_bin(node, tags[i], batch.bins[n - 1 - lowest_bit(ones)] + width)
                ones &= ones - 1
        start += BLOCK
    for j in range(n):
        for i in range(width):
            batch.bins[j][i] = (node.sums[i] if i < node.target.n_values else node.n) - batch.bins[j][width + i]


cdef inline int way_to_count(const Node* node, const Column* column) noexcept nogil:
    cdef bint exact_sums = node.sums != NULL and node.whole and node.target.n_classes > 0
    if exact_sums and n_bins(column) == 3 and not column.facts & HAS_GAPS:
        return FLAGS
    return column.storage


cdef void count_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef Counting* job = <Counting*>context
    cdef const Growth* growth = job.growth
    cdef const Column* column
    cdef Batch batch
    cdef Py_ssize_t j, stride = 1, end = job.n_columns * (part + 1) // job.n_parts
    cdef int way
    for way in range(FLAGS, CODE16 + 1):
        batch.n = 0
        for j in range(job.n_columns * part // job.n_parts, end):
            column = &growth.columns[job.columns[j]]
            if way_to_count(job.node, column) == way:
                stride = column.stride
                batch.codes[batch.n] = column.codes
                batch.bins[batch.n] = job.bins + growth.bin_start[job.columns[j]]
                memset(batch.bins[batch.n], 0, 8 * n_bins(column) * growth.target.bin_width)
                batch.n += 1
            if batch.n == BATCH or (batch.n > 0 and j == end - 1):
                if way == FLAGS:
                    count_flags(job.node, &batch, stride)
                elif way == CODE8:
                    count_batch(<uint8_t>0, job.node, &batch, stride)
                else:
                    count_batch(<uint16_t>0, job.node, &batch, stride)
                batch.n = 0


cdef void count_columns(
    const Growth* growth, const Node* node, const int32_t* columns, Py_ssize_t n_columns,
    double* bins, bint parallel,
) noexcept nogil:
    # Threads take columns, not rows, so that each bin is summed in one order.
    cdef Counting job = Counting(growth, node, columns, n_columns, 1, bins)
    if parallel and n_columns > 1:
        job.n_parts = min(n_columns, <Py_ssize_t>growth.crew.size)
        run(growth.crew, count_part, &job, job.n_parts)
    elif n_columns > 0:
        count_part(&job, 0, 0)


cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil:
    return (
        growth.n_binned > 0 and growth.limits.max_features >= growth.n_columns
        and 8 * growth.bins_size <= 2 * n * growth.n_binned and growth.target.criterion != POISSON
    )


cdef void subtract(
    const Growth* growth, Py_ssize_t column, double* bins, const double* small_bins,
    const double* centre, const double* small_centre, const double* large_centre,
) noexcept nogil:
    cdef Py_ssize_t i, k, width = growth.target.bin_width, n_values = growth.target.n_values
    cdef Py_ssize_t n = n_bins(&growth.columns[column])
    bins += growth.bin_start[column]
    small_bins += growth.bin_start[column]
    if growth.target.n_classes == 0:  # move both sums to the large child's centre
        for i in range(n):
            for k in range(n_values):
                bins[i * width + k] += (
                    bins[i * width + n_values] * (centre[k] - large_centre[k])
                    - small_bins[i * width + n_values] * (small_centre[k] - large_centre[k])
                )
    for i in range(n * width):
        bins[i] -= small_bins[i]


cdef void hand_down_histograms(
    Growth* growth, Worker* worker, Open* parent, Open* large, Open* small, const Node* small_rows,
    bint parallel,
) noexcept nogil:
    """Count the smaller child, and turn the parent's histograms into the larger child's.

    `small` is NULL if that child is a leaf.
    """
    cdef Py_ssize_t c, n_columns = 0
    cdef bint exact = growth.whole and growth.target.n_classes > 0
    if parent.bins == NULL or not keeps_histograms(growth, large.n):
        return
    if not exact and (  # the ancestor's rounding errors would loom too large
        large.record.summary.loss < 1e-3 * parent.counted_loss
        or large.record.summary.weight < 1e-3 * parent.counted_weight
    ):
        return
    cdef double* small_bins = <double*>malloc(8 * growth.bins_size)
    if small_bins == NULL:
        fail(growth.crew, OUT_OF_MEMORY)
        return
    for c in range(growth.n_columns):
        if is_counted(growth, c, large.n) and not bit_at(constant_bits(parent), <uint32_t>c):
            worker.counted[n_columns] = <int32_t>c
            n_columns += 1
    count_columns(growth, small_rows, worker.counted, n_columns, small_bins, parallel)
    for c in range(n_columns):
        subtract(
            growth, worker.counted[c], parent.bins, small_bins, extra_of(growth, parent.record),
            small_rows.centre, extra_of(growth, large.record),
        )
    large.bins = parent.bins
    parent.bins = NULL
    if small == NULL:
        free(small_bins)
    else:
        small.bins = small_bins
        small.counted_loss = small.record.summary.loss
        small.counted_weight = small.record.summary.weight
