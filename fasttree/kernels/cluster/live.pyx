"""The exact search on a cluster: which bins are live, and which of their values the decision needs.

histograms.pxd has the terms. Each live bin is merged and thinned by itself, so it does not matter how the
list of them is cut into batches.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.cluster.histograms cimport LiveBin, end_of_column
from fasttree.kernels.cluster.summed cimport SummedNodes
from fasttree.kernels.split.bounds cimport COARSE_CODES, ceiling_for_bounds, mark_live
from fasttree.kernels.split.cart cimport best_candidate
from fasttree.kernels.split.node cimport Cut, Node, bin_rows, room, zeroed
from fasttree.kernels.split.scan cimport scan_bins
from fasttree.kernels.split.search cimport Search, aim, search_one

cdef struct Marking:
    Search search
    void* summed
    Py_ssize_t node

cdef struct Merging:  # one part
    const int64_t* starts
    const double* rows
    Py_ssize_t next


cdef void search_and_mark(Search* search) noexcept nogil:
    """Search between the coarse bins, and write down the live ones."""
    cdef Marking* job = <Marking*>search
    cdef const Node* node = &search.node
    cdef uint8_t live[COARSE_CODES]
    cdef LiveBin found
    cdef const double* bins
    cdef Py_ssize_t i, code, column
    search.scratch.best_loss = INFINITY
    for i in range(search.n_searched, search.n_candidates):
        search_one(search, search.scratch, &search.candidates[i])
    cdef double ceiling = ceiling_for_bounds(search)
    for i in range(search.n_searched, search.n_candidates):
        column = search.candidates[i].column
        if search.problem.columns[column].coarse == NULL:
            continue
        bins = search.bins + search.problem.bin_start[column]
        if mark_live(search, search.scratch, column, ceiling, live) <= 0:
            continue
        for code in range(COARSE_CODES):
            if live[code]:
                found = LiveBin(job.node, column, code, <int64_t>bin_rows(node, bins + code * node.target.bin_width))
                (<SummedNodes>job.summed).write(&found, sizeof(LiveBin))


def list_live_bins(SummedNodes summed not None):
    """Return a row for each live bin: its node, column and code, and its number of rows.

    A node draws columns until one offers a cut between coarse bins, so at least as many as the decision will.
    """
    cdef Marking job
    cdef Py_ssize_t node
    job.summed = <void*>summed
    with nogil:
        for node in range(summed.n_nodes):
            if summed.is_empty(node) or not summed.summarise(node, &job.search):
                continue
            if summed.prepare_search(node, &job.search):
                job.node = node
                job.search.search_listed = search_and_mark
                best_candidate(&job.search)  # for its marks alone: a coarse cut has no threshold to work out
    return summed.output("int64").reshape(-1, 4)


cdef inline void add_bin(double* total, const double* cell, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(width):
        total[k] += cell[k]


def merge_values(parts):
    """The (starts, rows) of the values that several shards hold in the same live bins. Parts are added in order."""
    cdef Py_ssize_t i, p, n = 0, n_parts = len(parts), n_live = len(parts[0].starts) - 1, size = parts[0].rows.shape[1]
    held = np.empty(n_parts * sizeof(Merging), dtype=np.uint8)
    starts = np.zeros(n_live + 1, dtype=np.int64)
    rows = np.empty((sum(len(part.rows) for part in parts), size))
    cdef Merging* heads = <Merging*>address(held, "uint8", 0)
    cdef int64_t* start = <int64_t*>address(starts, "int64", 0)
    cdef double* out = <double*>address(rows, "float64", 0)
    cdef const double* row
    cdef Merging* lowest
    for p in range(n_parts):
        heads[p].starts = <const int64_t*>address(parts[p].starts, "int64", n_live + 1)
        heads[p].next = 0
        heads[p].rows = <const double*>address(parts[p].rows, "float64", heads[p].starts[n_live] * size)
    with nogil:
        for i in range(n_live):
            while True:
                lowest, row = NULL, NULL
                for p in range(n_parts):
                    if heads[p].next < heads[p].starts[i + 1]:
                        if row == NULL or heads[p].rows[heads[p].next * size] < row[0]:
                            lowest = heads + p
                            row = heads[p].rows + heads[p].next * size
                if lowest == NULL:
                    break
                lowest.next += 1
                if n > start[i] and out[(n - 1) * size] == row[0]:
                    add_bin(out + (n - 1) * size + 1, row + 1, size - 1)
                else:
                    memcpy(out + n * size, row, 8 * size)
                    n += 1
            start[i + 1] = n
    return starts, rows[:n]


cdef void keep_neighbours(
    const Search* search, Py_ssize_t column, double* bins, Py_ssize_t n, uint8_t* kept
) noexcept nogil:
    """Keep the two values at every cut that could be chosen. `bins[0]` has all that goes left in any case.

    A cut is chosen as the first below some ceiling within the tolerance of the best loss. So it is lower than
    every cut before it, which leaves few even where all cuts tie. Overwrites `bins`.
    """
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, first = 0, width = node.target.bin_width
    cdef Cut cut
    search.scratch.best_loss = INFINITY
    aim(search, search.scratch, column, &cut)
    scan_bins(node, bins, n, NULL, &cut, search.scratch)
    if cut.loss == INFINITY:
        return
    cdef Py_ssize_t best = cut.position
    kept[best - 1] = kept[best] = True
    search.scratch.best_loss = cut.loss + node.tolerance + 1e-300
    while cut.close and first + 1 < best:
        aim(search, search.scratch, column, &cut)
        cut.first_only = True
        scan_bins(node, bins + first * width, best - first, NULL, &cut, search.scratch)
        if cut.loss == INFINITY:
            return
        for i in range(first, first + cut.position):
            add_bin(bins + (i + 1) * width, bins + i * width, width)
        first += cut.position
        kept[first - 1] = kept[first] = cut.close = True
        search.scratch.best_loss = cut.loss


cdef void thin_bin(
    SummedNodes summed, const Search* search, Py_ssize_t column, const double* before, const double* rows, Py_ssize_t n
) noexcept nogil:
    """Write a live bin's `n` values, with each run that is next to no cut worth keeping as its first value."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, missing_left, width = node.target.bin_width, size = 1 + width
    cdef const double* gaps = (
        search.bins + search.problem.bin_start[column] + search.problem.columns[column].coarse.missing * width
    )
    cdef double* bins = <double*>room(search.scratch, &search.scratch.groups, n * (8 * width + 1))
    if bins == NULL or n == 0:
        return
    cdef uint8_t* kept = <uint8_t*>(bins + n * width)
    memset(kept, 0, n)
    kept[0] = kept[n - 1] = True  # next to the cuts between bins
    cdef int n_sides = 2 if bin_rows(node, gaps) > 0 else 1  # that the missing values are tried on
    for missing_left in range(n_sides):
        for i in range(n):
            memcpy(bins + i * width, rows + i * size + 1, 8 * width)
        add_bin(bins, before, width)
        if missing_left:
            add_bin(bins, gaps, width)
        keep_neighbours(search, column, bins, n, kept)
    for i in range(n):
        if kept[i] or kept[i - 1]:
            summed.write(rows + i * size, 8 * size)
        elif summed.status == 0:
            add_bin(<double*>(summed.written.data + summed.written.size) - width, rows + i * size + 1, width)


def thin_values(SummedNodes summed not None, live, fetched):
    """The (starts, rows) of a few values for each of the `live` bins, which lead to the same decisions as all."""
    cdef Py_ssize_t i, code, end, first = 0, n_live = len(live), width = summed.problem.target.bin_width
    cdef const LiveBin* live_bins = <const LiveBin*>address(live, "int64", 4 * n_live)
    cdef const int64_t* starts = <const int64_t*>address(fetched.starts, "int64", n_live + 1)
    cdef const double* rows = <const double*>address(fetched.rows, "float64", starts[n_live] * (1 + width))
    thinned_starts = np.zeros(n_live + 1, dtype=np.int64)
    cdef int64_t* thinned_start = <int64_t*>address(thinned_starts, "int64", 0)
    cdef double* before = <double*>zeroed(&summed.scratch, 8 * width)
    cdef const double* coarse_bins
    cdef Search search
    with nogil:
        while first < n_live and summed.status == 0:
            if first == 0 or live_bins[first].node != live_bins[first - 1].node:
                summed.summarise(live_bins[first].node, &search)
                summed.prepare_search(live_bins[first].node, &search)
            coarse_bins = search.bins + summed.problem.bin_start[live_bins[first].column]
            code, end = 0, end_of_column(live_bins, first, n_live)
            memset(before, 0, 8 * width)
            for i in range(first, end):
                while code < live_bins[i].code:
                    add_bin(before, coarse_bins + code * width, width)
                    code += 1
                thin_bin(
                    summed, &search, live_bins[i].column, before, rows + starts[i] * (1 + width),
                    starts[i + 1] - starts[i],
                )
                thinned_start[i + 1] = summed.written.size // (8 * (1 + width))
            first = end
    return thinned_starts, summed.output("float64").reshape(-1, 1 + width)
