"""Prediction by one tree or many: blocks of rows are walked down each tree, in place or in a copy."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport Buffer, address, append, release
from fasttree.kernels.base.team cimport Team, Threads, fail, run, stopped
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, REFUSED, prefetch
from fasttree.kernels.predict.masks cimport MASK_ROWS, MaskPlan, Masks, find_leaves
from fasttree.kernels.predict.walk cimport Part, RowTile, Step, TreeSteps, lay_out, spread, walk, walk_columns
from fasttree.kernels.predict.zeros cimport SparsePlan, ZeroPaths, leave_zero_paths
from fasttree.kernels.table.source cimport (
    Cells, Source, all_finite, any_infinite, clear_tile, holds_floats, is_packed, read_column, read_tile, view_matrix,
)
from fasttree.kernels.tree.routing cimport read_routing

cdef enum:  # what a pass writes for each row
    LEAVES   # its leaf in each tree
    LOOK_UP  # the row of a table that belongs to its leaf
    COMBINE  # its raw scores: the mean of its leaves' values, or their sum
    PARTS    # every leaf that it reaches, with its share

cdef enum:
    TILE_FOR_A_TREE = 1 << 11    # doubles; stays in the first-level cache
    TILE_FOR_A_FOREST = 1 << 18  # large, so that each tree is fetched for many rows
    SHORT_ROW = 4096
    LONG_PATH = 64
    TILE_OF_COLUMNS = 1 << 16    # stays in the second-level cache
    FEWEST_ROWS_FOR_MASKS = 8    # they take 32 at a time
    TREES_SIDE_BY_SIDE = 128

cdef struct Values:
    const char* data
    bint narrow  # uint32 rather than double
    Py_ssize_t score  # the first that they add to

cdef struct RowPart:
    int64_t row
    int64_t node
    double share

cdef struct Prediction:
    Threads* threads
    const TreeSteps* layouts
    const Values* values
    Py_ssize_t n_trees
    Py_ssize_t n_values
    Py_ssize_t n_classes  # if not 0, values are class weights, to be divided by their sum
    Py_ssize_t n_scores
    const double* start  # of each score, where trees are summed; or NULL
    Cells cells
    bint in_place  # the rows need no copy
    const ZeroPaths* zero_paths  # or NULL
    bint by_columns  # how a tile holds its cells
    const Masks* masks  # or NULL
    int mode
    char* out
    const char* table
    Py_ssize_t row_size
    Py_ssize_t tile_rows
    Py_ssize_t item_rows
    Buffer* visits  # one for each item

ctypedef fused Value:
    uint32_t
    double


class InfiniteValueError(ValueError):
    pass


cdef inline void add_values(const Prediction* job, const Value* values, double share, double* out) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0 if job.n_classes else 1
    for k in range(job.n_classes):
        total += values[k]
    for k in range(job.n_values):
        out[k] += share * (values[k] / total)


cdef inline void add_leaf(
    const Prediction* job, Py_ssize_t tree, Py_ssize_t leaf, double share, double* out
) noexcept nogil:
    cdef Py_ssize_t k
    if job.start != NULL:
        for k in range(job.n_values):
            out[job.values[tree].score + k] += share * (<const double*>job.values[tree].data)[leaf * job.n_values + k]
    elif job.values[tree].narrow:
        add_values(job, <const uint32_t*>job.values[tree].data + leaf * job.n_values, share, out)
    else:
        add_values(job, <const double*>job.values[tree].data + leaf * job.n_values, share, out)


cdef inline void add_leaves(
    const Prediction* job, const Value* values, const uint32_t* leaves, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double first, second
    if job.n_classes == 2 and job.n_values == 2:
        for i in range(n):
            prefetch(values + 2 * <Py_ssize_t>leaves[min(i + 24, n - 1)])
            first = values[2 * <Py_ssize_t>leaves[i]]
            second = values[2 * <Py_ssize_t>leaves[i] + 1]
            out[2 * i] += first / (first + second)
            out[2 * i + 1] += second / (first + second)
        return
    for i in range(n):
        prefetch(values + leaves[min(i + 24, n - 1)] * job.n_values)
        add_values(job, values + leaves[i] * job.n_values, 1, out + i * job.n_values)


cdef inline void start_scores(const Prediction* job, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i, k
    if job.start == NULL:
        memset(out, 0, n * job.n_scores * sizeof(double))
        return
    for i in range(n):
        for k in range(job.n_scores):
            out[i * job.n_scores + k] = job.start[k]


cdef inline void finish_scores(const Prediction* job, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    if job.start == NULL and job.n_trees > 1:
        for i in range(n * job.n_scores):
            out[i] /= job.n_trees


cdef inline void add_terms(
    const Prediction* job, Py_ssize_t tree, const uint32_t* leaves, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, k, width = job.n_scores
    cdef const double* values = <const double*>job.values[tree].data
    if job.n_values > 1:
        for i in range(n):
            for k in range(width):
                out[i * width + k] += values[leaves[i] * width + k]
        return
    out += job.values[tree].score
    for i in range(n):
        out[i * width] += values[leaves[i]]


cdef void write_whole_rows(
    const Prediction* job, Py_ssize_t tree, const uint32_t* leaves, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, size = job.row_size
    cdef char* out = job.out + start * size
    if job.mode == LEAVES:
        for i in range(n):
            (<int64_t*>out)[i * job.n_trees + tree] = leaves[i]
    elif job.mode == COMBINE and job.start != NULL:
        add_terms(job, tree, leaves, n, <double*>out)
    elif job.mode == COMBINE and job.values[tree].narrow:
        add_leaves(job, <const uint32_t*>job.values[tree].data, leaves, n, <double*>out)
    elif job.mode == COMBINE:
        add_leaves(job, <const double*>job.values[tree].data, leaves, n, <double*>out)
    elif size == 8:  # a constant size makes the copy one instruction
        for i in range(n):
            memcpy(out + 8 * i, job.table + 8 * <Py_ssize_t>leaves[i], 8)
    else:
        for i in range(n):
            memcpy(out + size * i, job.table + size * leaves[i], size)


cdef bint write_parts(
    const Prediction* job, Py_ssize_t tree, const double* cells, uint32_t node, Py_ssize_t row, Buffer* scratch
) noexcept nogil:
    cdef Py_ssize_t i, n = spread(&job.layouts[tree], cells, node, scratch)
    cdef const Part* parts = <const Part*>scratch.data
    cdef Part largest = Part(node, 0)
    cdef RowPart* visits
    if n < 0:
        return False
    if job.mode == PARTS:
        visits = <RowPart*>append(&job.visits[row // job.item_rows], n * sizeof(RowPart))
        if visits == NULL:
            return False
        for i in range(n):
            visits[i] = RowPart(row, parts[i].node, parts[i].share)
        return True
    for i in range(n):
        if job.mode == COMBINE:
            add_leaf(job, tree, parts[i].node, parts[i].share, <double*>(job.out + row * job.row_size))
        elif parts[i].share > largest.share or (parts[i].share == largest.share and parts[i].node < largest.node):
            largest = parts[i]
    if job.mode != COMBINE:
        node = <uint32_t>largest.node
        write_whole_rows(job, tree, &node, row, 1)
    return True


cdef int predict_tile(
    const Prediction* job, Py_ssize_t start, Py_ssize_t n, double* copy, uint32_t* nodes, Buffer* scratch
) noexcept nogil:
    """Predict `n` rows from `start` on, and return the reason to stop, or 0."""
    cdef Py_ssize_t i, tree, width = job.cells.n_columns
    cdef double* scores = <double*>(job.out + start * job.row_size)
    cdef RowTile tile = RowTile(<const char*>copy, False, False, job.zero_paths != NULL, width, n)
    if job.in_place:
        tile.data = job.cells.first.data + start * job.cells.first.stride
        tile.single = job.cells.column_stride == 4
        tile.finite = all_finite(tile.data, tile.single, n * width)
    else:
        tile.finite = read_tile(&job.cells, start, n, copy)
    if not tile.finite and any_infinite(tile.data, tile.single, n * width):
        return REFUSED
    if job.mode == COMBINE:
        start_scores(job, n, scores)
    if tile.started:
        leave_zero_paths(job.zero_paths, job.layouts, job.n_trees, &job.cells, start, n, copy, nodes)
    for tree in range(job.n_trees):
        if tile.started and tree > 0:
            nodes += n
        walk(&job.layouts[tree], &tile, nodes)
        if job.mode != PARTS and (not job.layouts[tree].blends or tile.finite and job.layouts[tree].numeric):
            write_whole_rows(job, tree, nodes, start, n)
            continue
        for i in range(n):
            if not write_parts(job, tree, copy + i * width, nodes[i], start + i, scratch):
                return OUT_OF_MEMORY
    if job.mode == COMBINE:
        finish_scores(job, n, scores)
    clear_tile(&job.cells, start, n, copy)
    return 0


cdef int predict_columns(
    const Prediction* job, Py_ssize_t start, Py_ssize_t n, double* tile, uint32_t* nodes
) noexcept nogil:
    """As `predict_tile`, with the cells held column by column."""
    cdef Py_ssize_t column, tree
    cdef double* scores = <double*>(job.out + start * job.row_size)
    for column in range(job.cells.n_columns):
        read_column(&job.cells, column, start, n, tile + column * job.tile_rows, 1)
        if holds_floats(&job.cells, column) and any_infinite(tile + column * job.tile_rows, False, n):
            return REFUSED
    if job.mode == COMBINE:
        start_scores(job, n, scores)
    for tree in range(job.n_trees):
        if job.masks != NULL:
            find_leaves(&job.masks[tree], tile, n, nodes)
        else:
            walk_columns(&job.layouts[tree], tile, job.tile_rows, n, nodes)
        write_whole_rows(job, tree, nodes, start, n)
    if job.mode == COMBINE:
        finish_scores(job, n, scores)
    return 0


cdef void predict_item(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Prediction* job = <const Prediction*>context
    cdef Py_ssize_t n, start = item * job.item_rows, end = min(start + job.item_rows, job.cells.n_rows)
    cdef Py_ssize_t n_copied = 0 if job.in_place else job.tile_rows * job.cells.n_columns
    cdef double* copy = <double*>calloc(n_copied + job.tile_rows * (job.n_trees if job.zero_paths else 2), 8)
    cdef Buffer scratch = Buffer(NULL, 0, 0)
    cdef int failure = OUT_OF_MEMORY if copy == NULL else 0
    while start < end and not failure:
        n = min(job.tile_rows, end - start)
        if job.by_columns:
            failure = predict_columns(job, start, n, copy, <uint32_t*>(copy + n_copied))
        else:
            failure = predict_tile(job, start, n, copy, <uint32_t*>(copy + n_copied), &scratch)
        start += job.tile_rows
        if job.layouts[0].blends and stopped(job.threads, worker):
            break
    if failure:
        fail(job.threads, failure)
    release(&scratch)
    free(copy)


cdef void walk_trees_together(
    const TreeSteps* layouts, Py_ssize_t n, const double* row, uint32_t* nodes
) noexcept nogil:
    """Walk one row down `n` trees side by side. The trees must be numeric and the row finite."""
    cdef const Step* steps[TREES_SIDE_BY_SIDE]
    cdef int walking[TREES_SIDE_BY_SIDE]
    cdef Py_ssize_t i, n_left
    cdef int tree, _, rounds = layouts[0].first_steps + 1
    cdef const Step* step
    for tree in range(n):
        steps[tree] = layouts[tree].steps
        nodes[tree] = 0
        walking[tree] = tree
    while n:
        for _ in range(rounds):
            for i in range(n):
                tree = walking[i]
                step = steps[tree] + nodes[tree]
                nodes[tree] = step.child + (row[step.column] > step.test.threshold)
        n_left, rounds = 0, 3
        for i in range(n):
            walking[n_left] = tree = walking[i]
            n_left += steps[tree][nodes[tree]].child != nodes[tree]
        n = n_left


cdef void combine_one_row(const Prediction* job, const RowTile* tile, bint plain, double* out) noexcept nogil:
    cdef uint32_t nodes[TREES_SIDE_BY_SIDE]
    cdef Py_ssize_t i, n, first = 0
    start_scores(job, 1, out)
    while first < job.n_trees:
        n = min(<Py_ssize_t>TREES_SIDE_BY_SIDE, job.n_trees - first)
        if plain:
            walk_trees_together(job.layouts + first, n, <const double*>tile.data, nodes)
        for i in range(n):
            if not plain:
                walk(job.layouts + first + i, tile, nodes + i)
            add_leaf(job, first + i, nodes[i], 1, out)
        first += n
    finish_scores(job, 1, out)


cdef class Predictor:
    """The prediction layout of some checked trees, with a matrix of `values` by node for each.

    With `n_classes`, values are class weights and are turned into probabilities. With `start`, the trees
    are summed, as model/combination.py describes. Nothing in it changes once made, so any number of threads may use it.
    """

    cdef TreeSteps* layouts
    cdef Values* values
    cdef Prediction plan
    cdef Py_ssize_t n_columns
    cdef bint numeric
    cdef bint blends
    cdef Py_ssize_t most_nodes
    cdef list held
    cdef object start
    cdef MaskPlan mask_plan
    cdef SparsePlan sparse  # made when first needed,
    cdef Predictor narrow   # with the layout of its trees

    def __cinit__(self, trees, values, Py_ssize_t n_classes, Py_ssize_t n_columns, start=()):
        cdef TreeSteps* layout
        cdef Py_ssize_t i, n_nodes
        self.layouts = <TreeSteps*>calloc(len(trees), sizeof(TreeSteps))
        self.values = <Values*>calloc(len(trees), sizeof(Values))
        if self.layouts == NULL or self.values == NULL:
            raise MemoryError()
        self.plan.layouts = self.layouts
        self.plan.values = self.values
        self.plan.n_trees = len(trees)
        self.plan.n_values = values[0].shape[1]
        self.plan.n_classes = min(n_classes, self.plan.n_values)
        self.plan.n_scores = len(start) or self.plan.n_values
        self.start = np.array(start, dtype=np.float64)
        if self.plan.n_values not in (1, self.plan.n_scores):
            raise ValueError("a summed tree has one value in a leaf, or one for each score")
        if len(start):
            self.plan.start = <const double*>address(self.start, "float64", 1)
        self.n_columns = n_columns
        self.numeric = True
        self.held = []
        for i, tree in enumerate(trees):
            layout = &self.layouts[i]
            read_routing(&layout.routing, tree)
            n_nodes = layout.routing.n_nodes
            if tree.feature.max() >= min(n_columns, 1 << 24):
                raise ValueError("a tree tests a column that the table does not have")
            steps = np.empty(2 * n_nodes, dtype=np.uint64)
            rows = np.ascontiguousarray(tree.rows, dtype=np.float64)
            layout.steps = <Step*>address(steps, "uint64", 0)
            lay_out(layout, <const double*>address(rows, "float64", n_nodes))
            shares = tree.shares() if layout.blends else None
            layout.shares = <const double*>address(shares, "float64", n_nodes)
            self.values[i].narrow = values[i].dtype == np.uint32 and not len(start)
            self.values[i].score = i % len(start) if len(start) and self.plan.n_values == 1 else 0
            self.values[i].data = <const char*>address(
                values[i], "uint32" if self.values[i].narrow else "float64", n_nodes * self.plan.n_values
            )
            self.numeric &= layout.numeric
            self.most_nodes = max(self.most_nodes, n_nodes)
            self.blends |= layout.blends
            self.held.append((tree, steps, shares, values[i]))
        self.mask_plan = MaskPlan(trees, n_columns)

    def __dealloc__(self):
        free(self.layouts)
        free(self.values)

    cdef int plan_sparse(self, Prediction* job) except -1:
        cdef SparsePlan sparse
        if self.sparse is None:
            trees, _, _, values = zip(*self.held)
            sparse = SparsePlan(trees, self.n_columns)
            narrow = Predictor(sparse.trees, values, self.plan.n_classes, sparse.n_slots, self.start)
            if self.sparse is None:  # still: another thread's may be in use by now
                self.sparse, self.narrow = sparse, narrow
        job.layouts = self.narrow.layouts
        job.cells.slots = self.sparse.slots
        job.cells.n_columns = self.sparse.n_slots
        if self.sparse.n_forks > LONG_PATH * job.n_trees:
            job.zero_paths = &self.sparse.paths
        return 0

    cdef bint plan_columns(self, Prediction* job) noexcept:
        """Whether it pays to hold tiles column by column: for masks, or to partition rows that are stored so."""
        job.tile_rows = min(TILE_OF_COLUMNS // self.n_columns, 4096, job.cells.n_rows // job.threads.size + 1)
        if self.mask_plan.masks != NULL and job.cells.n_rows >= FEWEST_ROWS_FOR_MASKS:
            job.masks = self.mask_plan.masks
            job.tile_rows = MASK_ROWS
            job.by_columns = True
        elif job.cells.fields != NULL or job.cells.column_stride > job.cells.first.stride:
            # Each node that rows come to has a cost of its own. Numeric trees that share a tile of rows walk as fast.
            job.by_columns = job.tile_rows >= self.most_nodes and (job.n_trees == 1 or not self.numeric)
        return job.by_columns

    cdef Py_ssize_t plan_pass(self, Prediction* job, Source source, int mode, Team team) except -1:
        """Fill in `job`, and return the number of items."""
        cdef Py_ssize_t n_rows = source.cells.n_rows, n_trees = self.plan.n_trees
        if source.cells.n_columns != self.n_columns:
            raise ValueError(f"expected {self.n_columns} columns, not {source.cells.n_columns}")
        job[0] = self.plan
        job.threads = &team.threads
        job.cells = source.cells
        job.mode = mode
        if source.is_sparse:
            self.plan_sparse(job)
        if source.is_sparse or mode == PARTS or self.blends or not self.plan_columns(job):
            job.in_place = is_packed(&job.cells) and mode != PARTS and not self.blends
            job.tile_rows = (TILE_FOR_A_TREE if n_trees == 1 else TILE_FOR_A_FOREST) // job.cells.n_columns
            # Reading a column has a cost of its own, and few rows side by side would wait for memory.
            job.tile_rows = max(job.tile_rows, 128 if source.cells.fields != NULL else 16)
            job.tile_rows = min(job.tile_rows, 8192, n_rows // (2 * team.threads.size) + 8)
            job.tile_rows = max(job.tile_rows & ~7, 8)
        job.item_rows = min(16384 // n_trees, n_rows // (4 * team.threads.size))
        job.item_rows = job.tile_rows * max(1, job.item_rows // job.tile_rows)
        return (n_rows + job.item_rows - 1) // job.item_rows

    cdef int run_pass(self, Prediction* job, Py_ssize_t n_items, Team team) except -1:
        with nogil:
            run(job.threads, predict_item, job, n_items)
        team.check()
        if team.threads.status & REFUSED:
            raise InfiniteValueError()
        return 0

    cdef object fill(self, object out, Source source, int mode, object table, Team team):
        cdef Prediction job
        cdef Py_ssize_t n_items = self.plan_pass(&job, source, mode, team)
        if n_items > 0:
            job.row_size = out.nbytes // len(out)
            job.out = <char*>address(out.view(np.uint8), "uint8", 0)
            if table is not None:
                job.table = <const char*>address(
                    table.view(np.uint8), "uint8", job.row_size * self.layouts[0].routing.n_nodes
                )
            self.run_pass(&job, n_items, team)
        return out

    def leaves(self, Source source not None, Team team not None):
        """(rows, trees): each row's leaf, or for a divided row the one with its largest share."""
        return self.fill(np.empty((source.n_rows, self.plan.n_trees), dtype=np.int64), source, LEAVES, None, team)

    def look_up(self, Source source not None, table, Team team not None):
        """`table[leaves]` for one tree. The table must hold no Python objects."""
        if self.plan.n_trees != 1 or table.dtype.hasobject:
            raise ValueError("a look-up takes one tree and a table of plain values")
        out = np.empty((source.n_rows, *table.shape[1:]), dtype=table.dtype)
        return self.fill(out, source, LOOK_UP, table, team)

    def scores(self, Source source not None, Team team not None):
        return self.fill(np.empty((source.n_rows, self.plan.n_scores)), source, COMBINE, None, team)

    def parts(self, Source source not None, Team team not None):
        """For one tree, (row, leaf, share) for every leaf that each row reaches, in row order."""
        cdef Prediction job
        cdef Py_ssize_t i, n_items = self.plan_pass(&job, source, PARTS, team)
        job.row_size = 0
        job.visits = <Buffer*>calloc(n_items + 1, sizeof(Buffer))
        if job.visits == NULL:
            raise MemoryError()
        try:
            self.run_pass(&job, n_items, team)
            data = b"".join([job.visits[i].data[:job.visits[i].size] for i in range(n_items) if job.visits[i].size])
        finally:
            for i in range(n_items):
                release(&job.visits[i])
            free(job.visits)
        visits = np.frombuffer(data, dtype=[("row", "i8"), ("leaf", "i8"), ("share", "f8")])
        return visits["row"].copy(), visits["leaf"].copy(), visits["share"].copy()

    cdef bint read_one_row(self, object matrix, bint may_have_gaps, RowTile* tile):
        """Copy a matrix of one row into the tile. False if the short path does not suit."""
        cdef Py_buffer view
        cdef Cells cells
        if self.n_columns > SHORT_ROW:
            return False
        try:
            PyObject_GetBuffer(matrix, &view, PyBUF_RECORDS_RO)
        except (TypeError, ValueError):  # dates, for one
            return False
        cdef bint usable = view_matrix(&view, &cells) and cells.n_rows == 1 and cells.n_columns == self.n_columns
        tile.finite = usable and read_tile(&cells, 0, 1, <double*>tile.data)
        PyBuffer_Release(&view)
        if tile.finite:
            return self.numeric or not self.blends
        return usable and may_have_gaps and not self.blends and not any_infinite(tile.data, False, self.n_columns)

    def leaf_of_one_row(self, matrix, bint may_have_gaps=False):
        """The short path for a NumPy row that the tree does not divide; -1 for anything else."""
        cdef double row[SHORT_ROW]
        cdef RowTile tile = RowTile(<const char*>row, False, True, False, self.n_columns, 1)
        cdef uint32_t node
        if not self.read_one_row(matrix, may_have_gaps, &tile):
            return -1
        walk(self.layouts, &tile, &node)
        return node

    def scores_of_one_row(self, matrix, bint may_have_gaps=False):
        """The short path for a NumPy row that the trees do not divide; None for anything else."""
        cdef double row[SHORT_ROW]
        cdef RowTile tile = RowTile(<const char*>row, False, True, False, self.n_columns, 1)
        if not self.read_one_row(matrix, may_have_gaps, &tile):
            return None
        out = np.empty((1, self.plan.n_scores))
        combine_one_row(&self.plan, &tile, self.numeric and tile.finite, <double*>address(out, "float64", 0))
        return out
