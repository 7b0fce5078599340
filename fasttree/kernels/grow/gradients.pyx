"""What boosting does to its rows between trees: their losses, their gradients, and their raw scores.

Raw scores are (scores, rows). Losses are those of scikit-learn: halved deviances, without the terms in y alone.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.exponential cimport exp, exponentials
from fasttree.kernels.base.logarithm cimport LN2, log2
from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, run
from fasttree.kernels.base.types cimport unlikely
from fasttree.kernels.split.node cimport Gradient

cdef extern from "vector.h" nogil:  # a gradient and its hessian are floats until their units are known
    int narrow_pairs "ft_narrow_pairs"(
        const double* descents, const double* hessians, Py_ssize_t n, const double* factors, float* out, double* largest
    )

cdef enum:
    BLOCK = 256          # rows in the first-level cache
    ROWS_AN_ITEM = 4096  # fixed, so that a loss is summed in one order for any number of threads

cdef enum:
    SQUARED, PINBALL, POISSON, GAMMA, LOGISTIC, SOFTMAX

LOSSES = {
    "squared_error": SQUARED, "quantile": PINBALL, "poisson": POISSON, "gamma": GAMMA, "logistic": LOGISTIC,
    "softmax": SOFTMAX,
}

cdef struct Rows:
    int loss
    double quantile
    double per_unit  # of y, so that its squares stay in range
    Py_ssize_t n
    Py_ssize_t n_scores
    double* raw
    const double* y
    const int32_t* labels
    const double* weights
    Gradient* gradients  # (scores, rows)
    double factors[2]    # for the descent and the hessian
    double* results      # by item: its loss; or by item and score, the largest descent and hessian

cdef struct Rounding:
    Gradient* gradients
    uint32_t* tags
    Py_ssize_t n
    double factors[2]

cdef struct Leaves:
    double* raw
    const uint32_t* tags
    const int64_t* starts
    const int64_t* ends
    const double* values
    Py_ssize_t n
    Py_ssize_t rows_an_item


cdef inline void softmax_terms(
    const Rows* rows, Py_ssize_t start, Py_ssize_t n, double* highest, double* total, double* terms
) noexcept nogil:
    """Each row's highest raw score, and the sum of exp(raw - highest). Any `terms` go where the gradients will."""
    cdef const double* raw
    cdef Py_ssize_t i, k
    cdef double own[BLOCK]
    for i in range(n):
        highest[i], total[i] = rows.raw[start + i], 0
    for k in range(1, rows.n_scores):
        raw = rows.raw + k * rows.n + start
        for i in range(n):
            highest[i] = max(highest[i], raw[i])
    for k in range(rows.n_scores):
        raw = rows.raw + k * rows.n + start
        for i in range(n):
            own[i] = raw[i] - highest[i]
        exponentials(own, n)
        for i in range(n):
            total[i] += own[i]
        if terms != NULL:
            memcpy(terms + k * rows.n + start, own, 8 * n)


cdef inline void derive(
    const Rows* rows, Py_ssize_t k, Py_ssize_t start, Py_ssize_t n, const double* per_total, double* descent,
    double* hessian,
) noexcept nogil:
    cdef const double* raw = rows.raw + k * rows.n + start
    cdef const double* terms = <const double*>(rows.gradients + k * rows.n + start)
    cdef double share, quantile = rows.quantile
    cdef Py_ssize_t i
    if rows.loss == LOGISTIC:
        for i in range(n):
            hessian[i] = -raw[i]
        exponentials(hessian, n)
        for i in range(n):
            share = 1 / (1 + hessian[i])
            descent[i], hessian[i] = rows.labels[start + i] - share, share * (1 - share)
    elif rows.loss == SOFTMAX:
        for i in range(n):
            share = terms[i] * per_total[i]
            descent[i] = <double><int32_t>(rows.labels[start + i] == <int32_t>k) - share
            hessian[i] = share * (1 - share)
    elif rows.loss == SQUARED:
        for i in range(n):
            descent[i], hessian[i] = rows.y[start + i] - raw[i], 1
    elif rows.loss == PINBALL:
        for i in range(n):
            # A row that is met exactly pulls neither way, or it could not be told from those on one side.
            descent[i] = quantile * (rows.y[start + i] > raw[i]) + (quantile - 1) * (rows.y[start + i] < raw[i])
            hessian[i] = 1
    elif rows.loss == POISSON:
        for i in range(n):
            hessian[i] = exp(raw[i])
            descent[i] = rows.y[start + i] - hessian[i]
    else:
        for i in range(n):
            hessian[i] = min(rows.y[start + i] * exp(-raw[i]), 1e300)
            descent[i] = hessian[i] - 1


cdef void find_item_gradients(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Rows own = (<const Rows*>context)[0]  # a copy, which the compiler can see that no store overlaps
    cdef const Rows* rows = &own
    cdef double highest[BLOCK]
    cdef double total[BLOCK]
    cdef double descent[BLOCK]
    cdef double hessian[BLOCK]
    cdef Py_ssize_t i, k, n, start = item * ROWS_AN_ITEM, end = min(start + ROWS_AN_ITEM, rows.n)
    while start < end:
        n = min(<Py_ssize_t>BLOCK, end - start)
        if rows.loss == SOFTMAX:
            softmax_terms(rows, start, n, highest, total, <double*>rows.gradients)
            for i in range(n):
                total[i] = 1 / total[i]
        for k in range(rows.n_scores):
            derive(rows, k, start, n, total, descent, hessian)
            for i in range(n if rows.weights != NULL else 0):
                descent[i] *= rows.weights[start + i]
                hessian[i] *= rows.weights[start + i]
            narrow_pairs(
                descent, hessian, n, rows.factors, <float*>(rows.gradients + k * rows.n + start),
                rows.results + 2 * (item * rows.n_scores + k),
            )
        start += n


cdef inline double loss_of_row(const Rows* rows, Py_ssize_t row) noexcept nogil:
    cdef double raw = rows.raw[row], y = rows.y[row]
    if rows.loss == SQUARED:
        return ((y - raw) * rows.per_unit) ** 2 / 2
    if rows.loss == PINBALL:
        return (y - raw) * (rows.quantile if y >= raw else rows.quantile - 1)
    return exp(raw) - y * raw if rows.loss == POISSON else raw + y * exp(-raw)


cdef void add_losses(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Rows own = (<const Rows*>context)[0]  # a copy, which the compiler can see that no store overlaps
    cdef const Rows* rows = &own
    cdef double losses[BLOCK]
    cdef double inside[BLOCK]  # for classes, a loss is `losses` plus the logarithm of this
    cdef double product, total = 0
    cdef Py_ssize_t i, n, start = item * ROWS_AN_ITEM, end = min(start + ROWS_AN_ITEM, rows.n)
    while start < end:
        n = min(<Py_ssize_t>BLOCK, end - start)
        if rows.loss == SOFTMAX:
            softmax_terms(rows, start, n, losses, inside, NULL)
            for i in range(n):
                losses[i] -= rows.raw[rows.labels[start + i] * rows.n + start + i]
        elif rows.loss == LOGISTIC:
            for i in range(n):
                inside[i] = -abs(rows.raw[start + i])
            exponentials(inside, n)
            for i in range(n):
                inside[i] += 1
                losses[i] = max(rows.raw[start + i], 0.0) - rows.labels[start + i] * rows.raw[start + i]
        else:
            for i in range(n):
                losses[i], inside[i] = loss_of_row(rows, start + i), 1
        product = 1
        for i in range(n):
            if rows.weights != NULL:
                total += rows.weights[start + i] * (losses[i] + LN2 * log2(inside[i]))
                continue
            total += losses[i]
            product *= inside[i]
            if unlikely(product > 1e250):  # one logarithm serves many rows
                total, product = total + LN2 * log2(product), 1
        total += LN2 * log2(product)
        start += n
    rows.results[item] = total


cdef void round_gradients(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Rounding* job = <const Rounding*>context
    cdef const float* exact = <const float*>job.gradients
    cdef int32_t* rounded = <int32_t*>job.gradients
    cdef uint32_t* tags = job.tags
    cdef float descent, hessian, descent_factor = <float>job.factors[0], hessian_factor = <float>job.factors[1]
    cdef float half = 0.5
    cdef Py_ssize_t i, end = min((item + 1) * ROWS_AN_ITEM, job.n)
    for i in range(item * ROWS_AN_ITEM, end):
        descent, hessian = exact[2 * i] * descent_factor, exact[2 * i + 1] * hessian_factor
        rounded[2 * i] = <int32_t>(descent + (half if descent > 0 else -half))
        rounded[2 * i + 1] = max(<int32_t>(hessian + half), 1)
    for i in range(item * ROWS_AN_ITEM, end):
        tags[i] = <uint32_t>i


cdef inline Py_ssize_t n_items(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows - 1) // ROWS_AN_ITEM + 1


cdef class Scores:
    """Some rows' `raw` scores, which the caller keeps up to date, with their labels or targets `y`."""

    cdef Rows rows
    cdef tuple held

    def __cinit__(self, str loss, double quantile, double per_unit, raw, y, weights):
        self.held = raw, y, weights
        self.rows.loss, self.rows.quantile = LOSSES[loss], quantile
        self.rows.per_unit = per_unit
        self.rows.n_scores, self.rows.n = raw.shape
        self.rows.raw = <double*>address(raw, "float64", 1)
        self.rows.weights = <const double*>address(weights, "float64", self.rows.n)
        if self.rows.loss < LOGISTIC:
            self.rows.y = <const double*>address(y, "float64", self.rows.n)
        elif not 0 <= y.min() <= y.max() < self.rows.n_scores + (self.rows.loss == LOGISTIC):
            raise IndexError("a label is not among the classes")
        else:
            self.rows.labels = <const int32_t*>address(y, "int32", self.rows.n)

    def total_loss(self, Team team not None):
        totals = np.zeros(n_items(self.rows.n))
        self.rows.results = <double*>address(totals, "float64", 0)
        with nogil:
            run(&team.threads, add_losses, &self.rows, n_items(self.rows.n))
        team.check()
        return sum(totals.tolist())

    def find_gradients(self, gradients, double descent_factor, double hessian_factor, Team team not None):
        """Write them, times these factors, as floats. Returns the largest descent and hessian of each score."""
        largest = np.zeros((n_items(self.rows.n), self.rows.n_scores, 2))
        self.rows.gradients = <Gradient*>address(gradients, "int32", 2 * self.rows.n * self.rows.n_scores)
        self.rows.results = <double*>address(largest, "float64", 0)
        self.rows.factors[0], self.rows.factors[1] = descent_factor, hessian_factor
        with nogil:
            run(&team.threads, find_item_gradients, &self.rows, n_items(self.rows.n))
        team.check()
        return largest.max(axis=0)


def start_tree(gradients, double descent_factor, double hessian_factor, tags, Team team not None):
    """Round one score's gradients, times these factors, to integers, and put every row in `tags`."""
    cdef Rounding job
    job.n, job.tags = len(tags), <uint32_t*>address(tags, "uint32", 0)
    job.gradients = <Gradient*>address(gradients, "int32", 2 * job.n)
    job.factors[0], job.factors[1] = descent_factor, hessian_factor
    with nogil:
        run(&team.threads, round_gradients, &job, n_items(job.n))
    team.check()


def row_starts(first_children, node_rows):
    """Where each node's rows start among the tags that a binary tree was grown on."""
    cdef Py_ssize_t node, left, n = len(node_rows)
    starts = np.zeros(n, dtype=np.int64)
    cdef int64_t* start = <int64_t*>address(starts, "int64", n)
    cdef const int32_t* first_child = <const int32_t*>address(first_children, "int32", n)
    cdef const double* rows = <const double*>address(node_rows, "float64", n)
    for node in range(n):
        left = first_child[node]
        if left >= 0:
            start[left], start[left + 1] = start[node], start[node] + <int64_t>rows[left]
    return starts


cdef inline Py_ssize_t first_from(const uint32_t* tags, Py_ssize_t low, Py_ssize_t high, int64_t row) noexcept nogil:
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) >> 1
        if tags[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


cdef void add_to_stretch(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Threads take stretches of rows, not leaves, so that they share no cache line."""
    cdef const Leaves* job = <const Leaves*>context
    cdef const uint32_t* tags = job.tags
    cdef double* raw = job.raw
    cdef double value
    cdef Py_ssize_t i, leaf, first
    for leaf in range(job.n):
        value, first = job.values[leaf], first_from(tags, job.starts[leaf], job.ends[leaf], item * job.rows_an_item)
        for i in range(first, first_from(tags, first, job.ends[leaf], (item + 1) * job.rows_an_item)):
            raw[tags[i]] += value


def add_leaves(raw, tags, starts, ends, values, Team team not None):
    """Add each leaf's value to the raw scores of its range of tags, which are in rising order."""
    cdef Py_ssize_t n_rows = len(tags), n = len(values)
    cdef Py_ssize_t stretch = min(n_rows // (2 * team.size) + 1, 8 * ROWS_AN_ITEM)  # its scores stay in cache
    cdef Leaves job = Leaves(
        <double*>address(raw, "float64", n_rows), <const uint32_t*>address(tags, "uint32", 0),
        <const int64_t*>address(starts, "int64", n), <const int64_t*>address(ends, "int64", n),
        <const double*>address(values, "float64", n), n, max(stretch, 256 * n),
    )
    with nogil:
        run(&team.threads, add_to_stretch, &job, (n_rows - 1) // job.rows_an_item + 1)
    team.check()
