"""Histograms: a node's rows counted into one bin for each code of a column.

An open node keeps its histograms, so that its larger child's come by subtraction, only while they
take at most two bytes for each of its cells, or the tree has few leaves. Open nodes share no rows,
so that bounds the memory for any depth and number of classes, and by a rule that does not depend on threads.
"""

from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fasttree.kernels.base.team cimport fail, run
from fasttree.kernels.base.types cimport CART, OUT_OF_MEMORY, bit_at
from fasttree.kernels.grow.batch cimport BATCH, GRADIENT_ROWS, Batch, count_batch
from fasttree.kernels.grow.flags cimport count_flags, count_zeros, is_flag
from fasttree.kernels.grow.growth cimport constant_bits
from fasttree.kernels.split.node cimport adds_exactly, adds_up, extra_of, room
from fasttree.kernels.table.table cimport CODE16, CODE8, Column, counted_form

cdef enum:
    MOST_DOUBLES = 1 << 23  # in one node's histograms; columns beyond that are sorted
    SLICE_ROWS = 8192       # the fewest for which a thread's own histograms repay adding them up

cdef struct Counting:
    Growth* growth
    const Node* node
    const int32_t* columns
    Py_ssize_t n_columns
    Py_ssize_t n_parts
    double* bins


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


cdef inline int block_of(const Column* column) noexcept nogil:
    """Columns of one block have the same storage and stride."""
    return 0 if column.storage == CODE8 and column.stride == 1 else column.storage


cdef void count_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef Counting* job = <Counting*>context
    cdef const Growth* growth = job.growth
    cdef const Column* column
    cdef Batch batch
    cdef Py_ssize_t j, first = job.n_columns * part // job.n_parts
    cdef Py_ssize_t end = job.n_columns * (part + 1) // job.n_parts
    cdef int block
    if growth.has_flags:
        count_flags(growth, job.node, job.columns + first, end - first, job.bins)
    for block in range(CODE16 + 1):
        batch.n = 0
        for j in range(first, end):
            column = counted_form(&growth.problem.columns[job.columns[j]])
            if block_of(column) == block and not is_flag(job.node, column):
                batch.storage, batch.stride = column.storage, column.stride
                batch.codes[batch.n] = column.codes
                batch.bins[batch.n] = job.bins + growth.problem.bin_start[job.columns[j]]
                memset(batch.bins[batch.n], 0, 8 * n_bins(column) * growth.problem.target.bin_width)
                batch.sizes[batch.n] = n_bins(column)
                batch.n += 1
            if batch.n == BATCH or (batch.n > 0 and j == end - 1):
                count_batch(job.node, &batch)
                batch.n = 0


cdef void add_bins(const Counting* job, const double* bins, double* total, bint first) noexcept nogil:
    cdef const Problem* problem = &job.growth.problem
    cdef Py_ssize_t i, j, start, size
    for j in range(job.n_columns):
        start = problem.bin_start[job.columns[j]]
        size = n_bins(counted_form(&problem.columns[job.columns[j]])) * problem.target.bin_width
        for i in range(start, start + size):
            total[i] = bins[i] if first else total[i] + bins[i]


cdef void count_slice(void* context, Py_ssize_t part, int number) noexcept nogil:
    cdef Counting job = (<Counting*>context)[0]
    cdef Worker* worker = &job.growth.workers[number]
    cdef Py_ssize_t size = job.growth.problem.bins_size, start = job.node.n * part // job.n_parts
    cdef double* total = <double*>room(&worker.scratch, &worker.slice_bins, 16 * size)
    cdef Node rows = job.node[0]
    if total == NULL:
        return
    rows.tags, rows.n = rows.tags + start, rows.n * (part + 1) // job.n_parts - start
    job.node, job.n_parts, job.bins = &rows, 1, total + size * worker.has_slices
    count_part(&job, 0, number)
    if worker.has_slices:
        add_bins(&job, job.bins, total, False)
    worker.has_slices = True


cdef void count_by_slices(Counting* job, Worker* owner, bint parallel) noexcept nogil:
    cdef Worker* workers = job.growth.workers if parallel else owner
    cdef Py_ssize_t i
    cdef bint first = True
    if parallel:
        run(job.growth.threads, count_slice, job, job.n_parts)
    for i in range(0 if parallel else job.n_parts):
        count_slice(job, i, owner.number)
    for i in range(job.growth.threads.size if parallel else 1):
        if workers[i].has_slices:
            add_bins(job, <double*>workers[i].slice_bins.data, job.bins, first)
            first = workers[i].has_slices = False


cdef void count_columns(
    Growth* growth, Worker* owner, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins,
    bint parallel,
) noexcept nogil:
    """Threads take columns, so that each bin is summed in one order. Where that cannot matter, they take rows."""
    cdef Counting job = Counting(growth, node, columns, n_columns, 1, bins)
    cdef Py_ssize_t n_threads = growth.threads.size if parallel else 1
    cdef bint is_long = node.n >= n_threads * SLICE_ROWS and node.n * n_columns >= 32 * growth.problem.bins_size
    if n_columns == 0:
        return
    if (parallel and is_long and adds_exactly(node)) or (node.target.gradients != NULL and node.n > GRADIENT_ROWS):
        job.n_parts = ((node.n - 1) // (n_threads * GRADIENT_ROWS) + 1) * n_threads
        count_by_slices(&job, owner, parallel)
    elif parallel and n_columns > 1:
        job.n_parts = min(n_columns, n_threads)
        run(growth.threads, count_part, &job, job.n_parts)
    else:
        count_part(&job, 0, 0)
    if growth.has_flags:
        count_zeros(growth, node, columns, n_columns, bins)


cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil:
    cdef const Problem* problem = &growth.problem
    cdef int64_t of_all_leaves = problem.limits.max_leaves * problem.bins_size
    cdef bint exact = problem.weights.whole and (problem.target.n_classes > 0 or problem.target.gradients != NULL)
    cdef bint few = exact and not growth.has_coarse and 0 < of_all_leaves <= MOST_DOUBLES // 2
    return (
        growth.n_binned > 0 and problem.limits.max_features >= problem.n_columns
        and (few or 8 * problem.bins_size <= 2 * n * growth.n_binned) and not problem.target.criterion.needs_sum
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
    if parent.bins == NULL or not keeps_histograms(growth, large.n):
        return
    if not adds_exactly(small_rows) and (  # the ancestor's rounding errors would loom too large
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
    count_columns(growth, worker, small_rows, worker.counted, n_columns, small_bins, parallel)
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
