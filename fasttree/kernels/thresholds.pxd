from fasttree.kernels.common cimport Entry
from fasttree.kernels.growth cimport Candidate, Worker
from fasttree.kernels.search cimport Search


cdef void search_thresholds(Search* search, Worker* worker, Candidate* candidate) noexcept nogil
cdef void draw_threshold(Search* search, Worker* worker, Candidate* candidate) noexcept nogil


cdef inline void note_neighbours(Candidate* candidate, const Entry* entries, Py_ssize_t position) noexcept nogil:
    candidate.position = position
    candidate.low_key = entries[position - 1] >> 32
    candidate.high_key = entries[position] >> 32
    candidate.low_tag = entries[position - 1] & 0xFFFFFFFFU
    candidate.high_tag = entries[position] & 0xFFFFFFFFU
