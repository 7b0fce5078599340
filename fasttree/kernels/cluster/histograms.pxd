# What the partitions of a cluster report about the nodes of a pass.
#
# A *place* numbers a bin among those of all columns. Histograms travel as *entries*, a place and its
# bin, for the bins that hold rows: a small node costs no more than its cells.
# A node's *totals* are the figures below, then its sums, then any unweighted class counts. In regression
# they are taken about a centre agreed beforehand, so that those of partitions simply add up.

from fasttree.kernels.base.types cimport POISSON
from fasttree.kernels.split.criteria cimport Target, log2

cdef enum:  # totals
    ROWS = 0
    WEIGHT = 1
    LOSS = 2
    SUMS = 3

cdef enum:  # which of a node's histograms a pass is to find
    NO_COLUMNS = 0
    DRAWN_COLUMNS = 1
    ALL_COLUMNS = 2
    BY_SUBTRACTION = 3

cdef enum:  # what becomes of a node, as the number of nodes that it gives to the next round
    LEAF = 0
    AGAIN = 1
    SPLIT = 2


cdef inline double loss_off_centre(const Target* target, double weight, double total, double centre) noexcept nogil:
    """What predicting `centre`, and not their mean, adds to the loss of rows with this weight and sum."""
    if target.criterion != POISSON:
        return total * total / weight
    if total <= 0 or centre <= 0:
        return weight * centre
    return 0.6931471805599453 * total * log2(total / weight / centre) - (total - weight * centre)
