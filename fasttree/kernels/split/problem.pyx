"""The target, limits and columns of a fit, as the search reads them."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport C45, c45_epsilon, mask_size
from fasttree.kernels.split.criteria cimport criterion_named
from fasttree.kernels.split.node cimport Gradient, extra_of, no_weights, prepare, sums_of
from fasttree.kernels.table.table cimport counted_form, n_bins


cdef class SplitProblem:
    """`target` is a `learn.target.Target` and `limits` a `learn.recipe.Limits`. `weights` is None, or has one for
    each row of the table, which may have no rows. Every column gets a histogram, one after the other.
    """

    def __cinit__(self, Table table not None, target, weights, bint whole, bint count_classes, int learner, limits):
        cdef Problem* problem = &self.problem
        cdef Target* out = &problem.target
        cdef Py_ssize_t c, n_rows = table.n_rows
        out.criterion = criterion_named(target.criterion)
        out.n_rows, out.n_outputs, out.n_classes = n_rows, target.n_outputs, target.n_classes
        out.n_values = target.n_values
        out.row_mask, out.label_shift = target.row_mask, target.label_shift
        out.label_table = <const int32_t*>address(target.label_table, "int32", min(n_rows, out.n_classes > 0))
        out.labels = <const int32_t*>address(target.labels, "int32", n_rows * out.n_outputs)
        out.y = <const double*>address(target.y, "float64", n_rows * out.n_outputs)
        out.y_ranks = <const uint32_t*>address(target.y_ranks, "uint32", n_rows * out.n_outputs)
        out.gradients = <const Gradient*>address(target.gradients, "int32", 2 * n_rows)
        out.l2, out.least_loss = target.l2, -INFINITY if out.criterion.of_gradients else 0
        out.hessian_floor = target.hessian_floor
        out.negligible = c45_epsilon() if learner == C45 else 0
        out.weighted = weights is not None  # otherwise a divided row's weight is its fraction
        for c in range(table.n_columns):
            out.has_squares |= table.columns[c].coarse != NULL and out.criterion.bounds_by_squares
        out.counts_rows = out.weighted or out.has_squares or out.criterion.of_gradients
        out.bin_width = out.n_values + (out.n_classes == 0) + out.has_squares + out.counts_rows
        out.has_extra = count_classes or out.n_classes == 0
        problem.weights = no_weights()
        if weights is not None:
            problem.weights = Weights(<const double*>address(weights, "float64", n_rows), out.row_mask, 0, whole)
        problem.learner, problem.limits = learner, limits._asdict()
        problem.directions = <const int8_t*>address(limits.directions, "int8", table.n_columns)
        if limits.column_groups is not None:
            problem.n_groups = len(limits.column_groups)
            problem.groups = <const uint32_t*>address(
                limits.column_groups, "uint32", problem.n_groups * mask_size(table.n_columns) // 4
            )
        problem.columns, problem.n_columns, problem.cells = table.columns, table.n_columns, &table.source.cells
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
    const Problem* problem, const Scratch* scratch, const uint32_t* tags, Py_ssize_t n, Node* node
) noexcept nogil:
    """Enough of a Node to add up these rows."""
    node.target, node.tags, node.n = &problem.target, tags, n
    node.weights, node.fractions = problem.weights, no_weights()
    node.derived = scratch.derived[0]
    node.sums = NULL
    node.loss, node.lower, node.upper = 0, -INFINITY, INFINITY


cdef void view_summary(const Problem* problem, const Summary* summary, Node* node) noexcept nogil:
    """Complete a Node from `view_rows`, for searching."""
    node.rows, node.weight, node.loss = summary.rows, summary.weight, summary.loss
    node.sums, node.centre = sums_of(summary), extra_of(&problem.target, summary)
    node.min_rows, node.min_weight = problem.limits.min_rows_leaf, problem.limits.min_weight_leaf
    prepare(node)
