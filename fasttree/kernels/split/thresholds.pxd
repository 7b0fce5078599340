from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.grow.growth cimport Candidate, Worker
from fasttree.kernels.grow.search cimport Search
from fasttree.kernels.split.criteria cimport Node
from fasttree.kernels.split.scan cimport Cut, start_cut


cdef void search_thresholds(Search* search, Worker* worker, Candidate* candidate) noexcept nogil
cdef void add_zeros(const Node* node, const double* bins, Py_ssize_t n_bins, double* zeros) noexcept nogil


cdef inline void aim(const Search* search, const Worker* worker, Py_ssize_t column, Cut* cut) noexcept nogil:
    start_cut(cut, search.enough if search.settling else worker.best_loss)
    cut.first_only = search.settling
    if search.growth.directions != NULL:
        cut.direction = search.growth.directions[column]


cdef inline void note_neighbours(Candidate* candidate, const Entry* entries, Py_ssize_t position) noexcept nogil:
    candidate.position = position
    candidate.low_key = entries[position - 1] >> 32
    candidate.high_key = entries[position] >> 32
    candidate.low_tag = entries[position - 1] & 0xFFFFFFFFU
    candidate.high_tag = entries[position] & 0xFFFFFFFFU
