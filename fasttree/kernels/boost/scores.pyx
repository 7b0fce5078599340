"""The raw scores of a table's rows, and the two passes that read them: for the loss, and for the gradients.

A pass takes a list of rows, or None for all of them. It cuts the list into items of a fixed length, so that its sums
are added in one order for any number of threads.
"""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.logarithm cimport LN2, log2
from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, run
from fasttree.kernels.base.types cimport unlikely
from fasttree.kernels.boost.losses cimport MOST_BLOCK_ROWS, Block, Loss

cdef extern from "gradients.h" nogil:
    int narrow_pairs "ft_narrow_pairs"(
        const double* neg_gradients, const double* hessians, Py_ssize_t n, const double* factors, float* out,
        double* sizes,
    )

cdef enum:
    BLOCKS_AN_ITEM = 8
    BLOCK_CELLS = 4096  # rows times raw scores
    N_SIZES = 4         # the largest gradient and hessian, and the sums of their sizes
    N_BLOCK_ARRAYS = 5

cdef struct Pass:
    void* loss
    Py_ssize_t n_rows      # of the table
    Py_ssize_t n_scores
    const double* raw      # (scores, rows)
    const double* y        # likewise, or NULL for classes
    const int32_t* labels
    const double* weights  # or NULL
    double per_unit
    Py_ssize_t block_rows
    double* scratch        # for each worker, the arrays of a block
    const uint32_t* rows   # those of this pass, or NULL
    Py_ssize_t n
    Gradient* gradients
    Py_ssize_t row_step    # in `gradients`, from one row to the next,
    Py_ssize_t score_step  # and from one raw score to the next
    double factors[2]      # for the gradient and the hessian
    double* results        # by item: its loss; or by item and raw score, N_SIZES figures


cdef inline void gather(
    const double* values, const Pass* job, Py_ssize_t start, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if job.rows == NULL:
        memcpy(out, values + start, 8 * n)
        return
    for i in range(n):
        out[i] = values[job.rows[start + i]]


cdef void load_block(const Pass* job, int worker, Py_ssize_t start, Block* block, double* weights) noexcept nogil:
    """Copy the rows from `start` on, as many as make a block, into the worker's scratch."""
    cdef Py_ssize_t i, k, n = min(job.block_rows, job.n - start), size = job.block_rows * job.n_scores
    cdef double* raw = job.scratch + worker * N_BLOCK_ARRAYS * size
    cdef double* y = raw + size
    block[0] = Block(n, job.n_scores, raw, y, job.per_unit, y + size, y + 2 * size, y + size, y + 3 * size)
    for k in range(job.n_scores):
        gather(job.raw + k * job.n_rows, job, start, n, raw + k * n)
        if job.y != NULL:
            gather(job.y + k * job.n_rows, job, start, n, y + k * n)
    if job.labels != NULL and job.rows == NULL:
        for i in range(n):
            y[i] = job.labels[start + i]
    elif job.labels != NULL:
        for i in range(n):
            y[i] = job.labels[job.rows[start + i]]
    if job.weights != NULL:
        gather(job.weights, job, start, n, weights)


cdef void store_gradients(
    const Pass* job, const Block* block, Py_ssize_t start, Py_ssize_t score, double* sizes
) noexcept nogil:
    cdef Gradient narrowed[MOST_BLOCK_ROWS]
    cdef Gradient* gradients = job.gradients + score * job.score_step
    cdef Py_ssize_t i, n = block.n
    cdef bint side_by_side = job.rows == NULL and job.row_step == 1
    cdef Gradient* out = gradients + start if side_by_side else narrowed
    narrow_pairs(block.neg_gradient + score * n, block.hessian + score * n, n, job.factors, <float*>out, sizes)
    if job.rows != NULL:
        for i in range(n):
            gradients[job.rows[start + i] * job.row_step] = narrowed[i]
    elif not side_by_side:
        for i in range(n):
            gradients[(start + i) * job.row_step] = narrowed[i]


cdef void derive_item(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Pass* job = <const Pass*>context
    cdef double weights[MOST_BLOCK_ROWS]
    cdef double* sizes = job.results + item * job.n_scores * N_SIZES
    cdef Block block
    cdef Py_ssize_t i, k, start = item * BLOCKS_AN_ITEM * job.block_rows
    cdef Py_ssize_t end = min(start + BLOCKS_AN_ITEM * job.block_rows, job.n)
    memset(sizes, 0, 8 * job.n_scores * N_SIZES)
    while start < end:
        load_block(job, worker, start, &block, weights)
        (<Loss>job.loss).derive(&block)
        for k in range(job.n_scores):
            if job.weights != NULL:
                for i in range(block.n):
                    block.neg_gradient[k * block.n + i] *= weights[i]
                    block.hessian[k * block.n + i] *= weights[i]
            store_gradients(job, &block, start, k, sizes + k * N_SIZES)
        start += block.n


cdef double sum_of_losses(
    const double* losses, const double* factors, const double* weights, Py_ssize_t n
) noexcept nogil:
    cdef double total = 0, product = 1
    cdef Py_ssize_t i
    if weights != NULL:
        for i in range(n):
            total += weights[i] * (losses[i] + LN2 * log2(factors[i]))
        return total
    for i in range(n):
        total += losses[i]
        product *= factors[i]
        if unlikely(product > 1e250):  # one logarithm serves many rows
            total += LN2 * log2(product)
            product = 1
    return total + LN2 * log2(product)


cdef void evaluate_item(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Pass* job = <const Pass*>context
    cdef double weights[MOST_BLOCK_ROWS]
    cdef double total = 0
    cdef Block block
    cdef Py_ssize_t i, k, start = item * BLOCKS_AN_ITEM * job.block_rows
    cdef Py_ssize_t end = min(start + BLOCKS_AN_ITEM * job.block_rows, job.n)
    cdef Py_ssize_t n_outputs = 1 if job.y == NULL else job.n_scores
    while start < end:
        load_block(job, worker, start, &block, weights)
        for i in range(block.n):
            block.factor[i] = 1
        (<Loss>job.loss).evaluate(&block)
        for k in range(n_outputs):
            total += sum_of_losses(
                block.loss + k * block.n, block.factor, weights if job.weights != NULL else NULL, block.n
            )
        start += block.n
    job.results[item] = total / n_outputs


cdef class Scores:
    """`raw` is (scores, rows), and the caller keeps it up to date. `y` has that shape, or for classes is int32 labels.

    One thread at a time may use it, with a team of up to `n_threads`.
    """

    cdef Pass job
    cdef int n_threads
    cdef tuple held

    def __cinit__(self, raw, y, weights, double per_unit, int n_threads):
        cdef Pass* job = &self.job
        job.n_scores, job.n_rows = raw.shape
        job.raw = <const double*>address(raw, "float64", 0)
        job.weights = <const double*>address(weights, "float64", job.n_rows)
        job.per_unit = per_unit
        if y.dtype.kind == "f":
            job.y = <const double*>address(y, "float64", raw.size)
        elif y.size and not 0 <= y.min() <= y.max() < max(job.n_scores, 2):
            raise IndexError("a label is not among the classes")
        else:
            job.labels = <const int32_t*>address(y, "int32", job.n_rows)
        job.block_rows = max(min(BLOCK_CELLS // job.n_scores, <Py_ssize_t>MOST_BLOCK_ROWS), 32)
        scratch = np.empty((n_threads, N_BLOCK_ARRAYS, job.block_rows * job.n_scores))
        results = np.empty((job.n_rows // (BLOCKS_AN_ITEM * job.block_rows) + 1, job.n_scores, N_SIZES))
        job.scratch = <double*>address(scratch, "float64", 0)
        job.results = <double*>address(results, "float64", 0)
        self.n_threads = n_threads
        self.held = raw, y, weights, scratch, results

    cdef Py_ssize_t plan_pass(self, Loss loss, object rows, Team team) except -1:
        """Return the number of items."""
        cdef Pass* job = &self.job
        job.loss = <void*>loss
        job.rows = <const uint32_t*>address(rows, "uint32", 0)
        job.n = job.n_rows if rows is None else len(rows)
        if job.n > job.n_rows or team.threads.size > self.n_threads:
            raise ValueError("there are more rows or threads than the scores have room for")
        return (job.n + BLOCKS_AN_ITEM * job.block_rows - 1) // (BLOCKS_AN_ITEM * job.block_rows)

    def total_loss(self, Loss loss not None, rows, Team team not None):
        """The sum of the rows' losses times their weights; for several outputs, its mean."""
        cdef Py_ssize_t item, n_items = self.plan_pass(loss, rows, team)
        cdef double total = 0
        with nogil:
            run(&team.threads, evaluate_item, &self.job, n_items)
        team.check()
        for item in range(n_items):
            total += self.job.results[item]
        return total

    def find_gradients(self, Loss loss not None, rows, gradients, bint by_row, factors, Team team not None):
        """Write the rows' negative gradients and hessians, times their weights and the two `factors`.

        `gradients` is float32, of shape (rows, scores, 2) if `by_row`, and otherwise (scores, rows, 2).
        Returns for each raw score the largest gradient and hessian, and the sums of their sizes.
        """
        cdef Pass* job = &self.job
        cdef Py_ssize_t item, k, n_items = self.plan_pass(loss, rows, team)
        cdef double sizes[N_SIZES]
        cdef const double* found
        job.gradients = <Gradient*>address(gradients, "float32", 2 * job.n_rows * job.n_scores)
        job.row_step = job.n_scores if by_row else 1
        job.score_step = 1 if by_row else job.n_rows
        job.factors[0], job.factors[1] = factors
        with nogil:
            run(&team.threads, derive_item, job, n_items)
        team.check()
        by_score = []
        for k in range(job.n_scores):
            memset(sizes, 0, sizeof(sizes))
            for item in range(n_items):
                found = job.results + (item * job.n_scores + k) * N_SIZES
                sizes[0], sizes[1] = max(sizes[0], found[0]), max(sizes[1], found[1])
                sizes[2], sizes[3] = sizes[2] + found[2], sizes[3] + found[3]
            by_score.append((sizes[0], sizes[1], sizes[2], sizes[3]))
        return by_score
