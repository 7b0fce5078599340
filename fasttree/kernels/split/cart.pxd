from libc.stdint cimport int32_t, uint32_t

from fasttree.kernels.base.types cimport MISSING_LEFT, is_listed
from fasttree.kernels.split.node cimport Scratch, Summary
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Candidate, Search, Split
from fasttree.kernels.table.table cimport Column

cdef struct Bounds:  # on a node's prediction, from monotonic constraints
    double lower
    double upper

cdef bint can_split_in_two(const Problem* problem, const Summary* summary, int depth) noexcept nogil
cdef void search_histogram(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil
cdef Candidate* best_candidate(Search* search) noexcept nogil
cdef void describe_split(const Search* search, const Candidate* winner, Split* split) noexcept nogil
cdef bint find_binary_split(Search* search, Split* split) noexcept nogil
cdef Bounds child_bounds(
    const Problem* problem, int32_t column, Bounds bounds, const Summary* left, const Summary* right, int side
) noexcept nogil
cdef void add_side(
    const Problem* problem, const double* bins, const Split* split, int side, Summary* child
) noexcept nogil
cdef void clip(const Problem* problem, Summary* summary, Bounds bounds) noexcept nogil


cdef inline bint sends_left(const Column* column, const Split* split, uint32_t code) noexcept nogil:
    cdef bint missing_left = (split.route & MISSING_LEFT) != 0
    if column.categorical:
        return is_listed(split.levels, code >> column.cross_fitted) != missing_left
    return missing_left if code == column.missing else code <= split.low_key
