from fasttree.kernels.grow.growth cimport Candidate, Growth, OpenNode, Worker
from fasttree.kernels.split.criteria cimport Node

ctypedef void (*ColumnSearch)(Search* search, Worker* worker, Candidate* candidate) noexcept nogil

cdef struct Search:  # for the split of one node
    Growth* growth
    Worker* owner    # holds what the node's columns share, whoever searches them
    OpenNode* open_node
    Node node
    const double* bins
    ColumnSearch search_column
    Candidate* candidates
    Py_ssize_t n_candidates
    Py_ssize_t n_searched
    Py_ssize_t n_drawn
    bint compete     # a column's result matters only if its loss is the lowest
    bint settling    # the winner's second search: for the first split with a loss below `enough`
    double enough

cdef void start_search(
    Search* search, Growth* growth, Worker* owner, OpenNode* open_node, ColumnSearch search_column
) noexcept nogil
cdef void list_columns(Search* search) noexcept nogil
cdef bint draw_columns(Search* search, Py_ssize_t n) noexcept nogil
cdef void return_drawn(Search* search) noexcept nogil
cdef void search_listed(Search* search, bint parallel) noexcept nogil
cdef Candidate* first_best(Search* search) noexcept nogil
cdef double midpoint(double low, double high) noexcept nogil
cdef double threshold_of(const Growth* growth, const Candidate* candidate) noexcept nogil
