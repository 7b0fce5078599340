from libc.stdint cimport int32_t

from fasttree.kernels.base.memory cimport Buffer
from fasttree.kernels.base.team cimport Threads
from fasttree.kernels.split.node cimport Node
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.table cimport FlagWords, n_bins

cdef enum:
    MOST_DOUBLES = 1 << 23  # in one node's histograms; columns beyond that are sorted

cdef struct SliceBins:  # one thread's memory, while threads share out a node's rows
    Buffer bins  # the sum of the slices that it has counted, then the histograms of one more
    bint filled

cdef struct Histograms:  # how the nodes of one tree are counted
    const Problem* problem
    Threads* threads
    SliceBins* slices      # by thread
    Py_ssize_t n_columns   # that have a histogram
    const FlagWords* flags  # the first of `n_flag_groups`
    Py_ssize_t n_flag_groups

cdef bint plan_histograms(Histograms* plan, Problem* problem, Threads* threads, Py_ssize_t n_rows) noexcept nogil
cdef void release_histograms(Histograms* plan) noexcept nogil
cdef void count_columns(
    const Histograms* plan, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins, bint parallel
) noexcept nogil
cdef void subtract_histogram(
    const Problem* problem, Py_ssize_t column, double* bins, const double* small_bins,
    const double* centre, const double* small_centre, const double* large_centre,
) noexcept nogil


cdef inline bint counts_coarse(const Problem* problem, Py_ssize_t n) noexcept nogil:
    """Whether a node of `n` rows repays coarse bins, which are passed over twice and still leave values to fetch."""
    return n >= problem.limits.coarse_rows


cdef inline bint is_counted(const Problem* problem, Py_ssize_t column, Py_ssize_t n) noexcept nogil:
    """Whether a node of `n` rows counts this column into bins. Sorting a row costs as much as 8 of their numbers."""
    if problem.bin_start[column] < 0:
        return False
    if problem.columns[column].coarse != NULL:
        return counts_coarse(problem, n)
    return n_bins(&problem.columns[column]) * problem.target.bin_width <= 8 * n
