"""Which open nodes keep their histograms, so that their larger child's come by subtraction.

A node keeps them only while they take at most two bytes for each of its cells, or the tree has few leaves. Open nodes
share no rows, so that bounds the memory for any depth and number of classes, by a rule that does not depend on threads.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free, malloc

from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, bit_at
from fasttree.kernels.grow.growth cimport constant_bits
from fasttree.kernels.histogram.count cimport MOST_DOUBLES, count_columns, subtract_histogram
from fasttree.kernels.split.node cimport adds_exactly, extra_of
from fasttree.kernels.split.problem cimport Problem


cdef bint keeps_histograms(const Growth* growth, Py_ssize_t n) noexcept nogil:
    """Whether an open node of `n` rows keeps its histograms."""
    cdef const Problem* problem = &growth.problem
    cdef Py_ssize_t n_counted = growth.histograms.n_columns
    if n_counted == 0 or problem.limits.max_features < problem.n_columns or problem.target.criterion.needs_sum:
        return False
    cdef int64_t of_all_leaves = problem.limits.max_leaves * problem.bins_size
    cdef bint exact = problem.weights.whole and problem.target.n_classes > 0
    if exact and not growth.has_coarse and 0 < of_all_leaves <= MOST_DOUBLES // 2:
        return True
    return 8 * problem.bins_size <= 2 * n * n_counted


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
    count_columns(&growth.histograms, small_rows, worker.counted, n_columns, small_bins, parallel)
    for c in range(n_columns):
        subtract_histogram(
            &growth.problem, worker.counted[c], parent.bins, small_bins,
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
