from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t

from fasttree.kernels.base.types cimport Entry
from fasttree.kernels.boost.binned cimport BinnedColumn
from fasttree.kernels.boost.cuts cimport Cut, Limits, Rules, Running

cdef struct LevelScratch:  # each array has room for as many levels as a column has bins, and one more
    double* worths
    int64_t* running   # for each output, two sums for each level
    Entry* entries     # two for each level
    uint32_t* present
    uint32_t* spare
    uint8_t* sides

cdef Cut best_subset(
    const Rules* rules, const Limits* limits, const BinnedColumn* column, Running running, double to_beat,
    LevelScratch* scratch,
) noexcept nogil
cdef bint list_subset(
    const Rules* rules, const Limits* limits, const BinnedColumn* column, Running running, LevelScratch* scratch,
    int32_t* subset,
) noexcept nogil
