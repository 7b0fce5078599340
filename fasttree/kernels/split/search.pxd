from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.node cimport Cut, Node, Scratch
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.scan cimport start_cut

cdef struct Split:
    int32_t column
    int32_t n_branches
    int32_t route
    uint32_t low_key       # at a threshold: the highest key that goes left, or `missing_key()` to go by value
    const int32_t* levels  # SUBSET: a count, then the sorted levels that go the other way than missing values
    double threshold
    double gain            # the fall in loss on which columns competed

cdef struct Candidate:  # the best split of one column
    int32_t column
    bint constant
    bint recheck       # an earlier threshold may be tied with this one
    bint has_missing
    bint missing_left
    double loss        # infinite if the column offers no split
    double left_rows
    uint32_t low_key
    uint32_t high_key
    uint32_t low_row
    uint32_t high_row
    double threshold   # NaN until it is known
    double split_information  # ID3 and C4.5, in bits

cdef struct Groups:  # a bin for each code of a column that occurs in a node, in order
    Py_ssize_t n
    const uint32_t* codes
    const double* bins

cdef struct Listing:  # one thread's memory for the columns of a node
    Candidate* candidates
    int32_t* shuffled  # a permutation of the columns, and the swaps that undo a draw
    int32_t* swaps

cdef struct Search:  # for the split of one node
    const Problem* problem
    Scratch* scratch    # of the thread that decides; it holds what the node's columns share
    Listing listing
    Node node
    uint64_t seed
    uint32_t* constant  # a bit for each column known to be constant here; the search sets more
    const double* bins
    # How the caller supplies statistics: for one column, and for `candidates[n_searched:n_candidates]`.
    void (*search_column)(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil
    void (*search_listed)(Search* search) noexcept nogil
    Candidate* candidates
    Py_ssize_t n_candidates
    Py_ssize_t n_searched
    Py_ssize_t n_drawn
    bint compete        # a column's result matters only if its loss is the lowest
    double ceiling      # on the loss, once coarse histograms have been searched and bounds can be; else NaN
    bint settling       # the winner's second search: for the first split with a loss below `enough`
    double enough

cdef bint equip(const Problem* problem, Scratch* scratch, Listing* listing, int64_t* status) noexcept nogil
cdef void start_search(
    Search* search, const Problem* problem, Scratch* scratch, Listing listing, uint64_t seed, uint32_t* constant
) noexcept nogil
cdef void list_columns(Search* search) noexcept nogil
cdef bint draw_columns(Search* search, Py_ssize_t n) noexcept nogil
cdef void return_drawn(Search* search) noexcept nogil
cdef void search_candidates(Search* search) noexcept nogil
cdef Candidate* first_best(Search* search) noexcept nogil
cdef double midpoint(double low, double high) noexcept nogil
cdef double threshold_of(const Problem* problem, const Candidate* candidate) noexcept nogil
cdef Groups groups_of_histogram(
    const Node* node, const double* bins, Py_ssize_t size, Scratch* scratch
) noexcept nogil


cdef inline void search_one(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    """Reset a candidate, and search its column."""
    candidate.loss = INFINITY
    candidate.threshold = NAN
    candidate.constant = candidate.recheck = candidate.has_missing = candidate.missing_left = False
    # Only an earlier column's loss is a ceiling: a tie goes to it, and nothing is below 0.
    if scratch.best_loss > 0:
        search.search_column(search, scratch, candidate)
        if search.compete:
            scratch.best_loss = min(scratch.best_loss, candidate.loss)


cdef inline void aim(const Search* search, const Scratch* scratch, Py_ssize_t column, Cut* cut) noexcept nogil:
    """Start a cut with the ceiling and the constraint that apply to this column."""
    start_cut(cut, search.enough if search.settling else scratch.best_loss)
    cut.first_only = search.settling
    if search.problem.directions != NULL:
        cut.direction = search.problem.directions[column]


cdef inline void note_neighbours(Candidate* candidate, const Entry* entries, Py_ssize_t position) noexcept nogil:
    """Note the entries on both sides of a cut, from which its threshold is found later."""
    candidate.low_key = entries[position - 1] >> 32
    candidate.high_key = entries[position] >> 32
    candidate.low_row = entries[position - 1] & 0xFFFFFFFFU
    candidate.high_row = entries[position] & 0xFFFFFFFFU
