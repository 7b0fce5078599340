"""CART's split search on histograms that were summed over a cluster, where no row is at hand.

dask/frontier.py describes the fields of `nodes` and `results`, and histograms.pxd the other terms.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport Buffer, address, append, release
from fasttree.kernels.base.team cimport OUT_OF_MEMORY, fail
from fasttree.kernels.base.types cimport MISSING_LEFT, POISSON, SUBSET, scramble
from fasttree.kernels.cluster.histograms cimport (
    AGAIN, ALL_COLUMNS, DRAWN_COLUMNS, LEAF, LOSS, NO_COLUMNS, ROWS, SPLIT, SUMS, WEIGHT, loss_off_centre,
)
from fasttree.kernels.grow.grower cimport Grower
from fasttree.kernels.grow.growth cimport (
    Growth, OpenNode, Record, Split, constant_bits, extra_of, new_records, nth_record, push_open, put_bit, sums_of,
    view_rows,
)
from fasttree.kernels.split.criteria cimport Node, Target, weigh_classes
from fasttree.kernels.table.table cimport Column

# The search sorts a node's rows if it has few. It is told of so many that it always takes the histograms.
cdef Py_ssize_t MANY_ROWS = <Py_ssize_t>1 << 34

cdef struct Entries:  # of one node, in order
    const int64_t* place_of_column
    const uint32_t* places
    const double* bins
    Py_ssize_t n


def root_seed(uint64_t seed):
    """The seed of the root of the tree with this seed."""
    return scramble(seed + 1)


cdef void weigh(const Growth* growth, Record* record) noexcept nogil:
    cdef Node view
    view_rows(growth, growth.workers, NULL, 0, &view)
    weigh_classes(&view, &record.summary, sums_of(record))


cdef bint read_totals(
    const Growth* growth, const double* totals, const double* extremes, double* centre, Record* record
) noexcept nogil:
    """Summarise a node. False if its sums were taken too far from its mean; `centre` is then moved there."""
    cdef const Target* target = &growth.target
    cdef double* sums = sums_of(record)
    cdef double off_centre = 0
    cdef bint movable = False
    cdef Py_ssize_t k
    memset(record, 0, growth.record_size)
    record.summary.rows = totals[ROWS]
    memcpy(sums, totals + SUMS, 8 * target.n_values * (1 + (growth.has_extra and target.n_classes > 0)))
    if target.n_classes:
        weigh(growth, record)
        return True
    record.summary.weight = totals[WEIGHT]
    record.summary.pure = True
    for k in range(target.n_outputs):
        record.summary.pure &= extremes[2 * k] == -extremes[2 * k + 1]
        off_centre += loss_off_centre(target, totals[WEIGHT], sums[k], centre[k])
    record.summary.loss = 0 if record.summary.pure else max(totals[LOSS] - off_centre, 0.0)
    if target.criterion == POISSON:  # its sums are not centred
        return True
    for k in range(target.n_outputs):
        if record.summary.pure:
            centre[k], sums[k] = extremes[2 * k], 0
        extra_of(growth, record)[k] = centre[k]
        movable |= abs(sums[k] / totals[WEIGHT]) > 1e-15 * abs(centre[k])
        centre[k] += sums[k] / totals[WEIGHT]
    return not movable or off_centre <= 16 * record.summary.loss


cdef bint lay_out(Growth* growth, const Entries* entries, OpenNode* open_node) noexcept nogil:
    """Give the node its histograms. A column without two bins, counted or not, is passed over as constant."""
    cdef Py_ssize_t c, j, k, first, end = 0, width = growth.target.bin_width
    cdef double* bins = <double*>malloc(8 * growth.bins_size)
    if bins == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return False
    open_node.bins = bins
    open_node.n = MANY_ROWS
    for c in range(growth.n_columns):
        first = end
        while end < entries.n and entries.places[end] < entries.place_of_column[c + 1]:
            end += 1
        if end - first < 2:
            put_bit(constant_bits(open_node), <uint32_t>c, 1)
            continue
        memset(bins + growth.bin_start[c], 0, 8 * width * (entries.place_of_column[c + 1] - entries.place_of_column[c]))
        for j in range(first, end):
            for k in range(width):
                bins[entries.places[j] * width + k] = entries.bins[j * width + k]
    return True


cdef void foresee_children(
    const Growth* growth, const Entries* entries, const OpenNode* parent, Record* children
) noexcept nogil:
    """Summarise the children as far as the bins of the split's column tell."""
    cdef const Target* target = &growth.target
    cdef const Split* split = &parent.record.split
    cdef const Column* column = &growth.columns[split.column]
    cdef bint missing_left = (split.route & MISSING_LEFT) != 0, left
    cdef Py_ssize_t i, k, code, next_listed = 0, width = target.bin_width
    cdef const double* cell
    cdef double weight
    cdef Record* child
    memset(children, 0, 2 * growth.record_size)
    for i in range(entries.n):
        if not entries.place_of_column[split.column] <= entries.places[i] < entries.place_of_column[split.column + 1]:
            continue
        code = (entries.places[i] - entries.place_of_column[split.column]) >> column.cross_fitted
        if column.categorical:
            while next_listed < split.n_levels and split.levels[next_listed] < code:
                next_listed += 1
            left = next_listed < split.n_levels and split.levels[next_listed] == code
            left ^= missing_left
        else:
            left = missing_left if code == column.missing else code <= parent.low_key
        child = nth_record(growth, children, not left)
        cell = entries.bins + i * width
        weight = 0 if target.n_classes else cell[target.n_values]
        for k in range(target.n_values):
            sums_of(child)[k] += cell[k]
            weight += cell[k] if k < target.n_classes else 0
        child.summary.weight += weight
        child.summary.rows += cell[width - 1] if target.weighted else weight
    for i in range(2 if target.n_classes else 0):
        weigh(growth, nth_record(growth, children, i))


cdef inline double mean_of(
    const Growth* growth, const Record* record, const Record* centred_on, Py_ssize_t k
) noexcept nogil:
    cdef double centre = 0 if growth.target.n_classes else extra_of(growth, centred_on)[k]
    return centre + sums_of(record)[k] / record.summary.weight


cdef uint32_t keep_levels(Growth* growth, const Split* split, Buffer* subsets) noexcept nogil:
    cdef int32_t* subset = <int32_t*>append(subsets, 4 * (1 + split.n_levels))
    if subset == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return 0
    subset[0] = split.n_levels
    memcpy(subset + 1, split.levels, 4 * split.n_levels)
    return <uint32_t>(subset - <int32_t*>subsets.data)


def decide_nodes(Grower grower not None, nodes, node_sums, place_of_column, results, successors):
    """Fill in a result for each node, and return the subsets of levels that their keys point to.

    `successors` comes as two copies of each node. Those that its outcome calls for are made into
    the node to be counted again, or its two children. The grower serves for nothing else afterwards.
    """
    cdef Growth* growth = &grower.growth
    cdef const Target* target = &growth.target
    cdef Py_ssize_t node, c, k, side, n_nodes = len(nodes), n_centres = 0 if target.n_classes else target.n_outputs
    cdef Py_ssize_t n_totals = node_sums.totals.shape[1], last = target.n_values - 1
    cdef const uint8_t[:] scope = nodes["scope"]
    cdef uint8_t[:] outcome = results["outcome"], route = results["route"]
    cdef int32_t[:] column = results["column"]
    cdef uint32_t[:] key = results["key"]
    cdef double[:] threshold = results["threshold"], gain = results["gain"]
    cdef double[:] rows = results["rows"], weight = results["weight"], loss = results["loss"]
    cdef double[:, :] value = results["value"], class_rows = results["class_rows"]
    cdef uint8_t[:, :] next_scope = successors["scope"]
    cdef int32_t[:, :] depth = successors["depth"]
    cdef uint64_t[:, :] seed = successors["seed"]
    cdef double[:, :] next_rows = successors["rows"], lower = successors["lower"], upper = successors["upper"]
    cdef double[:, :, :] next_centre = successors["centre"]
    centres, histograms = np.array(nodes["centre"], order="C"), node_sums.histograms
    cdef double* centre = <double*>address(centres, "float64", n_nodes * n_centres)
    cdef const double* totals = <const double*>address(node_sums.totals, "float64", n_nodes * n_totals)
    cdef const double* extremes = <const double*>address(node_sums.extremes, "float64", n_nodes * 2 * n_centres)
    cdef const int64_t* starts = <const int64_t*>address(histograms.starts, "int64", n_nodes + 1)
    cdef const uint32_t* places = <const uint32_t*>address(histograms.places, "uint32", starts[n_nodes])
    cdef const double* bins = <const double*>address(histograms.bins, "float64", starts[n_nodes] * target.bin_width)
    cdef uint8_t first_scope = ALL_COLUMNS if growth.limits.max_features >= growth.n_columns else DRAWN_COLUMNS
    cdef Buffer subsets = Buffer(NULL, 0, 0)
    cdef Entries entries
    cdef OpenNode* open_node
    cdef Record* child
    cdef double middle
    cdef int direction

    entries.place_of_column = <const int64_t*>address(place_of_column, "int64", growth.n_columns + 1)
    for c in range(growth.n_columns):
        growth.bin_start[c] = entries.place_of_column[c] * target.bin_width
    growth.n_binned = growth.n_columns
    growth.bins_size = entries.place_of_column[growth.n_columns] * target.bin_width
    cdef Record* record = new_records(growth, growth.workers, 3)
    grower.team.check()
    cdef Record* children = nth_record(growth, record, 1)
    cdef Split* split = &record.split
    with nogil:
        for node in range(n_nodes):
            outcome[node] = LEAF
            if totals[node * n_totals + ROWS] == 0:  # the root of a tree that drew no rows
                continue
            if not read_totals(
                growth, totals + node * n_totals, extremes + node * 2 * n_centres, centre + node * n_centres, record
            ):
                outcome[node] = AGAIN
                for k in range(n_centres):
                    next_centre[node, 0, k] = centre[node * n_centres + k]
                continue
            open_node = push_open(growth, growth.workers, NULL, record)
            if open_node == NULL:
                break
            open_node.seed, open_node.depth = seed[node, 0], depth[node, 0]
            open_node.lower, open_node.upper = lower[node, 0], upper[node, 0]
            entries.n = starts[node + 1] - starts[node]
            entries.places, entries.bins = places + starts[node], bins + starts[node] * target.bin_width
            if (
                scope[node] != NO_COLUMNS and growth.can_split(growth, record, open_node.depth)
                and lay_out(growth, &entries, open_node)
            ):
                if growth.find_split(growth, growth.workers, open_node, False):
                    outcome[node] = SPLIT
                elif split.n_branches == 0 and scope[node] == DRAWN_COLUMNS:  # one of the others may offer a split
                    outcome[node] = AGAIN
                    next_scope[node, 0] = ALL_COLUMNS

            if outcome[node] == SPLIT:
                foresee_children(growth, &entries, open_node, children)
                column[node], route[node] = split.column, <uint8_t>split.route
                threshold[node], gain[node] = split.threshold, split.gain
                key[node] = keep_levels(growth, split, &subsets) if split.route & SUBSET else open_node.low_key
                direction = 0 if growth.directions == NULL else growth.directions[split.column]
                middle = (
                    mean_of(growth, children, record, last)
                    + mean_of(growth, nth_record(growth, children, 1), record, last)
                ) / 2
                for side in range(2):
                    child = nth_record(growth, children, side)
                    depth[node, side] += 1
                    seed[node, side] = scramble(open_node.seed + 1 + side)
                    next_rows[node, side] = child.summary.rows
                    next_scope[node, side] = first_scope
                    if not growth.can_split(growth, child, depth[node, side]):
                        next_scope[node, side] = NO_COLUMNS
                    if direction == 2 * side - 1:
                        lower[node, side] = middle
                    elif direction == 1 - 2 * side:
                        upper[node, side] = middle
                    for k in range(n_centres):
                        next_centre[node, side, k] = mean_of(growth, child, record, k)

            grower.close_root(open_node)  # which also brings the prediction within the node's bounds
            rows[node], weight[node], loss[node] = record.summary.rows, record.summary.weight, record.summary.loss
            for k in range(target.n_values):
                value[node, k] = sums_of(record)[k] if target.n_classes else mean_of(growth, record, record, k)
            for k in range(class_rows.shape[1]):
                class_rows[node, k] = extra_of(growth, record)[k]
    try:
        grower.team.check()
        return np.frombuffer(subsets.data[:subsets.size] if subsets.size else b"", dtype=np.int32)
    finally:
        release(&subsets)
