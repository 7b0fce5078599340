# What the partitions of a cluster report about the nodes of a pass.
#
# A *place* numbers a bin among those of all columns. Histograms travel as *entries*, a place and its
# bin, for the bins that hold rows: a small node costs no more than its cells.
# A node's *totals* are the figures below, then its sums, then any unweighted class counts. In regression
# they are taken about a centre agreed beforehand, so that those of partitions simply add up.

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
