# What the partitions of a cluster report about the nodes of a pass.
#
# A *place* numbers a bin among those of all columns. Histograms travel as *entries*, a place and its
# bin, for the bins that hold rows: a small node costs no more than its cells.
# A node's *totals* are the figures below, then its sums, then any unweighted class counts. In regression
# they are taken about a centre agreed beforehand, so that those of partitions simply add up.
# The exact search also fetches the *values* in live bins (split/bounds.pyx). These travel as a row for
# each distinct value: the value, then its bin. The rows of live bin i are `starts[i]:starts[i + 1]`, in order.

from libc.stdint cimport int64_t

cdef struct LiveBin:  # in a list, those of a node are together, and so are those of its columns, in order
    int64_t node
    int64_t column
    int64_t code
    int64_t rows  # in the whole cluster

cdef enum:  # totals
    ROWS = 0
    WEIGHT = 1
    LOSS = 2
    SUMS = 3

cdef enum:  # which of a node's histograms a pass is to find
    NO_COLUMNS = 0
    DRAWN_COLUMNS = 1
    ALL_COLUMNS = 2
    BY_SUBTRACTION = 3

cdef enum:  # what becomes of a node, as the number of nodes that it gives to the next round
    LEAF = 0
    AGAIN = 1
    SPLIT = 2


cdef inline Py_ssize_t end_of_column(const LiveBin* live_bins, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
    """Past the last of the `n` live bins that have the node and column of this one."""
    cdef Py_ssize_t end = first + 1
    while end < n and live_bins[end].node == live_bins[first].node and live_bins[end].column == live_bins[first].column:
        end += 1
    return end
