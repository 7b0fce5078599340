from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.split.node cimport Scratch, Summary
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Candidate, Groups, Search, Split


cdef bint can_branch(const Problem* problem, const Summary* summary, int depth) noexcept nogil
cdef void score_levels(Search* search, Scratch* scratch, Groups groups, Candidate* candidate) noexcept nogil
cdef void score_threshold(Search* search, Scratch* scratch, const Entry* entries, Candidate* candidate) noexcept nogil
cdef bint find_multiway_split(Search* search, Split* split) noexcept nogil
