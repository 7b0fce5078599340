from libc.math cimport INFINITY

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.criteria cimport Node

cdef struct Cut:
    # What to look for:
    double ceiling    # a loss below this,
    double step       # and below an earlier find by more than this;
    bint first_only   # the first such cut rather than the best;
    int direction     # with predictions that rise (1) or fall (-1) to the right, or either (0);
    Py_ssize_t first  # with at least `first` and at most `last` known entries on the left
    Py_ssize_t last
    # What was found:
    double loss       # infinite if nothing was
    bint close        # an earlier cut is within the tolerance
    bint missing_left
    Py_ssize_t position  # known entries or bins on the left
    double left_rows
    double left_weight

cdef void start_cut(Cut* cut, double ceiling) noexcept nogil
cdef bint consider(
    const Node* node, Cut* cut, const double* left, double left_weight, double left_rows
) noexcept nogil
cdef void scan_entries(
    const Node* node, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n, Cut* cut, double* scratch
) noexcept nogil
cdef void scan_bins(
    const Node* node, const double* bins, Py_ssize_t n_known, const double* missing, Cut* cut,
    double* scratch,
) noexcept nogil
cdef bint accept(
    const Node* node, Cut* cut, double loss, double left_weight, double left_rows
) noexcept nogil
cdef bint keeps_order(const Node* node, int direction, double left, double right) noexcept nogil


cdef inline Py_ssize_t last_with_missing_left(Cut* cut, Py_ssize_t n_known) noexcept nogil:
    """In search of the first good cut, only a lower one can replace the one found."""
    if cut.first_only and cut.loss < INFINITY:
        return cut.position - 1
    return n_known - 1
