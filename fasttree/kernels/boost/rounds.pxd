from libc.stdint cimport int32_t, int64_t

from fasttree.kernels.base.team cimport Job
from fasttree.kernels.boost.binned cimport PANEL_LANES
from fasttree.kernels.boost.growth cimport MOST_SHARED_LANES, Growth

cdef struct Round:
    Growth* growth
    int32_t divided         # the node whose rows are partitioned first, or -1
    int32_t nodes[2]        # the one that is counted, and the one that gets the rest of its parent's histogram; or -1
    int64_t* histograms[2]
    bint searched[2]
    bint shares_rows        # threads count different rows, and not different lanes
    Py_ssize_t n_row_items

cdef void list_lanes(Growth* growth) noexcept nogil
cdef void share(Growth* growth, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil
cdef void add_across(Growth* growth, int64_t* sums, Py_ssize_t n) noexcept nogil
cdef void run_round(Round* round) noexcept nogil


cdef inline Py_ssize_t lanes_an_item(Py_ssize_t n_outputs) noexcept nogil:
    """The most lanes of one byte that a thread counts at a time. A wider lane is an item by itself."""
    return max(min(256 // n_outputs, <Py_ssize_t>PANEL_LANES), 1)


cdef inline bint can_share_rows(const Growth* growth) noexcept nogil:
    return growth.threads.size > 1 and growth.rules.n_outputs == 1 and growth.layout.n_lanes <= MOST_SHARED_LANES
