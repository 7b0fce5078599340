"""The binned table, put together from the codes of its lanes. binned.pxd has the terms."""

from libc.stdint cimport int64_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, run
from fasttree.kernels.base.types cimport fetch_add

cdef enum:
    ROWS_AN_ITEM = 1024     # of a panel, so many stay in the first-level cache
    CACHED_BYTES = 1 << 19  # a panel of no more is as quick to partition by as a copy

LANES_A_PANEL = PANEL_LANES

cdef struct Interleaving:
    const uint8_t* lanes[PANEL_LANES]
    Py_ssize_t n_lanes
    Py_ssize_t n_rows
    uint8_t* panel


cdef void interleave_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Interleaving* job = <const Interleaving*>context
    cdef Py_ssize_t j, row, stride = job.n_lanes, end = min((item + 1) * ROWS_AN_ITEM, job.n_rows)
    cdef const uint8_t* codes
    cdef uint8_t* out
    for j in range(stride):
        codes, out = job.lanes[j], job.panel + j
        for row in range(item * ROWS_AN_ITEM, end):
            out[row * stride] = codes[row]


def interleaved(lanes, Team team not None):
    """The panel, of shape (rows, lanes), of some arrays of one-byte codes. Counting may read a little past its end."""
    cdef Interleaving job
    cdef Py_ssize_t j
    if len(lanes) > PANEL_LANES:
        raise ValueError("a panel has too many lanes")
    job.n_lanes, job.n_rows = len(lanes), len(lanes[0])
    for j in range(job.n_lanes):
        job.lanes[j] = <const uint8_t*>address(lanes[j], "uint8", job.n_rows)
    room = np.empty(job.n_rows * job.n_lanes + 128, dtype=np.uint8)
    cdef Py_ssize_t start = -<size_t>address(room, "uint8", 0) % 64  # so that a full row lies in one cache line
    panel = room[start : start + job.n_rows * job.n_lanes].reshape(job.n_rows, job.n_lanes)
    job.panel = <uint8_t*>address(panel, "uint8", 0)
    with nogil:
        run(&team.threads, interleave_rows, &job, (job.n_rows + ROWS_AN_ITEM - 1) // ROWS_AN_ITEM)
    team.check()
    return panel


cdef class BinnedTable:
    """`codings` describe the columns, in order. Each of `panels` is an array of codes and a list of its lanes.
    One-byte codes must come from `interleaved`.

    A lane has `columns`, `n_codes`, and for a bundle `bins`: for each of its columns, the bin of each code. No code
    may reach `n_codes`. Up to `most_copies` lanes are copied, once trees show that they often split large nodes.
    Any number of threads may grow trees on one table.
    """

    def __cinit__(self, codings, panels, Py_ssize_t n_rows, Py_ssize_t most_copies):
        cdef Layout* layout = &self.layout
        cdef BinnedColumn* column
        cdef Py_ssize_t c, number = 0
        self.arrays, self.copies_left = [], most_copies
        layout.n_rows, layout.n_columns = n_rows, len(codings)
        layout.n_lanes = sum([len(lanes) for _, lanes in panels])
        layout.columns = <BinnedColumn*>self.keep(np.zeros(layout.n_columns * sizeof(BinnedColumn), np.uint8))
        layout.lanes = <Lane*>self.keep(np.zeros(layout.n_lanes * sizeof(Lane), np.uint8))
        for c, coding in enumerate(codings):
            column = &layout.columns[c]
            column.categorical, column.binned = coding.uppers is None, coding.binned
            column.cross_fitted, column.missing = coding.cross_fitted, coding.n_codes
            column.n_bins = (<Py_ssize_t>column.missing + 1) << column.cross_fitted
            if not column.categorical:
                address(coding.uppers, "float64", column.missing)
                column.uppers = <const double*>self.keep(coding.uppers)
            column.start = layout.n_bins
            layout.n_bins += column.n_bins
            layout.most_bins = max(layout.most_bins, column.n_bins)
        for panel, (codes, lanes) in enumerate(panels):
            if codes.shape != (n_rows, len(lanes)):
                raise ValueError("a panel has not a code for each row and lane")
            for place, lane in enumerate(lanes):
                self.add_lane(lane, number, panel, codes, place)
                number += 1

    cdef void* keep(self, object array) except? NULL:
        """The data of an array that now lives as long as the table."""
        self.arrays.append(array)
        return address(array, array.dtype.name, 0)

    cdef int add_lane(self, object lane, Py_ssize_t number, int panel, object codes, Py_ssize_t place) except -1:
        cdef Lane* own = &self.layout.lanes[number]
        cdef BinnedColumn* column
        own.code_size, own.stride, own.panel, own.n_codes = codes.itemsize, codes.shape[1], panel, lane.n_codes
        own.codes = <const char*>self.keep(codes) + place * own.code_size
        own.columns, own.n_columns = <const int32_t*>self.keep(np.array(lane.columns, np.int32)), len(lane.columns)
        self.layout.most_bins = max(self.layout.most_bins, own.n_codes)
        for j in range(own.n_columns):
            column = &self.layout.columns[own.columns[j]]
            column.lane = <int32_t>number
            if lane.bins is not None:
                bins = np.ascontiguousarray(lane.bins[j], dtype=np.uint8)
                column.bin_of_code, column.usual_bin = <const uint8_t*>self.keep(bins), np.bincount(bins).argmax()
                others = np.flatnonzero(bins != column.usual_bin).astype(np.uint8)
                column.other_codes, column.n_other_codes = <const uint8_t*>self.keep(others), len(others)
        return 0

    cdef int copy_lane(self, Py_ssize_t number) except -1:
        """Let partitioning read a byte for each row, and not a cache line. The GIL keeps two from doing it at once."""
        cdef Lane* lane = &self.layout.lanes[number]
        cdef Py_ssize_t row, stride = lane.stride, n_rows = self.layout.n_rows
        cdef const char* codes = lane.codes
        cdef int64_t barrier = 0
        if self.copies_left <= 0 or lane.copy != NULL or stride == 1 or n_rows * stride <= CACHED_BYTES:
            return 0
        cdef uint8_t* copy = <uint8_t*>self.keep(np.empty(n_rows, dtype=np.uint8))
        for row in range(n_rows):
            copy[row] = codes[row * stride]
        fetch_add(&barrier, 1)  # other trees are growing, and must not see the copy before it is whole
        lane.copy = copy
        self.copies_left -= 1
        return 0

    @property
    def n_rows(self):
        return self.layout.n_rows

    @property
    def n_bins(self):
        """The number of bins in all columns."""
        return self.layout.n_bins
