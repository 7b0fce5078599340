"""The entry to boosting's growing kernels: tree after tree on the same rows of one table."""

cimport cython
from libc.stdint cimport int32_t, int64_t, int8_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport free

import numpy as np

from fasttree.kernels.base.memory cimport address, release
from fasttree.kernels.base.team cimport Team
from fasttree.kernels.base.types cimport Entry, mask_size
from fasttree.kernels.boost.binned cimport PANEL_LANES, BinnedTable, Layout
from fasttree.kernels.boost.pool cimport Choice
from fasttree.kernels.boost.count cimport BLOCK_ROWS, LANE_STRIDE, WORD_STRIDE, n_cells
from fasttree.kernels.boost.growth cimport MOST_HISTOGRAMS, MOST_SHARED_LANES, Growth, Worker, node_at
from fasttree.kernels.boost.leaves cimport add_leaves, grow_leaves, sum_leaves
from fasttree.kernels.boost.rounds cimport lanes_an_item
from fasttree.kernels.boost.scores cimport Gradient
from fasttree.kernels.boost.segments cimport Gradients, Range, Segments, plan_segments, ranges_of
from fasttree.kernels.boost.tree cimport Damping, GrownTree, n_nodes_in
from fasttree.kernels.boost.units cimport Sizes, Sums, Units, exact_units_for, units_for

cdef double LARGEST_DIVISOR = 1e100  # so that products of sums stay finite


@cython.no_gc_clear  # `__dealloc__` reads memory that `arrays` holds
cdef class Grower:
    """Grows on the rows in `training`, or with None on all, and takes those in `held_out` along.

    Both lists are in rising order. `limits` is a learn/boosting/limits.py `TreeLimits`. One thread at a time may use a
    grower, with a team of up to `n_threads`.

    The table may be one stretch of the rows, of which other processes have the rest. Then `spread` is a
    learn/boosting/peers.py `Spread`, and all must grow the same trees at the same time.
    """

    cdef Growth growth
    cdef BinnedTable table
    cdef GrownTree tree  # the last one
    cdef int n_threads
    cdef int64_t n_training  # in all processes
    cdef double row_share
    cdef double l2
    cdef double largest_step
    cdef double value_unit
    cdef list arrays

    def __cinit__(self, BinnedTable table not None, limits, training, held_out, int n_threads, spread=None):
        cdef Growth* growth = &self.growth
        self.table, self.arrays = table, [limits, training, held_out, spread]
        self.row_share, self.l2 = limits.row_share, limits.l2
        self.largest_step, self.value_unit = limits.largest_step, limits.value_unit
        growth.layout = &table.layout
        growth.max_leaves, growth.max_depth, growth.min_rows = limits.max_leaves, limits.max_depth, limits.min_rows
        growth.directions = <const int8_t*>address(limits.directions, "int8", table.layout.n_columns)
        growth.rules.n_outputs, growth.rules.random_cuts = limits.n_outputs, limits.random_cuts
        growth.store.size = 16 * table.layout.n_bins * growth.rules.n_outputs
        growth.store.n_slots = max(min(limits.n_histograms, MOST_HISTOGRAMS), 2)
        growth.goes_left = <uint8_t*>self.zeros(table.layout.most_bins)
        growth.lanes = <int32_t*>self.zeros(4 * table.layout.n_lanes)
        growth.cell_starts = <int64_t*>self.zeros(8 * (table.layout.n_lanes + 1))
        growth.item_starts = <int32_t*>self.zeros(4 * (table.layout.n_lanes + 1))
        self.plan_rows(&growth.segments, training, held_out, n_threads)
        self.n_training = growth.segments.n_training
        if spread is not None:
            self.n_training, growth.segments.first_row = spread.n_training, spread.first_row
            add_up = spread.add_up
            growth.add_up = <void*>add_up
        if self.n_training == 0:
            raise ValueError("there are no rows to grow a tree on")
        self.plan_columns(&growth.choice, limits)
        growth.workers = <Worker*>self.zeros(n_threads * sizeof(Worker))
        self.n_threads = n_threads
        for number in range(n_threads):
            self.equip(&growth.workers[<int>number])

    def __dealloc__(self):
        cdef int i
        for i in range(MOST_HISTOGRAMS):
            free(self.growth.store.histograms[i])
        for i in range(self.n_threads):
            release(&self.growth.workers[i].leaf_sums)
        release(&self.growth.segments.ranges)
        release(&self.growth.choice.paths)

    cdef void* zeros(self, size_t size) except NULL:
        """Memory that lasts as long as the grower, and starts on a cache line. Untouched pages cost nothing."""
        array = np.zeros(size + 64, dtype=np.uint8)
        self.arrays.append(array)
        return <void*>((<size_t>address(array, "uint8", 0) + 63) // 64 * 64)

    cdef int plan_rows(self, Segments* segments, object training, object held_out, int n_threads) except -1:
        for rows in training, held_out:
            if rows is not None and len(rows) and rows.max() >= self.table.layout.n_rows:
                raise IndexError("a row is outside the table")
        segments.training = <const uint32_t*>address(training, "uint32", 0)
        segments.n_training = self.table.layout.n_rows if training is None else len(training)
        segments.held_out = <const uint32_t*>address(held_out, "uint32", 0)
        segments.n_held_out = 0 if held_out is None else len(held_out)
        segments.draws = self.row_share < 1
        segments.rows = <uint32_t*>self.zeros(4 * (segments.n_training + segments.n_held_out))
        plan_segments(segments, n_threads)
        return 0

    cdef int plan_columns(self, Choice* choice, object limits) except -1:
        choice.n_columns, choice.n_usable = self.table.layout.n_columns, len(limits.columns)
        if choice.n_usable and not 0 <= limits.columns.min() <= limits.columns.max() < choice.n_columns:
            raise IndexError("a column is outside the table")
        choice.usable = <const int32_t*>address(limits.columns, "int32", 0)
        choice.n_pooled = min(limits.n_pooled, choice.n_usable)
        choice.n_drawn = min(limits.n_drawn, choice.n_pooled)
        choice.max_path_columns = limits.max_path_columns
        if limits.column_groups is not None:
            choice.n_groups = len(limits.column_groups)
            choice.groups = <const uint32_t*>address(
                limits.column_groups, "uint32", choice.n_groups * mask_size(choice.n_columns) // 4
            )
        choice.pool = <int32_t*>self.zeros(4 * choice.n_usable)
        choice.shuffled = <int32_t*>self.zeros(4 * choice.n_usable)
        choice.allowed = <uint32_t*>self.zeros(mask_size(choice.n_columns))
        choice.uses = <uint8_t*>self.zeros(choice.n_columns)
        return 0

    cdef int equip(self, Worker* worker) except -1:
        cdef const Layout* layout = self.growth.layout
        cdef Py_ssize_t j, n_outputs = self.growth.rules.n_outputs, n_bins = layout.most_bins + 1
        cdef Py_ssize_t room = max(LANE_STRIDE * lanes_an_item(n_outputs), layout.most_bins) * n_outputs
        cdef Py_ssize_t n_amounts = max(<Py_ssize_t>BLOCK_ROWS, n_outputs)
        if n_outputs == 1 and layout.n_lanes <= MOST_SHARED_LANES:
            room = sum([n_cells(&layout.lanes[j], 1) for j in range(layout.n_lanes)])
        worker.counter.cells = <Sums*>self.zeros(room * sizeof(Sums))
        worker.counter.narrow = <uint64_t*>self.zeros(8 * LANE_STRIDE * PANEL_LANES)
        worker.counter.rows = <uint32_t*>self.zeros(4 * 2 * BLOCK_ROWS)
        worker.counter.words = <uint64_t*>self.zeros(8 * 4 * WORD_STRIDE)
        worker.counter.gradients = <Gradient*>self.zeros(n_amounts * sizeof(Gradient))
        worker.counter.amounts = <Sums*>self.zeros(n_amounts * sizeof(Sums))
        worker.counter.unfolded = <Sums*>self.zeros((256 + 1) * n_outputs * sizeof(Sums))
        worker.scratch.worths = <double*>self.zeros(8 * n_bins)
        worker.scratch.running = <int64_t*>self.zeros(16 * n_bins * n_outputs)
        worker.scratch.entries = <Entry*>self.zeros(2 * n_bins * sizeof(Entry))
        worker.scratch.present = <uint32_t*>self.zeros(4 * n_bins)
        worker.scratch.spare = <uint32_t*>self.zeros(4 * n_bins)
        worker.scratch.sides = <uint8_t*>self.zeros(n_bins)
        worker.spare = <uint32_t*>self.zeros(4 * self.growth.segments.longest)
        return 0

    cdef int use_team(self, Team team) except -1:
        if team.threads.size > self.n_threads:
            raise ValueError("the team has more threads than the grower has room for")
        self.growth.threads = &team.threads
        return 0

    def grow(self, gradients, sizes, double floor, uint64_t seed, uint64_t row_seed, Team team not None):
        """Return a `GrownTree`. `gradients` is (rows, outputs, 2), and `sizes` are those that `Scores` found in it.

        `floor` is the least that a leaf's hessian counts as. `row_seed` draws the rows, and `seed` all else.
        """
        cdef Growth* growth = &self.growth
        cdef Sizes found = Sizes(sizes[0], sizes[1], sizes[2], sizes[3], self.n_training)
        cdef Units units = units_for(&found, growth.rules.n_outputs), exact = exact_units_for(&found)
        cdef double largest_step = self.largest_step * units.gradient_factor / units.hessian_factor
        cdef Sums* sums = NULL
        cdef GrownTree tree = GrownTree()
        cdef Py_ssize_t n_floats = 2 * growth.layout.n_rows * growth.rules.n_outputs
        cdef Gradients own = Gradients(<const Gradient*>address(gradients, "float32", n_floats), growth.rules.n_outputs)
        self.use_team(team)
        self.tree = None
        growth.nodes, growth.subsets = &tree.nodes, &tree.subsets
        growth.counting.layout, growth.counting.segments = growth.layout, &growth.segments
        growth.counting.gradients = own
        growth.counting.units = units
        growth.rules.count_bits = units.count_bits
        growth.rules.l2 = min(self.l2 * units.hessian_factor, LARGEST_DIVISOR)
        growth.rules.floor = min(max(floor * units.hessian_factor, 1.0), LARGEST_DIVISOR)
        with nogil:
            grow_leaves(growth, largest_step, self.row_share, seed, row_seed)
            sums = sum_leaves(growth, exact)
        team.check()
        tree.set_values(sums, growth.rules.n_outputs, units, exact, Damping(self.l2, floor), self.value_unit)
        self.tree = tree
        self.copy_busy_lanes()
        return tree

    cdef int copy_busy_lanes(self) except -1:
        cdef const Growth* growth = &self.growth
        cdef Py_ssize_t i
        for i in range(n_nodes_in(growth.nodes)):
            if node_at(growth, i).first_child >= 0 and node_at(growth, i).n_rows > node_at(growth, 0).n_rows // 8:
                self.table.copy_lane(growth.layout.columns[node_at(growth, i).column].lane)
        return 0

    def rows_of(self, Py_ssize_t leaf):
        """The rows that the last tree grew on, and that are in this leaf."""
        if self.tree is None or not 0 <= leaf < n_nodes_in(&self.tree.nodes):
            raise IndexError(f"there is no node {leaf}")
        cdef const Segments* segments = &self.growth.segments
        cdef const Range* ranges = ranges_of(segments, leaf)
        cdef Py_ssize_t i
        parts = [
            (<const char*>(segments.rows + ranges[i].start))[:4 * <Py_ssize_t>ranges[i].n]
            for i in range(segments.n_counted)
        ]
        return np.frombuffer(b"".join(parts), dtype=np.uint32)

    def add_values(self, raw, Team team not None):
        """Add the last tree's values to `raw`, which is (outputs, rows), for the training and the held-out rows."""
        if self.tree is None:
            raise ValueError("there is no tree to add")
        cdef Growth* growth = &self.growth
        cdef double* scores = <double*>address(raw, "float64", growth.layout.n_rows * growth.rules.n_outputs)
        cdef const double* values = <const double*>address(self.tree.values, "float64", 0)
        self.use_team(team)
        with nogil:
            add_leaves(growth, values, scores)
        team.check()
