"""The entry to the growing kernels: one tree from a prepared table, or its root's column scores."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.random cimport child_seed
from fasttree.kernels.base.types cimport CART, REFUSED, bit_length
from fasttree.kernels.grow.assemble cimport assemble
from fasttree.kernels.grow.binary cimport binary_steps
from fasttree.kernels.grow.growth cimport equip_workers, new_records, push_open, release_workers
from fasttree.kernels.grow.multiway cimport multiway_steps, start_multiway_search
from fasttree.kernels.grow.node_search cimport NodeSearch
from fasttree.kernels.grow.presort cimport plan_blocks
from fasttree.kernels.grow.random_together cimport stride_of_floats
from fasttree.kernels.grow.schedule cimport grow_open_nodes
from fasttree.kernels.histogram.count cimport plan_histograms, release_histograms
from fasttree.kernels.split.criteria cimport criterion_named
from fasttree.kernels.split.node cimport Node, Weights, weigh_classes
from fasttree.kernels.split.problem cimport SplitProblem, view_rows
from fasttree.kernels.split.search cimport Candidate, Search, first_best, list_columns, search_candidates, threshold_of
from fasttree.kernels.table.table cimport SPARSE

cdef double COUNTS[256]
COUNTS[:] = range(256)


class TreeTooLargeError(ValueError):
    """Its argument is the column whose split would pass a limit."""


cdef void pack_weights(Growth* growth, Py_ssize_t n) noexcept nogil:
    """Move small whole weights, such as a bootstrap's, into the packed rows, where reading one misses no cache."""
    cdef int shift = max(bit_length(<uint32_t>growth.problem.target.n_rows), 5)  # the partition reads the low 5
    cdef int width = min(growth.problem.target.label_shift - shift, 8)
    cdef uint32_t row_mask = growth.problem.target.row_mask
    cdef const double* weights = growth.problem.weights.values
    cdef Py_ssize_t i
    if width < 1 or not growth.problem.target.weighted or not growth.problem.weights.whole:
        return
    if growth.problem.learner != CART or growth.storages & SPARSE:  # these keep packed rows or weights of their own
        return
    for i in range(n):
        if weights[growth.packed_rows[i] & row_mask] >= 1 << width:
            return
    for i in range(n):
        growth.packed_rows[i] |= <uint32_t>weights[growth.packed_rows[i] & row_mask] << shift
    growth.problem.target.row_mask = (1U << shift) - 1
    growth.problem.weights = Weights(&COUNTS[0], ((1U << width) - 1) << shift, shift, True)


cdef class Grower:
    """Grows one tree on the rows in `packed_rows`, which must be in rising order and get overwritten."""

    def __cinit__(self, SplitProblem problem not None, packed_rows, Team team not None):
        cdef Growth* growth = &self.growth
        cdef Py_ssize_t c
        self.team, self.n = team, len(packed_rows)
        bin_starts = np.empty(problem.table.n_columns, dtype=np.int64)
        slots = np.empty(problem.table.n_columns, dtype=np.int32)
        self.held = (problem, packed_rows, bin_starts, slots)
        if self.n == 0:
            raise ValueError("there are no rows to grow a tree on")
        growth.problem = problem.problem
        growth.threads = &team.threads
        growth.n_nodes = 1
        growth.problem.bin_start = <int64_t*>address(bin_starts, "int64", 0)
        growth.packed_rows = <uint32_t*>address(packed_rows, "uint32", 1)
        growth.steps = binary_steps() if growth.problem.learner == CART else multiway_steps()
        for c in range(growth.problem.n_columns):
            if growth.problem.columns[c].storage == 0:
                raise ValueError(f"column {c} has not been prepared")
            growth.storages |= growth.problem.columns[c].storage
        if growth.storages & SPARSE:
            growth.packed_by_row = <const uint32_t*>address(
                problem.held[0].packed_by_row, "uint32", problem.table.n_rows
            )
        growth.slots = <int32_t*>address(slots, "int32", 0)
        growth.floats_stride = stride_of_floats(&growth.problem)
        plan_blocks(growth)
        if not (plan_histograms(&growth.histograms, &growth.problem, growth.threads, self.n) and equip_workers(growth)):
            raise MemoryError("fasttree ran out of memory")

    def __dealloc__(self):
        release_workers(&self.growth)
        release_histograms(&self.growth.histograms)

    cdef OpenNode* open_root(self, uint64_t seed) noexcept nogil:
        cdef Growth* growth = &self.growth
        cdef Node rows
        cdef OpenNode* open_node
        self.root = new_records(growth, growth.workers, 1)
        if self.root == NULL:
            return NULL
        view_rows(&growth.problem, &growth.workers.scratch, growth.packed_rows, self.n, &rows)
        if not rows.target.criterion.summarise(&rows, &growth.workers.scratch, &self.root.summary):
            return NULL
        open_node = push_open(growth, growth.workers, NULL, self.root)
        if open_node != NULL:
            open_node.n = self.n
            open_node.seed = child_seed(seed, 0)
        return open_node

    cdef void close_root(self, OpenNode* open_node) noexcept nogil:
        self.growth.workers.stack.size = 0
        self.growth.steps.close(&self.growth, open_node)

    def grow(self, uint64_t seed):
        """Grow the tree, and return it as a dictionary of arrays."""
        cdef OpenNode* open_node
        with nogil:
            pack_weights(&self.growth, self.n)
            open_node = self.open_root(seed)
            if open_node != NULL and self.growth.steps.can_split(&self.growth.problem, &self.root.summary, 0):
                grow_open_nodes(&self.growth)
            elif open_node != NULL:
                self.close_root(open_node)
        self.team.check()
        if self.team.threads.status & REFUSED:
            raise TreeTooLargeError(self.growth.refused_column)
        return assemble(&self.growth, self.root)

    def score(self, criteria):
        """Return the root's scores of shape (criteria, columns, 3): fall in loss, split information and threshold.

        The learner must be ID3. The columns are sorted only once.
        """
        cdef Growth* growth = &self.growth
        cdef NodeSearch job
        cdef Search* search = &job.search
        cdef OpenNode* open_node = self.open_root(0)
        cdef const Candidate* candidate
        cdef Py_ssize_t i, k
        scores = np.tile([0, 0, NAN], (len(criteria), growth.problem.n_columns, 1))
        cdef double[:, :, :] out = scores
        if open_node == NULL:
            self.team.check()
            return scores
        try:
            for k, name in enumerate(criteria):
                growth.problem.target.criterion = criterion_named(name)
                with nogil:
                    score_columns(&job, growth, open_node)
                self.team.check()
                for i in range(search.n_candidates):
                    candidate = &search.candidates[i]
                    if candidate.loss < INFINITY:
                        out[k, candidate.column, 0] = max(search.node.loss - candidate.loss, 0.0)
                        out[k, candidate.column, 1] = candidate.split_information
                        if not growth.problem.columns[candidate.column].categorical:
                            out[k, candidate.column, 2] = threshold_of(search.problem, candidate)
        finally:
            self.close_root(open_node)
        self.team.check()
        return scores


cdef void score_columns(NodeSearch* job, Growth* growth, OpenNode* root) noexcept nogil:
    cdef Search* search = &job.search
    cdef Py_ssize_t i
    view_rows(&growth.problem, &growth.workers.scratch, growth.packed_rows, root.n, &search.node)
    weigh_classes(&search.node, &root.record.summary)
    if start_multiway_search(job, growth, growth.workers, root, True):
        search.compete = False
        list_columns(search)
        search_candidates(search)
        for i in range(search.n_candidates):
            lowest_tied_threshold(job[0], &search.candidates[i])


cdef void lowest_tied_threshold(NodeSearch alone, Candidate* candidate) noexcept nogil:
    """Move a candidate to the first of its thresholds that ties with its best."""
    alone.search.candidates = candidate
    alone.search.n_candidates = 1
    first_best(&alone.search)
