"""The nodes of a pass, with sums from the whole cluster and no row at hand, made ready for the split search.

dask/frontier.py describes the fields of `nodes`, and histograms.pxd the other terms.
"""

from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport address, append, release
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, bit_at, mask_size, put_bit
from fasttree.kernels.cluster.histograms cimport LOSS, NO_COLUMNS, ROWS, SUMS, WEIGHT
from fasttree.kernels.split.cart cimport can_split_in_two, search_histogram
from fasttree.kernels.split.node cimport (
    Node, Target, extra_of, release_scratch, statistics_size, sums_of, weigh_classes, zeroed,
)
from fasttree.kernels.split.problem cimport SplitProblem, view_rows, view_summary
from fasttree.kernels.split.search cimport equip, start_search
from fasttree.kernels.table.table cimport counted_form, n_bins

cdef struct NodeEntries:  # of one node, in order
    const uint32_t* places
    const double* bins
    Py_ssize_t n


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


cdef void lay_out(const Problem* problem, NodeEntries entries, double* bins, uint32_t* constant) noexcept nogil:
    """Spread entries into histograms. A column without two bins, counted or not, is marked as constant.

    One coarse bin is enough, since it may hold many values.
    """
    cdef Py_ssize_t c, j, size, fewest_bins, first, end = 0, width = problem.target.bin_width
    for c in range(problem.n_columns):
        first = end
        size = n_bins(counted_form(&problem.columns[c])) * width
        while end < entries.n and entries.places[end] * width < problem.bin_start[c] + size:
            end += 1
        fewest_bins = 2 if problem.columns[c].coarse == NULL else 1
        put_bit(constant, <uint32_t>c, end - first < fewest_bins)
        if not bit_at(constant, <uint32_t>c):
            memset(bins + problem.bin_start[c], 0, 8 * size)
            for j in range(first, end):
                memcpy(bins + entries.places[j] * width, entries.bins + j * width, 8 * width)


cdef class SummedNodes:
    def __cinit__(self, SplitProblem split_problem not None, nodes, node_sums):
        cdef const Problem* problem = &split_problem.problem
        cdef const Target* target = &problem.target
        cdef Py_ssize_t n_nodes = len(nodes)
        self.problem = problem
        self.held = (split_problem, node_sums)
        self.n_nodes = n_nodes
        self.n_centres = 0 if target.n_classes else target.n_outputs
        self.n_totals = node_sums.totals.shape[1]
        self.scope = nodes["scope"]
        self.depth = nodes["depth"]
        self.seed = nodes["seed"]
        self.lower = nodes["lower"]
        self.upper = nodes["upper"]
        self.agreed_centre = nodes["centre"]
        self.totals = <const double*>address(node_sums.totals, "float64", n_nodes * self.n_totals)
        self.extremes = <const double*>address(node_sums.extremes, "float64", n_nodes * 2 * self.n_centres)
        histograms = node_sums.histograms
        self.starts = <const int64_t*>address(histograms.starts, "int64", n_nodes + 1)
        self.places = <const uint32_t*>address(histograms.places, "uint32", self.starts[n_nodes])
        self.bins = <const double*>address(histograms.bins, "float64", self.starts[n_nodes] * target.bin_width)
        equip(problem, &self.scratch, &self.listing, &self.status)
        self.summary = <Summary*>zeroed(&self.scratch, sizeof(Summary) + statistics_size(target))
        self.centre = <double*>zeroed(&self.scratch, 8 * self.n_centres)
        self.laid_out = <double*>zeroed(&self.scratch, 8 * problem.bins_size)
        self.constant = <uint32_t*>zeroed(&self.scratch, mask_size(problem.n_columns))

    def __dealloc__(self):
        release_scratch(&self.scratch)
        release(&self.written)

    cdef bint is_empty(self, Py_ssize_t node) noexcept nogil:
        """Whether a node has no rows, as the root of a tree that drew none.

        Once memory has run out, all count as empty.
        """
        return self.status != 0 or self.totals[node * self.n_totals + ROWS] == 0

    cdef bint summarise(self, Py_ssize_t node, Search* search) noexcept nogil:
        """Fill in `summary` for a node. False if it must be counted again, about `centre`."""
        cdef Py_ssize_t k
        for k in range(self.n_centres):
            self.centre[k] = self.agreed_centre[node, k]
        view_rows(self.problem, &self.scratch, NULL, 0, &search.node)
        return read_totals(
            &search.node, self.totals + node * self.n_totals, self.extremes + node * 2 * self.n_centres, self.centre,
            self.summary,
        )

    cdef bint prepare_search(self, Py_ssize_t node, Search* search) noexcept nogil:
        """Make `search` ready for the node just summarised. False if it may not be split."""
        cdef const Problem* problem = self.problem
        cdef Py_ssize_t first = self.starts[node], n = self.starts[node + 1] - first
        if self.scope[node] == NO_COLUMNS or not can_split_in_two(problem, self.summary, self.depth[node]):
            return False
        lay_out(
            problem, NodeEntries(self.places + first, self.bins + first * problem.target.bin_width, n), self.laid_out,
            self.constant,
        )
        view_summary(problem, self.summary, &search.node)
        start_search(search, problem, &self.scratch, self.listing, self.seed[node], self.constant)
        search.node.lower = self.lower[node]
        search.node.upper = self.upper[node]
        search.bins = self.laid_out
        search.search_column = search_histogram
        return True

    cdef void write(self, const void* data, size_t size) noexcept nogil:
        cdef void* place = append(&self.written, size)
        if place == NULL:
            self.status |= OUT_OF_MEMORY
        else:
            memcpy(place, data, size)

    cdef object output(self, str dtype):
        """All that was written, unless memory ran out."""
        if self.status != 0:
            raise MemoryError("fasttree ran out of memory")
        return np.frombuffer(self.written.data[:self.written.size] if self.written.size else b"", dtype=dtype)
