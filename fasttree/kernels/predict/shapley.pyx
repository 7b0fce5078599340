"""Path-dependent Shapley values of trees (Lundberg, Erion and Lee 2018), by quadrature.

On the path to a leaf, let z be the product of the branch shares at one column's splits, and let o be 1
if the row takes all those branches, and 0 if not. With f(t) = z (1 - t) + o t for each column, the leaf
gives column i its value times the integral over [0, 1] of (o_i - z_i) / f_i times the product of all f.
That is a polynomial, so Gauss-Legendre points give it exactly, and all their terms have one sign.

One walk does every leaf, as in Linear TreeSHAP (Yu, Xu, Bifet and Read 2022). Going down, it keeps the
product of all f. Coming up, it sums value times product over the leaves below a branch, and credits the
branch's column with that sum times the change that the branch made to (o - z) / f.

A row *hits* a branch if o is still 1 after it, and *misses* it if o becomes 0 there. Otherwise f only
gains the branch's share as a factor, and nothing is credited: o was 0 already, or a gap divides the
row by those same shares.
"""

from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, Threads, fail, run, stopped
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, REFUSED
from fasttree.kernels.table.source cimport Cells, Source, read_tile
from fasttree.kernels.tree.routing cimport Routing, branch_of, n_children, read_routing

from fasttree.kernels.predict.predictor import InfiniteValueError

cdef enum:
    MOST_ROWS = 32  # walk together, so that the inner loops run over rows
    DOUBLES_A_WORKER = 1 << 22

cdef struct Game:  # one tree
    Routing routing
    const double* shares
    const double* values  # (nodes, n_values)
    const double* points
    const double* weights
    Py_ssize_t n_points

cdef struct PathLevel:  # of the walk; level 0 is the root, which every row hits
    Py_ssize_t node
    Py_ssize_t next_branch
    int32_t earlier  # the level of the previous branch on the same column, or 0
    double z
    double hit[MOST_ROWS]
    double miss[MOST_ROWS]
    int32_t branch[MOST_ROWS]  # that each row takes from this node
    double* product  # (points, rows)
    double* below    # (n_values, points, rows)

cdef struct ShapleyJob:
    Threads* threads
    const Cells* cells
    const Game* games
    Py_ssize_t n_trees
    Py_ssize_t n_values
    Py_ssize_t n_levels
    Py_ssize_t most_points
    Py_ssize_t item_rows
    double* out  # (rows, columns, n_values)

cdef struct RowBlock:  # of rows
    Py_ssize_t n
    Py_ssize_t n_columns
    Py_ssize_t n_values
    const double* tile
    double* out
    PathLevel* levels
    int32_t* latest  # by column, the level of the nearest branch on it, or 0


cdef void arrive(const Game* game, const RowBlock* block, PathLevel* level) noexcept nogil:
    cdef Py_ssize_t i, k, node = level.node, size = game.n_points * block.n
    cdef const double* cells = block.tile + max(game.routing.feature[node], 0)
    cdef double value
    level.next_branch = 0
    if game.routing.first_child[node] >= 0:
        memset(level.below, 0, block.n_values * size * sizeof(double))
        for i in range(block.n):
            level.branch[i] = <int32_t>branch_of(&game.routing, node, cells[i * block.n_columns])
        return
    for k in range(block.n_values):
        value = game.values[node * block.n_values + k]
        for i in range(size):
            level.below[k * size + i] = value * level.product[i]


cdef void descend(const Game* game, const RowBlock* block, PathLevel* parent) noexcept nogil:
    cdef PathLevel* child = parent + 1
    cdef Py_ssize_t i, point, n = block.n, column = game.routing.feature[parent.node]
    cdef int32_t branch = <int32_t>parent.next_branch
    cdef const PathLevel* earlier = block.levels + block.latest[column]
    cdef double t, before, on_hit, on_miss, share
    cdef double otherwise[MOST_ROWS]
    parent.next_branch += 1
    child.node = game.routing.first_child[parent.node] + branch
    share = game.shares[child.node]
    child.z = earlier.z * share
    child.earlier = block.latest[column]
    block.latest[column] = <int32_t>(child - block.levels)
    for i in range(n):  # products, so that the loop becomes vector instructions
        child.hit[i] = earlier.hit[i] * (parent.branch[i] == branch)
        child.miss[i] = earlier.hit[i] * (parent.branch[i] >= 0) - child.hit[i]
        otherwise[i] = share * (1 - child.hit[i] - child.miss[i])
    for point in range(game.n_points):
        t = game.points[point]
        before = earlier.z * (1 - t) + t
        on_miss = child.z * (1 - t) / before
        on_hit = (child.z * (1 - t) + t) / before
        for i in range(n):
            child.product[point * n + i] = parent.product[point * n + i] * (
                child.hit[i] * on_hit + child.miss[i] * on_miss + otherwise[i]
            )
    arrive(game, block, child)


cdef void ascend(const Game* game, const RowBlock* block, const PathLevel* child) noexcept nogil:
    cdef const PathLevel* parent = child - 1
    cdef Py_ssize_t i, k, point, start, n = block.n, column = game.routing.feature[parent.node]
    cdef double t, before, on_hit, on_miss, earlier_z = block.levels[child.earlier].z
    cdef double credit[MOST_ROWS]
    block.latest[column] = child.earlier
    for k in range(block.n_values):
        memset(credit, 0, sizeof(credit))
        for point in range(game.n_points):
            t = game.points[point]
            before = (1 - earlier_z) / (earlier_z * (1 - t) + t)
            on_hit = game.weights[point] * ((1 - child.z) / (child.z * (1 - t) + t) - before)
            on_miss = game.weights[point] * (-1 / (1 - t) - before)
            start = (k * game.n_points + point) * n
            for i in range(n):
                credit[i] += child.below[start + i] * (child.hit[i] * on_hit + child.miss[i] * on_miss)
        for i in range(n):
            block.out[(i * block.n_columns + column) * block.n_values + k] += credit[i]
    for i in range(block.n_values * game.n_points * n):
        parent.below[i] += child.below[i]


cdef void play(const Game* game, const RowBlock* block) noexcept nogil:
    cdef PathLevel* level = block.levels
    cdef Py_ssize_t i
    level.z = 1
    for i in range(block.n):
        level.hit[i] = 1
    for i in range(game.n_points * block.n):
        level.product[i] = 1
    arrive(game, block, level)
    while True:
        if level.next_branch < n_children(&game.routing, level.node):
            descend(game, block, level)
            level += 1
        elif level == block.levels:
            return
        else:
            ascend(game, block, level)
            level -= 1


cdef int play_all(const ShapleyJob* job, RowBlock* block, Py_ssize_t start, double* memory, int worker) noexcept nogil:
    """Add every tree's values for a block of rows, and return the reason to stop, or 0."""
    cdef Py_ssize_t i, size = job.most_points * block.n, n_cells = block.n * block.n_columns
    if not read_tile(job.cells, start, block.n, memory):
        for i in range(n_cells):
            if abs(memory[i]) > 1.7976931348623157e308:
                return REFUSED
    block.tile = memory
    for i in range(job.n_levels):
        block.levels[i].product = memory + n_cells + i * size * (1 + job.n_values)
        block.levels[i].below = block.levels[i].product + size
    for i in range(job.n_trees):
        if stopped(job.threads, worker):
            break
        play(&job.games[i], block)
    return 0


cdef inline Py_ssize_t doubles_a_row(const ShapleyJob* job) noexcept nogil:
    return job.cells.n_columns + job.n_levels * job.most_points * (1 + job.n_values)


cdef void explain_item(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const ShapleyJob* job = <const ShapleyJob*>context
    cdef Py_ssize_t start = item * job.item_rows
    cdef RowBlock block
    cdef int failure = OUT_OF_MEMORY
    block.n = min(job.item_rows, job.cells.n_rows - start)
    block.n_columns = job.cells.n_columns
    block.n_values = job.n_values
    block.out = job.out + start * block.n_columns * block.n_values
    block.levels = <PathLevel*>calloc(job.n_levels, sizeof(PathLevel))
    block.latest = <int32_t*>calloc(block.n_columns, sizeof(int32_t))
    cdef double* memory = <double*>calloc(block.n * doubles_a_row(job), sizeof(double))
    if block.levels != NULL and block.latest != NULL and memory != NULL:
        failure = play_all(job, &block, start, memory, worker)
    if failure:
        fail(job.threads, failure)
    free(memory)
    free(block.latest)
    free(block.levels)


def summed_values(trees, values, quadratures, Source source not None, Team team not None):
    """(rows, columns, values): Shapley values summed over some checked trees, in order.

    Each tree has a matrix of `values` by node, and Gauss-Legendre (points, weights) on [0, 1]: at least
    half as many as there are different columns on any of its paths.
    """
    cdef ShapleyJob job = ShapleyJob(&team.threads, &source.cells, NULL, len(trees), values[0].shape[1], 1, 1, 1, NULL)
    cdef Py_ssize_t i, n_nodes, n_rows = source.cells.n_rows
    cdef Game* game
    memory = np.zeros(len(trees) * sizeof(Game) // 8 + 1, dtype=np.uint64)
    job.games = <Game*>address(memory, "uint64", 0)
    shares = [tree.shares() for tree in trees]
    for i, tree in enumerate(trees):
        game = <Game*>&job.games[i]
        read_routing(&game.routing, tree)
        if tree.feature.max() >= source.cells.n_columns:
            raise ValueError("a tree tests a column that the table does not have")
        n_nodes = game.routing.n_nodes
        points, weights = quadratures[i]
        game.n_points = len(points)
        game.points = <const double*>address(points, "float64", 1)
        game.weights = <const double*>address(weights, "float64", game.n_points)
        game.shares = <const double*>address(shares[i], "float64", n_nodes)
        game.values = <const double*>address(values[i], "float64", n_nodes * job.n_values)
        job.n_levels = max(job.n_levels, <Py_ssize_t>tree.depths().max() + 1)
        job.most_points = max(job.most_points, game.n_points)
    out = np.zeros((n_rows, source.cells.n_columns, job.n_values))
    job.out = <double*>address(out, "float64", 0)
    job.item_rows = min(DOUBLES_A_WORKER // doubles_a_row(&job), (n_rows + team.threads.size - 1) // team.threads.size)
    job.item_rows = max(min(job.item_rows, <Py_ssize_t>MOST_ROWS), 1)
    with nogil:
        run(job.threads, explain_item, &job, (n_rows + job.item_rows - 1) // job.item_rows)
    team.check()
    if team.threads.status & REFUSED:
        raise InfiniteValueError()
    return out
