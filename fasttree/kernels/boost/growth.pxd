# The state of one growing tree, and the memory that the next tree takes over.

from libc.stdint cimport int32_t, int64_t, int8_t, uint32_t, uint8_t

from fasttree.kernels.base.memory cimport Buffer
from fasttree.kernels.base.team cimport Threads
from fasttree.kernels.boost.binned cimport Layout
from fasttree.kernels.boost.pool cimport Choice
from fasttree.kernels.boost.count cimport Counter, Counting
from fasttree.kernels.boost.cuts cimport Cut, Rules
from fasttree.kernels.boost.level_cuts cimport LevelScratch
from fasttree.kernels.boost.segments cimport Segments
from fasttree.kernels.boost.tree cimport Node

cdef enum:
    MOST_HISTOGRAMS = 64
    MOST_SHARED_LANES = 64  # with no more, each thread has cells for all lanes, so threads can share a node's rows
    NO_COLUMN = 0x7FFFFFFF

cdef struct Candidate:  # the best split of a node among some columns
    Cut cut
    int32_t column
    bint begun         # whether these are set:
    double node_worth

cdef struct Worker:  # one thread's memory
    Counter counter
    bint has_cells     # it has counted some of a node's rows for all lanes
    LevelScratch scratch
    uint32_t* spare    # room for the rows of a segment
    Buffer leaf_sums
    Candidate best[2]
    char padding[64]   # keeps the next worker off these cache lines

cdef struct Store:  # of histograms. A leaf keeps its own, so that its larger child's comes by subtraction.
    Py_ssize_t n_slots
    size_t size
    int64_t* histograms[MOST_HISTOGRAMS]  # NULL until first used
    int32_t owners[MOST_HISTOGRAMS]       # nodes, or -1

cdef struct Growth:
    const Layout* layout
    int64_t max_leaves
    int32_t max_depth
    int64_t min_rows
    const int8_t* directions  # monotonic constraints, or NULL
    Threads* threads
    void* add_up              # NULL, or where other processes have more rows the function that `add_across` calls
    Worker* workers
    Segments segments
    Choice choice
    Counting counting
    Rules rules
    Store store
    Buffer* nodes
    Buffer* subsets
    uint8_t* goes_left      # by code
    # The lanes that are counted, where the cells of each start among those of all, and the first lane of each item.
    int32_t* lanes
    Py_ssize_t n_lanes
    Py_ssize_t n_sums       # their codes, times the outputs
    int64_t* cell_starts
    int32_t* item_starts
    Py_ssize_t n_items


cdef inline Node* node_at(const Growth* growth, Py_ssize_t number) noexcept nogil:
    return <Node*>growth.nodes.data + number
