# The state of one growing tree.
#
# A *record* is a node of the tree. An *open* node is one that may still be split, with what is
# needed to do so. Open nodes share no state, so any thread may take any, in any order.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.memory cimport Arena, Buffer
from fasttree.kernels.base.team cimport Threads
from fasttree.kernels.histogram.count cimport Histograms
from fasttree.kernels.split.cart cimport Bounds
from fasttree.kernels.split.node cimport Scratch, Summary, statistics_size
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.split.search cimport Listing, Split

cdef enum:
    DRAWN_LANES = 8  # as FT_COLUMN_LANES in random_together.h

cdef struct Record:
    Record* children   # NULL in a leaf
    Split split
    Summary summary    # last, since its sums follow it

cdef struct SortedBlock:  # followed by `length` entries for each sortable column: see presort.pyx
    int64_t n_holders
    Py_ssize_t length

cdef struct OpenNode:  # followed by a bit for each column known to be constant here
    Record* record
    Py_ssize_t start   # CART: the node's range in `packed_rows`
    Py_ssize_t n
    int depth
    uint64_t seed
    Bounds bounds
    SortedBlock* block       # sorted columns, if the node has them,
    Py_ssize_t place   # and where its own entries start in each
    bint unbounded     # bounds saved little in its parent
    double* bins            # histograms, if the node has its own;
    double counted_loss     # the loss and weight of the ancestor that they were counted in
    double counted_weight
    void* division     # ID3 and C4.5: where the rows are,
    double share       # and this branch's share of those with a gap

cdef struct Worker:  # one thread's memory
    Scratch scratch     # first, so that a search can hand it back as the worker
    Listing listing
    int number
    Py_ssize_t work     # rows since the last look at the clock
    double settled      # rows in leaves, not yet reported
    Arena records       # with the levels of their subsets,
    int64_t n_records   # and how many of each
    int64_t n_levels
    Buffer stack        # open nodes
    Buffer bins
    int32_t* counted    # columns
    uint32_t* goes_left  # a bit for each row; two in `filter_block`
    uint32_t* members    # likewise; 0 between uses
    Buffer fine              # the values of live bins
    const OpenNode* drawn    # the node whose values random_together.pyx last left in `scratch.row_values`,
    int32_t drawn_columns[DRAWN_LANES]  # and the column in each lane of them
    uint8_t* sides           # ID3 and C4.5: a byte for each row,
    Buffer rows              # and the items and packed rows of
    const OpenNode* loaded   # this node

cdef struct Steps:  # what differs between CART (binary.pyx) and ID3 and C4.5 (multiway.pyx)
    bint (*can_split)(const Problem*, const Summary*, int) noexcept nogil
    bint (*find_split)(Growth*, Worker*, OpenNode*, bint) noexcept nogil
    void (*divide)(Growth*, Worker*, OpenNode*, bint) noexcept nogil  # pushes the open children
    void (*close)(Growth*, OpenNode*) noexcept nogil

cdef struct Growth:
    Problem problem
    Steps steps
    Threads* threads
    Worker* workers
    uint32_t* packed_rows
    const uint32_t* packed_by_row
    int storages  # of all columns, as bits
    Py_ssize_t floats_stride  # bytes between rows, if all RAW columns are float32 with the same; else 0
    Histograms histograms
    bint has_coarse
    int32_t* slots  # each column's place in a block, or -1
    Py_ssize_t n_sortable
    int64_t n_nodes
    int64_t refused_column

cdef bint equip_workers(Growth* growth) noexcept nogil
cdef void release_workers(Growth* growth) noexcept nogil
cdef Record* new_records(Growth* growth, Worker* worker, Py_ssize_t n) noexcept nogil
cdef void refuse(Growth* growth, int32_t column) noexcept nogil
cdef bint keep_levels(Growth* growth, Worker* worker, Split* split) noexcept nogil
cdef bint add_children(Growth* growth, Worker* worker, Record* parent) noexcept nogil
cdef OpenNode* push_open(Growth* growth, Worker* worker, const OpenNode* parent, Record* record) noexcept nogil


cdef inline size_t record_size(const Growth* growth) noexcept nogil:
    return sizeof(Record) + statistics_size(&growth.problem.target)


cdef inline Record* nth_record(const Growth* growth, const Record* first, Py_ssize_t n) noexcept nogil:
    return <Record*>(<char*>first + n * record_size(growth))


cdef inline uint32_t* constant_bits(const OpenNode* open_node) noexcept nogil:
    return <uint32_t*>(open_node + 1)
