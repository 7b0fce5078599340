"""The target, limits and columns of a fit, as the search reads them."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport C45, c45_epsilon
from fasttree.kernels.split.criteria cimport criterion_named
from fasttree.kernels.split.node cimport extra_of, no_weights, prepare, sums_of
from fasttree.kernels.table.table cimport counted_form, n_bins


cdef class SplitProblem:
    """`target` is a `learn.kernel_target.Target`, and `limits` a `learn.settings.Limits`.

    `weights` is None, or has one for each row of the table, which may have no rows. Every column gets a histogram,
    one after the other.
    """

    def __cinit__(self, Table table not None, target, weights, bint whole, bint count_classes, int learner, limits):
        cdef Problem* problem = &self.problem
        cdef Target* out = &problem.target
        cdef Py_ssize_t c, n_rows = table.n_rows
        out.criterion = criterion_named(target.criterion)
        out.n_rows = n_rows
        out.n_outputs = target.n_outputs
        out.n_classes = target.n_classes
        out.n_values = target.n_values
        out.row_mask = target.row_mask
        out.label_shift = target.label_shift
        out.label_table = <const int32_t*>address(target.label_table, "int32", min(n_rows, out.n_classes > 0))
        out.labels = <const int32_t*>address(target.labels, "int32", n_rows * out.n_outputs)
        out.y = <const double*>address(target.y, "float64", n_rows * out.n_outputs)
        out.y_ranks = <const uint32_t*>address(target.y_ranks, "uint32", n_rows * out.n_outputs)
        out.negligible = c45_epsilon() if learner == C45 else 0
        out.weighted = weights is not None  # otherwise a divided row's weight is its fraction
        for c in range(table.n_columns):
            out.has_squares |= table.columns[c].coarse != NULL and out.criterion.bounds_by_squares
        out.counts_rows = out.weighted or out.has_squares
        out.bin_width = out.n_values + (out.n_classes == 0) + out.has_squares + out.counts_rows
        out.has_extra = count_classes or out.n_classes == 0
        problem.weights = no_weights()
        if weights is not None:
            problem.weights = Weights(<const double*>address(weights, "float64", n_rows), out.row_mask, 0, whole)
        problem.learner = learner
        problem.limits = limits._asdict()
        problem.directions = <const int8_t*>address(limits.directions, "int8", table.n_columns)
        problem.columns = table.columns
        problem.n_columns = table.n_columns
        problem.cells = &table.source.cells
        self.table = table
        self.held = (target, weights, limits, np.empty(table.n_columns, dtype=np.int64))
        problem.bin_start = <int64_t*>address(self.held[3], "int64", 0)
        for c in range(table.n_columns):
            problem.bin_start[c] = problem.bins_size
            problem.bins_size += n_bins(counted_form(&table.columns[c])) * out.bin_width

    @property
    def bin_width(self):
        return self.problem.target.bin_width


cdef void view_rows(
    const Problem* problem, const Scratch* scratch, const uint32_t* packed_rows, Py_ssize_t n, Node* node
) noexcept nogil:
    """Fill in enough of a Node to add up these rows."""
    node.target = &problem.target
    node.packed_rows = packed_rows
    node.n = n
    node.weights = problem.weights
    node.fractions = no_weights()
    node.derived = scratch.derived[0]
    node.sums = NULL
    node.loss = 0
    node.lower = -INFINITY
    node.upper = INFINITY


cdef void view_summary(const Problem* problem, const Summary* summary, Node* node) noexcept nogil:
    """Complete a Node from `view_rows`, for searching."""
    node.rows = summary.rows
    node.weight = summary.weight
    node.loss = summary.loss
    node.sums = sums_of(summary)
    node.centre = extra_of(&problem.target, summary)
    node.min_rows = problem.limits.min_rows_leaf
    node.min_weight = problem.limits.min_weight_leaf
    prepare(node)
