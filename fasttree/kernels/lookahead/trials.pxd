from fasttree.kernels.grow.growth cimport Growth, OpenNode
from fasttree.kernels.split.search cimport Split

cdef enum:
    MOST_TRIALS = 128

cdef struct Trials:  # the splits that lookahead tries at one node
    Growth* growth
    OpenNode* open_node
    double* bins         # the node's histograms
    int n_ranked
    Split ranked[MOST_TRIALS]  # each column's best, best first
    int n
    Split splits[MOST_TRIALS]

cdef bint rank_columns(Trials* trials, int most) noexcept nogil
cdef void try_split(Trials* trials, Split split) noexcept nogil
cdef void try_quantile(Trials* trials, Split like, double share, bint from_like) noexcept nogil
