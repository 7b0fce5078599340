"""The entry to the growing kernels: one tree from a prepared table, or its root's column scores."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, int8_t, uint32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport REFUSED
from fasttree.kernels.base.types cimport C45, CART, bit_length, scramble
from fasttree.kernels.grow.assemble cimport assemble
from fasttree.kernels.grow.binary cimport summarise_record, use_binary_splits
from fasttree.kernels.grow.count cimport plan_histograms
from fasttree.kernels.grow.growth cimport Candidate, equip_workers, new_records, push_open, release_workers, view_rows
from fasttree.kernels.grow.multiway cimport score_columns, use_multiway_splits
from fasttree.kernels.grow.schedule cimport grow_open_nodes
from fasttree.kernels.grow.search cimport Search, first_best, threshold_of
from fasttree.kernels.split.branches cimport c45_epsilon
from fasttree.kernels.split.criteria cimport Node, Target
from fasttree.kernels.table.table cimport RAW, SORTED, SPARSE, Table

cdef double COUNTS[256]
COUNTS[:] = range(256)


class TreeTooLargeError(ValueError):
    """Its argument is the column whose split would pass a limit."""


cdef int read_target(Target* out, object target, Py_ssize_t n_rows) except -1:
    out.criterion = target.criterion
    out.n_outputs = target.n_outputs
    out.n_classes = target.n_classes
    out.n_values = out.n_outputs * max(out.n_classes, 1)
    out.row_mask = target.row_mask
    out.label_shift = target.label_shift
    out.label_table = <const int32_t*>address(target.label_table, "int32", out.n_classes > 0)
    out.labels = <const int32_t*>address(target.labels, "int32", n_rows * out.n_outputs)
    out.y = <const double*>address(target.y, "float64", n_rows * out.n_outputs)
    out.y_ranks = <const uint32_t*>address(target.y_ranks, "uint32", n_rows * out.n_outputs)
    return 0


cdef void put_weights_in_tags(Growth* growth, Py_ssize_t n) noexcept nogil:
    """Small whole weights, such as a bootstrap's, fit between a tag's row and its class, where reading
    one misses no cache."""
    cdef int shift = max(bit_length(<uint32_t>growth.cells.n_rows), 5)  # the partition shifts by a row's low 5 bits
    cdef int width = min(growth.target.label_shift - shift, 8)
    cdef uint32_t row_mask = growth.target.row_mask
    cdef Py_ssize_t i
    if width < 1 or growth.weights == NULL or not growth.whole:
        return
    if growth.learner != CART or growth.has_sorted or growth.has_sparse:  # these keep tags or weights of their own
        return
    for i in range(n):
        if growth.weights[growth.tags[i] & row_mask] >= 1 << width:
            return
    for i in range(n):
        growth.tags[i] |= <uint32_t>growth.weights[growth.tags[i] & row_mask] << shift
    growth.target.row_mask = (1U << shift) - 1
    growth.weights = COUNTS
    growth.weight_mask = ((1U << width) - 1) << shift
    growth.weight_shift = shift


cdef class Grower:
    """Grows one tree on the rows in `tags`, which must be in rising order and get overwritten.

    `target` is a `learn.target.Target` and `limits` a `learn.recipe.Limits`.
    """

    def __cinit__(
        self, Table table not None, target, tags, weights, bint whole, bint count_classes,
        int learner, limits, Team team not None,
    ):
        cdef Growth* growth = &self.growth
        cdef Py_ssize_t c
        bin_start = np.empty(table.n_columns, dtype=np.int64)
        self.team = team
        self.held = (table, target, tags, weights, limits, bin_start)
        self.n = len(tags)
        if self.n == 0:
            raise ValueError("there are no rows to grow a tree on")
        growth.threads = &team.threads
        growth.cells = &table.source.cells
        growth.columns = table.columns
        growth.n_columns = table.n_columns
        growth.learner = learner
        growth.limits = limits.for_kernel()
        growth.directions = <const int8_t*>address(limits.directions, "int8", table.n_columns)
        growth.tags = <uint32_t*>address(tags, "uint32", 1)
        growth.weights = <const double*>address(weights, "float64", table.n_rows)
        growth.whole = whole
        growth.bin_start = <int64_t*>address(bin_start, "int64", 0)
        for c in range(table.n_columns):
            if table.columns[c].storage == 0:
                raise ValueError(f"column {c} has not been prepared")
            growth.has_sorted |= table.columns[c].storage == SORTED
            growth.has_sparse |= table.columns[c].storage == SPARSE
            growth.has_raw |= table.columns[c].storage == RAW
            growth.has_flags |= table.columns[c].flags != NULL
        if growth.has_sparse:
            growth.tag_of_row = <const uint32_t*>address(target.tag_of_row, "uint32", table.n_rows)

        read_target(&growth.target, target, table.n_rows)
        growth.weight_mask = 0 if weights is None else growth.target.row_mask
        growth.target.negligible = c45_epsilon() if learner == C45 else 0
        growth.target.weighted = weights is not None  # otherwise a divided row's weight is its fraction
        growth.target.bin_width = growth.target.n_values + (growth.target.n_classes == 0) + growth.target.weighted
        growth.has_extra = count_classes or growth.target.n_classes == 0
        growth.record_size = sizeof(Record) + 8 * growth.target.n_values * (1 + growth.has_extra)
        growth.n_nodes = 1
        plan_histograms(growth, self.n)
        if learner == CART:
            use_binary_splits(growth)
        else:
            use_multiway_splits(growth)
        if not equip_workers(growth):
            raise MemoryError("fasttree ran out of memory")

    def __dealloc__(self):
        release_workers(&self.growth)

    cdef OpenNode* open_root(self, uint64_t seed) noexcept nogil:
        cdef Growth* growth = &self.growth
        cdef Node rows
        cdef OpenNode* open_node
        self.root = new_records(growth, growth.workers, 1)
        if self.root == NULL:
            return NULL
        view_rows(growth, growth.workers, growth.tags, self.n, &rows)
        summarise_record(growth, growth.workers, &rows, self.root)
        open_node = push_open(growth, growth.workers, NULL, self.root)
        if open_node != NULL:
            open_node.n = self.n
            open_node.seed = scramble(seed + 1)
        return open_node

    cdef void close_root(self, OpenNode* open_node) noexcept nogil:
        self.growth.workers.stack.size = 0
        self.growth.close(&self.growth, open_node)

    def grow(self, uint64_t seed):
        """The tree, as a dictionary of arrays."""
        cdef OpenNode* open_node
        with nogil:
            put_weights_in_tags(&self.growth, self.n)
            open_node = self.open_root(seed)
            if open_node != NULL and self.growth.can_split(&self.growth, self.root, 0):
                grow_open_nodes(&self.growth)
            elif open_node != NULL:
                self.close_root(open_node)
        self.team.check()
        if self.team.threads.status & REFUSED:
            raise TreeTooLargeError(self.growth.refused_column)
        return assemble(&self.growth, self.root)

    def score(self):
        """For ID3's root, a row for each column: the fall in loss, the split information and the threshold."""
        cdef Search search
        cdef OpenNode* open_node
        cdef const Candidate* candidate
        cdef Py_ssize_t i
        with nogil:
            open_node = self.open_root(0)
            if open_node != NULL:
                score_columns(&search, &self.growth, self.growth.workers, open_node, False, True)
                for i in range(search.n_candidates):
                    lowest_tied_threshold(&search, &search.candidates[i])
                self.close_root(open_node)
        self.team.check()
        scores = np.zeros((self.growth.n_columns, 3))
        for i in range(self.growth.n_columns):
            candidate = &search.candidates[i]
            scores[i] = 0, 0, NAN
            if candidate.loss < INFINITY:
                scores[i, 0] = max(search.node.loss - candidate.loss, 0.0)
                scores[i, 1] = candidate.split_information
                if not self.growth.columns[i].categorical:
                    scores[i, 2] = threshold_of(&self.growth, candidate)
        return scores


cdef void lowest_tied_threshold(const Search* search, Candidate* candidate) noexcept nogil:
    cdef Search alone = search[0]
    alone.candidates = candidate
    alone.n_candidates = 1
    first_best(&alone)
