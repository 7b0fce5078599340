"""Histograms: a node's rows counted into one bin for each code of a column. split/node.pxd says what a bin holds."""

from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fasttree.kernels.base.memory cimport release, reserve
from fasttree.kernels.base.team cimport fail, run
from fasttree.kernels.base.types cimport CART, OUT_OF_MEMORY
from fasttree.kernels.histogram.batch cimport BATCH, Batch, count_batch
from fasttree.kernels.histogram.flag_columns cimport count_flags, count_zeros, is_flag
from fasttree.kernels.split.node cimport adds_exactly, adds_up
from fasttree.kernels.table.table cimport CODE16, CODE8, Column, counted_form

cdef enum:
    LEAST_SLICE_ROWS = 8192    # the fewest for which a thread's own histograms repay adding them up
    MOST_SLICE_ROWS = 1 << 16  # so that a thread that is held up leaves its slices to the others

cdef struct CountJob:
    const Histograms* plan
    const Node* node
    const int32_t* columns
    Py_ssize_t n_columns
    Py_ssize_t n_parts
    double* bins


cdef bint plan_histograms(Histograms* plan, Problem* problem, Threads* threads, Py_ssize_t n_rows) noexcept nogil:
    """Give a place in a node's histograms to each column that the root would count. False when memory runs out."""
    cdef const Column* column
    cdef Py_ssize_t c, size
    cdef bint possible = problem.learner == CART and adds_up(&problem.target) and not problem.limits.random_splits
    plan[0] = Histograms(problem, threads, <SliceBins*>calloc(threads.size, sizeof(SliceBins)), 0, NULL, 0)
    problem.bins_size = 0
    for c in range(problem.n_columns):
        column = counted_form(&problem.columns[c])
        size = n_bins(column) * problem.target.bin_width
        if column.flags != NULL:  # groups lie side by side, in the order of their columns
            plan.flags = column.flags - column.flags.number
            plan.n_flag_groups = column.flags.number + 1
        problem.bin_start[c] = problem.bins_size
        if (
            possible and column.storage <= CODE16 and is_counted(problem, c, n_rows)
            and problem.bins_size + size <= MOST_DOUBLES
        ):
            problem.bins_size += size
            plan.n_columns += 1
        else:
            problem.bin_start[c] = -1
    return plan.slices != NULL


cdef void release_histograms(Histograms* plan) noexcept nogil:
    cdef int i
    if plan.slices == NULL:
        return
    for i in range(plan.threads.size):
        release(&plan.slices[i].bins)
    free(plan.slices)
    plan.slices = NULL


cdef inline int block_of(const Column* column) noexcept nogil:
    """Return a number that columns share only if they have the same storage and stride."""
    return 0 if column.storage == CODE8 and column.stride == 1 else column.storage


cdef void count_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    """Count one part of the job's columns, in batches of those that are stored alike."""
    cdef CountJob* job = <CountJob*>context
    cdef const Problem* problem = job.plan.problem
    cdef const Column* column
    cdef Batch batch
    cdef Py_ssize_t j, first = job.n_columns * part // job.n_parts
    cdef Py_ssize_t end = job.n_columns * (part + 1) // job.n_parts
    cdef int block
    if job.plan.flags != NULL:
        count_flags(problem, job.node, job.columns + first, end - first, job.bins)
    for block in range(CODE16 + 1):
        batch.n = 0
        for j in range(first, end):
            column = counted_form(&problem.columns[job.columns[j]])
            if block_of(column) == block and not is_flag(job.node, column):
                batch.storage = column.storage
                batch.stride = column.stride
                batch.codes[batch.n] = column.codes
                batch.bins[batch.n] = job.bins + problem.bin_start[job.columns[j]]
                memset(batch.bins[batch.n], 0, 8 * n_bins(column) * problem.target.bin_width)
                batch.sizes[batch.n] = n_bins(column)
                batch.n += 1
            if batch.n == BATCH or (batch.n > 0 and j == end - 1):
                count_batch(job.node, &batch)
                batch.n = 0


cdef void add_bins(const CountJob* job, const double* bins, double* total, bint first) noexcept nogil:
    """Add the histograms of the job's columns to `total`, or copy them there if they are the `first`."""
    cdef const Problem* problem = job.plan.problem
    cdef Py_ssize_t i, j, start, size
    for j in range(job.n_columns):
        start = problem.bin_start[job.columns[j]]
        size = n_bins(counted_form(&problem.columns[job.columns[j]])) * problem.target.bin_width
        for i in range(start, start + size):
            total[i] = bins[i] if first else total[i] + bins[i]


cdef void count_slice(void* context, Py_ssize_t part, int worker) noexcept nogil:
    """Count one slice of the node's rows, and add it to the worker's own histograms."""
    cdef CountJob job = (<CountJob*>context)[0]
    cdef SliceBins* own = &job.plan.slices[worker]
    cdef Py_ssize_t size = job.plan.problem.bins_size, start = job.node.n * part // job.n_parts
    cdef double* total = <double*>reserve(&own.bins, 16 * size)
    cdef Node rows = job.node[0]
    if total == NULL:
        fail(job.plan.threads, OUT_OF_MEMORY)
        return
    rows.packed_rows += start
    rows.n = rows.n * (part + 1) // job.n_parts - start
    job.node = &rows
    job.n_parts = 1
    job.bins = total + size if own.filled else total
    count_part(&job, 0, worker)
    if own.filled:
        add_bins(&job, job.bins, total, False)
    own.filled = True


cdef void count_by_slices(CountJob* job) noexcept nogil:
    cdef SliceBins* slices = job.plan.slices
    cdef Py_ssize_t i, n_threads = job.plan.threads.size
    cdef bint first = True
    job.n_parts = ((job.node.n - 1) // (n_threads * MOST_SLICE_ROWS) + 1) * n_threads
    run(job.plan.threads, count_slice, job, job.n_parts)
    for i in range(n_threads):
        if slices[i].filled:
            add_bins(job, <double*>slices[i].bins.data, job.bins, first)
            first = slices[i].filled = False


cdef void count_columns(
    const Histograms* plan, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins, bint parallel
) noexcept nogil:
    """Fill in the node's histograms of these columns.

    Threads take columns, so that each bin is summed in one order. Where that cannot matter, they take rows.
    """
    cdef CountJob job = CountJob(plan, node, columns, n_columns, 1, bins)
    cdef Py_ssize_t n_threads = plan.threads.size
    cdef bint is_long = node.n >= n_threads * LEAST_SLICE_ROWS and node.n * n_columns >= 32 * plan.problem.bins_size
    if n_columns == 0:
        return
    if parallel and is_long and adds_exactly(node):
        count_by_slices(&job)
    elif parallel and n_columns > 1:
        job.n_parts = min(n_columns, n_threads)
        run(plan.threads, count_part, &job, job.n_parts)
    else:
        count_part(&job, 0, 0)
    if plan.flags != NULL:
        count_zeros(plan.problem, node, columns, n_columns, bins)


cdef void subtract_histogram(
    const Problem* problem, Py_ssize_t column, double* bins, const double* small_bins,
    const double* centre, const double* small_centre, const double* large_centre,
) noexcept nogil:
    """Turn a parent's histogram of one column into its larger child's, given the smaller child's."""
    cdef Py_ssize_t i, k, width = problem.target.bin_width, n_values = problem.target.n_values
    cdef Py_ssize_t n = n_bins(counted_form(&problem.columns[column]))
    cdef double shift, small_shift
    cdef double* cell
    cdef const double* small
    bins += problem.bin_start[column]
    small_bins += problem.bin_start[column]
    if problem.target.criterion.centred:  # move both to the larger child's centre
        for k in range(n_values):
            shift = centre[k] - large_centre[k]
            small_shift = small_centre[k] - large_centre[k]
            for i in range(n):
                cell = bins + i * width
                small = small_bins + i * width
                if problem.target.has_squares:
                    cell[n_values + 1] += (
                        shift * (2 * cell[k] + shift * cell[n_values])
                        - small_shift * (2 * small[k] + small_shift * small[n_values])
                    )
                cell[k] += cell[n_values] * shift - small[n_values] * small_shift
    for i in range(n * width):
        bins[i] -= small_bins[i]
