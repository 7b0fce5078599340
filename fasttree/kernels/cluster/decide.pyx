"""CART's split search on histograms that were summed over a cluster, and on the values fetched from live bins.

dask/frontier.py describes the fields of `results` and `successors`, and histograms.pxd the other terms.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.random cimport child_seed
from fasttree.kernels.base.types cimport SUBSET
from fasttree.kernels.cluster.histograms cimport (
    AGAIN, ALL_COLUMNS, DRAWN_COLUMNS, LEAF, NO_COLUMNS, SPLIT, LiveBin, end_of_column,
)
from fasttree.kernels.cluster.summed cimport SummedNodes
from fasttree.kernels.split.bounds cimport Fine, search_fine, splice
from fasttree.kernels.split.cart cimport (
    Bounds, can_split_in_two, child_bounds, clip, find_binary_split, search_histogram, sends_left,
)
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, Target, bin_rows, bin_weight, extra_of, statistics_size, sums_of, value_of, weigh_classes,
    zeroed,
)
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Candidate, Search, Split
from fasttree.kernels.table.table cimport Column, n_bins

cdef struct Deciding:
    Search search
    Fine* fetched  # by column


def root_seed(uint64_t seed):
    """The seed of the root of the tree with this seed."""
    return child_seed(seed, 0)


cdef void search_fetched(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    if search.problem.columns[candidate.column].coarse == NULL:
        search_histogram(search, scratch, candidate)
        return
    search_fine(search, scratch, (<Deciding*>search).fetched[candidate.column], candidate)
    if candidate.threshold != candidate.threshold:  # beside a bin that is not live, so this cut cannot win
        candidate.threshold = -INFINITY


cdef void foresee_children(Deciding* job, const Split* split, Summary** children) noexcept nogil:
    """Summarise the children, about their parent's centre, as far as the bins of the split's column tell."""
    cdef const Search* search = &job.search
    cdef const Node* node = &search.node
    cdef Column column = search.problem.columns[split.column]
    cdef Split by_code = split[0]
    cdef const double* cell = search.bins + search.problem.bin_start[split.column]
    cdef Summary* child
    cdef Fine spliced
    cdef Py_ssize_t k, side, code = 0
    if column.coarse != NULL:  # the spliced bins serve as its codes
        spliced = splice(search, search.scratch, split.column, job.fetched[split.column])
        while code < spliced.n and not spliced.values[code] > split.threshold:
            code += 1
        cell = spliced.bins
        column.missing = <uint32_t>spliced.n
        by_code.low_key = <uint32_t>code - 1
    for side in range(2):
        memset(children[side], 0, sizeof(Summary) + statistics_size(node.target))
    if cell != NULL:
        for code in range(n_bins(&column)):
            child = children[1 - sends_left(&column, &by_code, <uint32_t>code)]
            for k in range(node.target.n_values):
                sums_of(child)[k] += cell[k]
            child.weight += bin_weight(node, cell)
            child.rows += bin_rows(node, cell)
            cell += node.target.bin_width
    for side in range(2):
        if node.target.n_classes:
            weigh_classes(node, children[side])
        else:
            memcpy(extra_of(node.target, children[side]), node.centre, 8 * node.target.n_values)


def decide_nodes(SummedNodes summed not None, live, fetched, results, successors):
    """Fill in a result for each node, and return the subsets of levels that their keys point to.

    `fetched` has the values in the `live` bins. `successors` comes as two copies of each node. Those that its
    outcome calls for are made into the node to be counted again, or its two children.
    """
    cdef const Problem* problem = summed.problem
    cdef const Target* target = &problem.target
    cdef Py_ssize_t node, k, side, end, first = 0, n_live = len(live)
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
    held = np.ascontiguousarray(fetched.rows[:, 0]), np.ascontiguousarray(fetched.rows[:, 1:])
    cdef const LiveBin* live_bins = <const LiveBin*>address(live, "int64", 4 * n_live)
    cdef const int64_t* starts = <const int64_t*>address(fetched.starts, "int64", n_live + 1)
    cdef double* values = <double*>address(held[0], "float64", starts[n_live])
    cdef double* bins = <double*>address(held[1], "float64", starts[n_live] * target.bin_width)
    cdef uint8_t first_scope = ALL_COLUMNS if problem.limits.max_features >= problem.n_columns else DRAWN_COLUMNS
    cdef bint drew_more = False
    cdef Deciding job
    cdef Search* search = &job.search
    cdef Split split
    cdef Bounds bounds, narrower
    cdef Summary* summary = summed.summary
    cdef Summary* children[2]
    for side in range(2):
        children[side] = <Summary*>zeroed(&summed.scratch, sizeof(Summary) + statistics_size(target))
    job.fetched = <Fine*>zeroed(&summed.scratch, sizeof(Fine) * problem.n_columns)
    with nogil:
        for node in range(summed.n_nodes):
            outcome[node] = LEAF
            if summed.is_empty(node):
                continue
            if not summed.summarise(node, search):
                outcome[node] = AGAIN
                for k in range(summed.n_centres):
                    next_centre[node, 0, k] = summed.centre[k]
                continue
            bounds = Bounds(lower[node, 0], upper[node, 0])
            if summed.prepare_search(node, search):
                memset(job.fetched, 0, sizeof(Fine) * problem.n_columns)
                while first < n_live and live_bins[first].node == node:
                    end = end_of_column(live_bins, first, n_live)
                    k = starts[first]
                    job.fetched[live_bins[first].column] = Fine(
                        starts[end] - k, values + k, bins + k * target.bin_width
                    )
                    first = end
                search.search_column = search_fetched
                if find_binary_split(search, &split):
                    outcome[node] = SPLIT
                drew_more = search.n_drawn > problem.limits.max_features
                if drew_more and summed.scope[node] == DRAWN_COLUMNS:  # the search needs columns that were not counted
                    outcome[node] = AGAIN
                    next_scope[node, 0] = ALL_COLUMNS

            if outcome[node] == SPLIT:
                column[node] = split.column
                route[node] = <uint8_t>split.route
                key[node] = split.low_key
                threshold[node] = split.threshold
                gain[node] = split.gain
                if split.route & SUBSET:  # laid out as in a Tree
                    key[node] = <uint32_t>(summed.written.size // 4)
                    summed.write(split.levels, 4 * (1 + split.levels[0]))
                foresee_children(&job, &split, children)
                for side in range(2):
                    depth[node, side] += 1
                    seed[node, side] = child_seed(search.seed, side)
                    next_rows[node, side] = children[side].rows
                    next_scope[node, side] = ALL_COLUMNS if drew_more else first_scope  # so, likely, will they
                    if not can_split_in_two(problem, children[side], depth[node, side]):
                        next_scope[node, side] = NO_COLUMNS
                    narrower = child_bounds(problem, split.column, bounds, children[0], children[1], side)
                    lower[node, side] = narrower.lower
                    upper[node, side] = narrower.upper
                    for k in range(summed.n_centres):
                        next_centre[node, side, k] = value_of(target, children[side], k)

            clip(problem, summary, bounds)
            rows[node] = summary.rows
            weight[node] = summary.weight
            loss[node] = summary.loss
            for k in range(target.n_values):
                value[node, k] = sums_of(summary)[k] if target.n_classes else value_of(target, summary, k)
            for k in range(class_rows.shape[1]):
                class_rows[node, k] = extra_of(target, summary)[k]
    if np.any(results["threshold"] == -INFINITY):
        raise RuntimeError("A bound ruled out the best split. This is a fault in fasttree.")
    return summed.output("int32")
