from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.memory cimport Buffer
from fasttree.kernels.boost.binned cimport Lane
from fasttree.kernels.boost.scores cimport Gradient
from fasttree.kernels.boost.units cimport Sums, Units

cdef struct Range:  # in `Segments.rows`
    uint32_t start
    uint32_t n

cdef struct Segments:
    const uint32_t* training  # the table's rows that trees may grow on, or NULL for the first `n_training`
    Py_ssize_t n_training
    const uint32_t* held_out  # those that only follow the trees
    Py_ssize_t n_held_out
    int64_t first_row         # the number of the table's row 0 among all rows, on which the draws depend
    bint draws                # whether a tree may leave training rows out
    uint32_t* rows
    Py_ssize_t n_counted      # the first segments, which hold the rows that the tree grows on
    Py_ssize_t n_segments
    Py_ssize_t longest
    Buffer ranges             # for each node, its Range in each segment

cdef struct Gradients:  # of one tree
    const Gradient* values  # (rows, outputs)
    Py_ssize_t n_outputs

cdef void plan_segments(Segments* segments, int n_threads) noexcept nogil
cdef void fill_root(Segments* segments, Py_ssize_t segment, double share, uint64_t seed, uint32_t* spare) noexcept nogil
cdef void divide_segment(
    Segments* segments, Py_ssize_t segment, int32_t parent, int32_t left, const Lane* lane, const uint8_t* goes_left,
    uint32_t* spare,
) noexcept nogil
cdef void sum_rows(
    Gradients gradients, const Units* units, const uint32_t* rows, Py_ssize_t n, Sums* sums
) noexcept nogil


cdef inline Range* ranges_of(const Segments* segments, Py_ssize_t node) noexcept nogil:
    return <Range*>segments.ranges.data + node * segments.n_segments
