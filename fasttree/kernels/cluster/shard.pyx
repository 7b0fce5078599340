"""One partition's part in growing trees on a cluster: moving its rows down, counting them, and fetching values.

The partition's rows in the open nodes are `packed_rows[starts[i]:starts[i + 1]]`, in rising order.
dask/frontier.py describes the fields of `nodes` and `moves`, and histograms.pxd the other terms.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.exponential cimport exp
from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.random cimport draw_unit, scramble
from fasttree.kernels.base.types cimport SUBSET, mask_size
from fasttree.kernels.cluster.histograms cimport (
    ALL_COLUMNS, DRAWN_COLUMNS, LEAF, LOSS, ROWS, SPLIT, SUMS, WEIGHT, LiveBin, end_of_column,
)
from fasttree.kernels.grow.gather cimport gather_fine, gather_groups
from fasttree.kernels.grow.grower cimport Grower
from fasttree.kernels.grow.growth cimport Growth
from fasttree.kernels.grow.partition cimport partition_rows
from fasttree.kernels.histogram.count cimport count_columns, is_counted
from fasttree.kernels.split.bounds cimport COARSE_CODES, Fine
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, Target, extra_of, room, statistics_size, sums_of, zeroed,
)
from fasttree.kernels.split.problem cimport Problem, view_rows
from fasttree.kernels.split.search cimport (
    Groups, Search, Split, draw_columns, groups_of_histogram, list_columns, return_drawn, start_search,
)
from fasttree.kernels.table.table cimport Column, Table, counted_form, n_bins

cdef double LARGEST_RATE = 32  # a larger one is drawn in parts, so that exp(-rate) stays far from 0

cdef struct Draws:
    int64_t first_row
    double rate            # the draws that a row of weight 1 can expect
    double none            # and its chance of none
    const double* weights  # NULL if all are 1

cdef struct ShardEntries:
    const int64_t* place_of_column
    uint32_t* places
    double* bins
    Py_ssize_t n


def detach_codes(Table table not None):
    """An encoded table's codes as plain arrays: blocks of bytes, and a row of `layout` for each column."""
    cdef const Column* column
    cdef Py_ssize_t c, offset
    blocks = [array for array in table.arrays if array.dtype == np.uint8 and array.size]
    layout = np.empty((table.n_columns, 8), dtype=np.int64)
    for c in range(table.n_columns):
        column = &table.columns[c]
        for b, block in enumerate(blocks):
            offset = <Py_ssize_t>column.codes - <Py_ssize_t>address(block, "uint8", 0)
            if 0 <= offset < block.size:
                layout[c, :4] = b, offset, column.stride, column.storage
                layout[c, 4:] = column.missing, column.categorical, column.cross_fitted, column.contents
                break
        else:
            raise ValueError(f"column {c} has not been encoded")
    return blocks, layout


def attach_codes(Table table not None, blocks, const int64_t[:, ::1] layout, coarse, uppers):
    """Give a table the codes from `detach_codes`. It can then be counted and partitioned, not searched.

    The `coarse` columns have their values in the table's source, and bins with these `uppers`.
    """
    cdef Column* column
    cdef Py_ssize_t c
    table.arrays.extend(blocks)
    for c in range(table.n_columns):
        column = &table.columns[c]
        column.stride = layout[c, 2]
        column.storage = <int>layout[c, 3]
        column.missing = <uint32_t>layout[c, 4]
        column.categorical = layout[c, 5]
        column.cross_fitted = <int>layout[c, 6]
        column.contents = layout[c, 7]
        column.codes = layout[c, 1] + <char*>address(
            blocks[layout[c, 0]], "uint8", layout[c, 1] + ((table.n_rows - 1) * column.stride + 1) * column.storage
        )
    for c, ends in zip(coarse, uppers):
        column = &table.columns[c]
        address(ends, "float64", column.missing)
        column.values = <const double*>table.keep(ends)
        column.binned = True
    table.coarsen(coarse)


cdef inline Py_ssize_t draw_poisson(uint64_t* state, double rate, double none) noexcept nogil:
    cdef double point = draw_unit(state), chance = none * rate * rate / 2, below = none * (1 + rate)
    cdef Py_ssize_t n = 2
    if point < below + chance:  # the usual cases, without a branch between them
        return (point >= none) + (point >= below)
    while point >= below + chance and chance > 0:
        n += 1
        below += chance
        chance *= rate / n
    return n


cdef inline double times_drawn(const Draws* draws, uint64_t seed, Py_ssize_t row) noexcept nogil:
    """A Poisson count that depends on the seed and the row's number in the whole table, and nothing else."""
    cdef uint64_t state = scramble(scramble(~seed) + draws.first_row + row)
    cdef double rate = draws.rate if draws.weights == NULL else draws.rate * draws.weights[row]
    cdef double n = 0
    while rate > LARGEST_RATE:
        n += draw_poisson(&state, LARGEST_RATE, exp(-LARGEST_RATE))
        rate -= LARGEST_RATE
    return n + draw_poisson(&state, rate, draws.none if rate == draws.rate else exp(-rate))


cdef class Bootstrap:
    """The draws of a partition of `n_rows` rows, the first of which is `first_row` in the whole table."""

    cdef Draws draws
    cdef Py_ssize_t n_rows
    cdef object weights

    def __cinit__(self, int64_t first_row, Py_ssize_t n_rows, double rate, weights):
        self.n_rows = n_rows
        self.weights = weights
        self.draws = Draws(first_row, rate, exp(-rate), <const double*>address(weights, "float64", n_rows))

    def counts(self, uint64_t seed):
        """How often the tree with this seed draws each row."""
        cdef Py_ssize_t row
        counts = np.empty(self.n_rows)
        cdef double* out = <double*>address(counts, "float64", 0)
        with nogil:
            for row in range(self.n_rows):
                out[row] = times_drawn(&self.draws, seed, row)
        return counts


def move_rows(Grower grower not None, const uint32_t[::1] packed_rows, const int64_t[::1] starts, moves, subsets):
    """The (packed rows, starts) of the next round: a leaf's rows are dropped, and a split node's divided."""
    cdef Growth* growth = &grower.growth
    cdef const uint8_t[:] outcome = moves["outcome"], route = moves["route"]
    cdef const int32_t[:] column = moves["column"]
    cdef const uint32_t[:] key = moves["key"]
    cdef const double[:] threshold = moves["threshold"]
    cdef int32_t* listed = <int32_t*>address(subsets, "int32", 0)
    cdef Py_ssize_t node, n_rows, n_left, n = 0
    cdef Split split
    if starts.shape[0] != len(moves) + 1:
        raise ValueError("there must be a move for each node")
    new_rows = np.empty(np.diff(starts)[moves["outcome"] != LEAF].sum(), dtype=np.uint32)
    new_starts = np.zeros(int(moves["outcome"].sum()) + 1, dtype=np.int64)
    cdef int64_t* start = <int64_t*>address(new_starts, "int64", 0)
    cdef uint32_t* out = <uint32_t*>address(new_rows, "uint32", 0)
    with nogil:
        for node in range(outcome.shape[0]):
            if outcome[node] == LEAF:
                continue
            n_rows, n_left = starts[node + 1] - starts[node], 0
            if n_rows > 0:
                memcpy(out + start[n], &packed_rows[starts[node]], 4 * n_rows)
            if n_rows > 0 and outcome[node] == SPLIT:
                split.column = column[node]
                split.route = route[node]
                split.low_key = key[node]
                split.threshold = threshold[node]
                split.levels = listed + key[node] if route[node] & SUBSET else NULL
                n_left = partition_rows(growth, growth.workers, &split, out + start[n], n_rows, False)
            start[n + 1] = start[n] + n_left
            start[n + outcome[node]] = start[n] + n_rows
            n += outcome[node]
    grower.team.check()
    return new_rows, new_starts


cdef const Draws* draws_of(Bootstrap bootstrap, const Target* target) except? NULL:
    if bootstrap is None:
        return NULL
    if not target.weighted or bootstrap.n_rows != target.n_rows:
        raise ValueError("a bootstrap needs a weight for each row")
    return &bootstrap.draws


cdef void weigh_by_draws(const Node* rows, const Draws* draws, uint64_t seed) noexcept nogil:
    cdef Py_ssize_t i, row
    if draws == NULL:
        return
    for i in range(rows.n):
        row = rows.packed_rows[i] & rows.target.row_mask
        (<double*>rows.weights.values)[row] = times_drawn(draws, seed, row)


cdef void write_totals(
    const Node* rows, const Summary* summary, const double* centre, double* totals, double* extremes
) noexcept nogil:
    cdef const Target* target = rows.target
    cdef const double* own_centre = extra_of(target, summary)
    cdef const double* first_y
    cdef Py_ssize_t k
    totals[ROWS] = summary.rows
    totals[WEIGHT] = summary.weight
    memcpy(totals + SUMS, sums_of(summary), 8 * target.n_values)
    if target.n_classes:
        if target.has_extra:
            memcpy(totals + SUMS + target.n_values, extra_of(target, summary), 8 * target.n_values)
        return
    totals[LOSS] = summary.loss
    first_y = target.y + <Py_ssize_t>(rows.packed_rows[0] & target.row_mask) * target.n_outputs
    for k in range(target.n_outputs):
        if target.criterion.centred:
            totals[SUMS + k] += summary.weight * (own_centre[k] - centre[k])
        totals[LOSS] += target.criterion.loss_off_centre(summary.weight, totals[SUMS + k], centre[k])
        extremes[2 * k] = first_y[k] if summary.pure else INFINITY
        extremes[2 * k + 1] = -first_y[k] if summary.pure else INFINITY


cdef void write_entries(Growth* growth, const Node* rows, const Search* listed, ShardEntries* out) noexcept nogil:
    cdef const Problem* problem = &growth.problem
    cdef Scratch* scratch = &growth.workers.scratch
    cdef Py_ssize_t i, j, c, n = 0, width = problem.target.bin_width
    cdef double* bins = <double*>room(scratch, &growth.workers.bins, 8 * problem.bins_size)
    cdef const Column* column
    cdef Groups groups
    if bins == NULL:
        return
    for i in range(listed.n_candidates):
        if is_counted(problem, listed.candidates[i].column, rows.n):
            growth.workers.counted[n] = listed.candidates[i].column
            n += 1
    count_columns(&growth.histograms, rows, growth.workers.counted, n, bins, False)
    for i in range(listed.n_candidates):
        c = listed.candidates[i].column
        column = counted_form(&problem.columns[c])
        if is_counted(problem, c, rows.n):
            groups = groups_of_histogram(rows, bins + problem.bin_start[c], n_bins(column), scratch)
        else:
            groups = gather_groups(scratch, rows, column)
        if groups.n == 0:  # out of memory
            return
        memcpy(out.bins + out.n * width, groups.bins, 8 * groups.n * width)
        for j in range(groups.n):
            out.places[out.n + j] = <uint32_t>out.place_of_column[c] + groups.codes[j]
        out.n += groups.n


def count_nodes(
    Grower grower not None, const uint32_t[::1] packed_rows, const int64_t[::1] starts, nodes, place_of_column,
    Bootstrap bootstrap,
):
    """The partition's totals, extremes and (starts, places, bins) for each of `nodes`.

    Extremes are the largest y and -y of each output, or infinite where the rows differ in y.
    With a `bootstrap`, the grower's weights are overwritten by the draws of each node's tree.
    """
    cdef Growth* growth = &grower.growth
    cdef const Target* target = &growth.problem.target
    cdef const uint8_t[:] scope = nodes["scope"]
    cdef const uint64_t[:] seed = nodes["seed"], draw_seed = nodes["draw_seed"]
    cdef Py_ssize_t node, n_nodes = len(nodes), n_centres = 0 if target.n_classes else target.n_outputs
    cdef Py_ssize_t n_totals = SUMS + target.n_values
    cdef const Draws* draws = draws_of(bootstrap, target)
    cdef Search listed
    cdef Node rows
    if target.has_extra and target.n_classes > 0:
        n_totals += target.n_values
    if starts.shape[0] != n_nodes + 1:
        raise ValueError("there must be a range of packed rows for each node")

    sizes = np.diff(place_of_column)
    n_listed = np.select(
        [nodes["scope"] == ALL_COLUMNS, nodes["scope"] == DRAWN_COLUMNS],
        [growth.problem.n_columns, min(growth.problem.n_columns, growth.problem.limits.max_features)],
    )
    most = np.minimum(n_listed * np.minimum(np.diff(starts), sizes.max()), sizes.sum()).sum()
    places = np.empty(most, dtype=np.uint32)
    bins = np.empty((most, target.bin_width))
    entry_starts = np.zeros(n_nodes + 1, dtype=np.int64)
    totals = np.zeros((n_nodes, n_totals))
    extremes = np.full((n_nodes, 2 * n_centres), -np.inf)
    centres = np.array(nodes["centre"], order="C")
    origin = np.zeros(n_centres)
    cdef ShardEntries out = ShardEntries(
        <const int64_t*>address(place_of_column, "int64", growth.problem.n_columns + 1),
        <uint32_t*>address(places, "uint32", 0), <double*>address(bins, "float64", 0), 0,
    )
    cdef int64_t* entry_start = <int64_t*>address(entry_starts, "int64", 0)
    cdef double* total = <double*>address(totals, "float64", 0)
    cdef double* extreme = <double*>address(extremes, "float64", 0)
    cdef const double* centre = <const double*>address(centres, "float64", n_nodes * n_centres)
    cdef const double* zeros = <const double*>address(origin, "float64", 0)
    cdef Scratch* scratch = &growth.workers.scratch
    cdef Summary* summary = <Summary*>zeroed(scratch, sizeof(Summary) + statistics_size(target))
    cdef uint32_t* none_constant = <uint32_t*>zeroed(scratch, mask_size(growth.problem.n_columns))
    grower.team.check()
    with nogil:
        for node in range(n_nodes):
            if starts[node] < starts[node + 1] and growth.threads.status == 0:
                view_rows(&growth.problem, scratch, &packed_rows[starts[node]], starts[node + 1] - starts[node], &rows)
                weigh_by_draws(&rows, draws, draw_seed[node])
                target.criterion.summarise(&rows, scratch, summary)
                write_totals(
                    &rows, summary, centre + node * n_centres, total + node * n_totals, extreme + node * 2 * n_centres
                )
                rows.sums = sums_of(summary) if target.n_classes else NULL
                rows.centre = centre + node * n_centres if target.criterion.centred else zeros
                start_search(&listed, &growth.problem, scratch, growth.workers.listing, seed[node], none_constant)
                if scope[node] == ALL_COLUMNS:
                    list_columns(&listed)
                elif scope[node] == DRAWN_COLUMNS:
                    draw_columns(&listed, growth.problem.limits.max_features)
                    return_drawn(&listed)
                write_entries(growth, &rows, &listed, &out)
            entry_start[node + 1] = out.n
    grower.team.check()
    return totals, extremes, (entry_starts, places[:out.n], bins[:out.n])


cdef void fetch_column(
    Growth* growth, const Node* rows, const LiveBin* live_bins, Py_ssize_t n_live, int64_t* start, double* out
) noexcept nogil:
    """Write the values in the live bins of one column, from the row `start[0]` of `out` on."""
    cdef const double* uppers = growth.problem.columns[live_bins.column].coarse.values
    cdef Py_ssize_t i, j = 0, most = 0, width = rows.target.bin_width
    cdef uint8_t live[COARSE_CODES]
    memset(live, 0, COARSE_CODES)
    for i in range(n_live):
        live[live_bins[i].code] = True
        most += live_bins[i].rows
    cdef Fine fine = gather_fine(&growth.problem, growth.workers, rows, live_bins.column, live, min(most, rows.n))
    out += start[0] * (1 + width)
    for i in range(n_live):
        while j < fine.n and fine.values[j] <= uppers[live_bins[i].code]:
            out[j * (1 + width)] = fine.values[j]
            memcpy(out + j * (1 + width) + 1, fine.bins + j * width, 8 * width)
            j += 1
        start[i + 1] = start[0] + j


def fetch_values(
    Grower grower not None, const uint32_t[::1] packed_rows, const int64_t[::1] starts, nodes, live, Bootstrap bootstrap
):
    """The (starts, rows) of the partition's values in the `live` bins of `nodes`, as they were counted."""
    cdef Growth* growth = &grower.growth
    cdef const Target* target = &growth.problem.target
    cdef const uint64_t[:] draw_seed = nodes["draw_seed"]
    cdef Py_ssize_t node, end, first = 0, n_live = len(live), n_centres = nodes["centre"].shape[1]
    cdef const Draws* draws = draws_of(bootstrap, target)
    cdef const LiveBin* live_bins = <const LiveBin*>address(live, "int64", 4 * n_live)
    cdef Node rows
    most = np.minimum(live[:, 3], np.diff(starts)[live[:, 0]]).sum()
    value_starts = np.zeros(n_live + 1, dtype=np.int64)
    values = np.empty((most, 1 + target.bin_width))
    centres = np.array(nodes["centre"], order="C") if target.criterion.centred else np.zeros(nodes["centre"].shape)
    cdef int64_t* start = <int64_t*>address(value_starts, "int64", 0)
    cdef double* out = <double*>address(values, "float64", 0)
    cdef const double* centre = <const double*>address(centres, "float64", 0)
    with nogil:
        while first < n_live:
            node = live_bins[first].node
            end = end_of_column(live_bins, first, n_live)
            if first == 0 or node != live_bins[first - 1].node:
                view_rows(&growth.problem, &growth.workers.scratch, NULL, starts[node + 1] - starts[node], &rows)
                rows.packed_rows = &packed_rows[starts[node]] if rows.n else NULL
                rows.centre = centre + node * n_centres
                weigh_by_draws(&rows, draws, draw_seed[node])
            fetch_column(growth, &rows, live_bins + first, end - first, start + first, out)
            first = end
    grower.team.check()
    return value_starts, values[:start[n_live]].copy()
