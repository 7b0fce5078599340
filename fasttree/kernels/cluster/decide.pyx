"""CART's split search on histograms that were summed over a cluster, where no row is at hand.

dask/frontier.py describes the fields of `nodes` and `results`, and histograms.pxd the other terms.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport Buffer, address, append, release
from fasttree.kernels.base.random cimport child_seed
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, SUBSET, mask_size, put_bit
from fasttree.kernels.cluster.histograms cimport (
    AGAIN, ALL_COLUMNS, DRAWN_COLUMNS, LEAF, LOSS, NO_COLUMNS, ROWS, SPLIT, SUMS, WEIGHT,
)
from fasttree.kernels.split.cart cimport (
    Bounds, can_split_in_two, child_bounds, clip, find_binary_split, search_histogram, sends_left,
)
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, Target, bin_rows, bin_weight, extra_of, release_scratch, statistics_size, sums_of, value_of,
    weigh_classes, zeroed,
)
from fasttree.kernels.split.problem cimport Problem, SplitProblem, view_rows, view_summary
from fasttree.kernels.split.search cimport Listing, Search, Split, equip, start_search
from fasttree.kernels.table.table cimport Column, n_bins

cdef struct Entries:  # of one node, in order
    const uint32_t* places
    const double* bins
    Py_ssize_t n


def root_seed(uint64_t seed):
    """The seed of the root of the tree with this seed."""
    return child_seed(seed, 0)


cdef bint read_totals(
    const Node* view, const double* totals, const double* extremes, double* centre, Summary* summary
) noexcept nogil:
    """Summarise a node. False if its sums were taken too far from its mean; `centre` is then moved there."""
    cdef const Target* target = view.target
    cdef double* sums = sums_of(summary)
    cdef double off_centre = 0
    cdef bint movable = False
    cdef Py_ssize_t k
    memset(sums, 0, statistics_size(target))
    summary[0] = Summary(totals[ROWS], totals[WEIGHT], 0, True)
    memcpy(sums, totals + SUMS, statistics_size(target) if target.n_classes else 8 * target.n_values)
    if target.n_classes:
        weigh_classes(view, summary)
        return True
    for k in range(target.n_outputs):
        summary.pure &= extremes[2 * k] == -extremes[2 * k + 1]
        off_centre += target.criterion.loss_off_centre(totals[WEIGHT], sums[k], centre[k])
    summary.loss = 0 if summary.pure else max(totals[LOSS] - off_centre, 0.0)
    if not target.criterion.centred:
        return True
    for k in range(target.n_outputs):
        if summary.pure:
            centre[k], sums[k] = extremes[2 * k], 0
        extra_of(target, summary)[k] = centre[k]
        movable |= abs(sums[k] / totals[WEIGHT]) > 1e-15 * abs(centre[k])
        centre[k] += sums[k] / totals[WEIGHT]
    return not movable or off_centre <= 16 * summary.loss


cdef void lay_out(const Problem* problem, Entries entries, double* bins, uint32_t* constant) noexcept nogil:
    """Spread entries into histograms. A column without two bins, counted or not, is marked as constant."""
    cdef Py_ssize_t c, j, size, first, end = 0, width = problem.target.bin_width
    for c in range(problem.n_columns):
        first, size = end, n_bins(&problem.columns[c]) * width
        while end < entries.n and entries.places[end] * width < problem.bin_start[c] + size:
            end += 1
        put_bit(constant, <uint32_t>c, end - first < 2)
        if end - first >= 2:
            memset(bins + problem.bin_start[c], 0, 8 * size)
            for j in range(first, end):
                memcpy(bins + entries.places[j] * width, entries.bins + j * width, 8 * width)


cdef void foresee_child(const Search* search, const Split* split, int side, Summary* child) noexcept nogil:
    """Summarise a child, about its parent's centre, as far as the bins of the split's column tell."""
    cdef const Node* node = &search.node
    cdef const Column* column = &search.problem.columns[split.column]
    cdef const double* cell = search.bins + search.problem.bin_start[split.column]
    cdef Py_ssize_t k, code
    memset(child, 0, sizeof(Summary) + statistics_size(node.target))
    for code in range(n_bins(column)):
        if sends_left(column, split, <uint32_t>code) != side:
            for k in range(node.target.n_values):
                sums_of(child)[k] += cell[k]
            child.weight += bin_weight(node, cell)
            child.rows += bin_rows(node, cell)
        cell += node.target.bin_width
    if not node.target.n_classes:
        memcpy(extra_of(node.target, child), node.centre, 8 * node.target.n_values)


cdef class Decider:
    cdef Scratch scratch
    cdef Buffer subsets  # laid out as in a Tree
    cdef int64_t status

    def __dealloc__(self):
        release_scratch(&self.scratch)
        release(&self.subsets)

    cdef uint32_t keep_subset(self, const Split* split) noexcept nogil:
        cdef size_t start = self.subsets.size, size = 4 * (1 + split.levels[0])
        if append(&self.subsets, size) == NULL:
            self.status |= OUT_OF_MEMORY
        else:
            memcpy(self.subsets.data + start, split.levels, size)
        return <uint32_t>(start // 4)


def decide_nodes(SplitProblem split_problem not None, nodes, node_sums, results, successors):
    """Fill in a result for each node, and return the subsets of levels that their keys point to.

    `successors` comes as two copies of each node. Those that its outcome calls for are made into
    the node to be counted again, or its two children.
    """
    cdef const Problem* problem = &split_problem.problem
    cdef const Target* target = &problem.target
    cdef Py_ssize_t node, k, side, n_nodes = len(nodes), n_centres = 0 if target.n_classes else target.n_outputs
    cdef Py_ssize_t n_totals = node_sums.totals.shape[1]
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
    cdef uint8_t first_scope = ALL_COLUMNS if problem.limits.max_features >= problem.n_columns else DRAWN_COLUMNS
    cdef Decider decider = Decider()
    cdef Scratch* scratch = &decider.scratch
    cdef Listing listing
    cdef Search search
    cdef Entries entries
    cdef Split split
    cdef Bounds bounds, narrower
    cdef Summary* children[2]
    equip(problem, scratch, &listing, &decider.status)
    cdef Summary* summary = <Summary*>zeroed(scratch, sizeof(Summary) + statistics_size(target))
    for side in range(2):
        children[side] = <Summary*>zeroed(scratch, sizeof(Summary) + statistics_size(target))
    cdef uint32_t* constant = <uint32_t*>zeroed(scratch, mask_size(problem.n_columns))
    cdef double* laid_out = <double*>zeroed(scratch, 8 * problem.bins_size)
    with nogil:
        for node in range(n_nodes):
            outcome[node] = LEAF
            if decider.status != 0 or totals[node * n_totals + ROWS] == 0:  # the root of a tree that drew no rows
                continue
            view_rows(problem, scratch, NULL, 0, &search.node)
            if not read_totals(
                &search.node, totals + node * n_totals, extremes + node * 2 * n_centres, centre + node * n_centres,
                summary,
            ):
                outcome[node] = AGAIN
                for k in range(n_centres):
                    next_centre[node, 0, k] = centre[node * n_centres + k]
                continue
            bounds = Bounds(lower[node, 0], upper[node, 0])
            if scope[node] != NO_COLUMNS and can_split_in_two(problem, summary, depth[node, 0]):
                k = starts[node]
                entries = Entries(places + k, bins + k * target.bin_width, starts[node + 1] - k)
                lay_out(problem, entries, laid_out, constant)
                view_summary(problem, summary, &search.node)
                start_search(&search, problem, scratch, listing, seed[node, 0], constant)
                search.node.lower, search.node.upper = bounds.lower, bounds.upper
                search.bins, search.search_column, split.n_branches = laid_out, search_histogram, 0
                if find_binary_split(&search, &split):
                    outcome[node] = SPLIT
                elif split.n_branches == 0 and scope[node] == DRAWN_COLUMNS:  # one of the others may offer a split
                    outcome[node] = AGAIN
                    next_scope[node, 0] = ALL_COLUMNS

            if outcome[node] == SPLIT:
                column[node], route[node] = split.column, <uint8_t>split.route
                threshold[node], gain[node] = split.threshold, split.gain
                key[node] = decider.keep_subset(&split) if split.route & SUBSET else split.low_key
                for side in range(2):
                    foresee_child(&search, &split, side, children[side])
                for side in range(2 if target.n_classes else 0):
                    weigh_classes(&search.node, children[side])
                for side in range(2):
                    depth[node, side] += 1
                    seed[node, side] = child_seed(search.seed, side)
                    next_rows[node, side] = children[side].rows
                    next_scope[node, side] = first_scope
                    if not can_split_in_two(problem, children[side], depth[node, side]):
                        next_scope[node, side] = NO_COLUMNS
                    narrower = child_bounds(problem, split.column, bounds, children[0], children[1], side)
                    lower[node, side], upper[node, side] = narrower.lower, narrower.upper
                    for k in range(n_centres):
                        next_centre[node, side, k] = value_of(target, children[side], k)

            clip(problem, summary, bounds)
            rows[node], weight[node], loss[node] = summary.rows, summary.weight, summary.loss
            for k in range(target.n_values):
                value[node, k] = sums_of(summary)[k] if target.n_classes else value_of(target, summary, k)
            for k in range(class_rows.shape[1]):
                class_rows[node, k] = extra_of(target, summary)[k]
    if decider.status != 0:
        raise MemoryError("fasttree ran out of memory")
    return np.frombuffer(decider.subsets.data[:decider.subsets.size] if decider.subsets.size else b"", dtype=np.int32)
