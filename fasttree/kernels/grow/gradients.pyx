"""What boosting does to its rows around a tree: rounding their gradients, and adding to their raw scores."""

from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, run
from fasttree.kernels.split.node cimport Gradient

cdef enum:
    ROWS_AN_ITEM = 4096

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
