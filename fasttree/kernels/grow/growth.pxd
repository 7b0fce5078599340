# The state of one growing tree.
#
# A *record* is a node of the tree. An *open* node is one that may still be split, with what is
# needed to do so. Open nodes share no state, so any thread may take any, in any order.

from libc.stdint cimport int32_t, int64_t, int8_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.memory cimport Arena, Buffer
from fasttree.kernels.base.team cimport Threads
from fasttree.kernels.split.criteria cimport Node, Summary, Target
from fasttree.kernels.table.source cimport Cells
from fasttree.kernels.table.table cimport Column

cdef struct Split:
    int32_t column
    int32_t n_branches
    int32_t route
    int32_t n_levels   # SUBSET: the sorted levels that go the other way than missing values
    int32_t* levels
    double threshold
    double gain        # the fall in loss on which columns competed

cdef struct Record:  # followed by the node's sums, then its centre or unweighted class counts
    Record* children   # NULL in a leaf
    Summary summary
    Split split

cdef struct OpenNode:    # followed by a bit for each column known to be constant here
    Record* record
    Py_ssize_t start   # CART: the node's range in `tags` and in every SORTED column
    Py_ssize_t n
    int depth
    uint64_t seed
    double lower
    double upper
    uint32_t low_key      # the split: the highest key that goes left,
    Py_ssize_t position   # and in a SORTED column the known entries that do
    double* bins            # histograms, if the node has its own;
    double counted_loss     # the loss and weight of the ancestor that they were counted in
    double counted_weight
    void* division     # ID3 and C4.5: where the rows are,
    double share       # and this branch's share of those with a gap

cdef struct Candidate:  # the best split of one column
    int32_t column
    bint constant
    bint recheck       # an earlier threshold may be tied with this one
    bint has_missing
    bint missing_left
    double loss        # infinite if the column offers no split
    double left_rows
    uint32_t low_key
    uint32_t high_key
    uint32_t low_tag
    uint32_t high_tag
    Py_ssize_t position
    double threshold   # NaN until it is known
    double split_information  # ID3 and C4.5, in bits

cdef struct Worker:
    int number
    Py_ssize_t work     # rows since the last look at the clock
    double settled      # rows in leaves, not yet reported
    double best_loss    # over the columns that this worker has searched in the node
    int64_t n_records
    int64_t n_levels
    Arena arena         # records
    Buffer stack        # open nodes
    Buffer entries
    Buffer bins
    Buffer groups
    Buffer group_codes
    Buffer levels
    Buffer ordering
    Buffer rows
    Buffer medians
    Buffer prefixes
    Buffer row_values   # ID3 and C4.5: weights and fractions; absolute error: ranks; random splits: amounts
    const OpenNode* loaded  # ID3 and C4.5: the node that `rows` and `row_values` describe
    double* scratch
    Node spaces[2]      # only their derived arrays: for the node, and for part of its rows
    Candidate* candidates
    int32_t* shuffled   # a permutation of the columns, and the swaps that undo a draw
    int32_t* swaps
    int32_t* counted
    int32_t* slot_of_code  # -1 between uses
    uint8_t* side_of_code  # 0 between uses
    uint32_t* goes_left    # a bit for each row
    uint32_t* members      # likewise; 0 between uses

cdef struct Limits:
    int max_depth
    double min_rows_split
    double min_rows_leaf
    double min_weight_leaf
    double min_gain
    int64_t max_leaves  # 0: no limit
    int64_t max_nodes   # likewise; passing it is an error
    int64_t max_copies  # of rows with a gap, at one split
    int max_features
    bint random_splits
    bint shuffle_columns  # even if all are searched, so that ties fall at random

cdef struct Growth:
    Threads* threads
    const Cells* cells
    const Column* columns
    Py_ssize_t n_columns
    int learner
    Limits limits
    Target target
    const int8_t* directions  # monotonic constraints, or NULL
    uint32_t* tags
    const uint32_t* tag_of_row
    const double* weights     # NULL if unweighted
    uint32_t weight_mask
    int weight_shift
    bint whole
    bint has_extra            # records have a second vector
    bint has_sorted
    bint has_sparse
    bint has_flags
    bint has_raw
    int64_t* bin_start        # each column's place in a node's histograms, or -1
    Py_ssize_t bins_size
    Py_ssize_t n_binned
    Py_ssize_t record_size
    Worker* workers
    int64_t n_nodes
    int64_t refused_column
    bint (*can_split)(const Growth*, const Record*, int) noexcept nogil
    bint (*find_split)(Growth*, Worker*, OpenNode*, bint) noexcept nogil
    void (*divide)(Growth*, Worker*, OpenNode*, bint) noexcept nogil  # pushes the open children
    void (*close)(Growth*, OpenNode*) noexcept nogil

cdef bint equip_workers(Growth* growth) noexcept nogil
cdef void release_workers(Growth* growth) noexcept nogil
cdef void* room(const Growth* growth, Buffer* buffer, size_t size) noexcept nogil
cdef Record* new_records(Growth* growth, Worker* worker, Py_ssize_t n) noexcept nogil
cdef void refuse(Growth* growth, int32_t column) noexcept nogil
cdef bint add_children(Growth* growth, Worker* worker, Record* parent) noexcept nogil
cdef OpenNode* push_open(Growth* growth, Worker* worker, const OpenNode* parent, Record* record) noexcept nogil
cdef void view_rows(
    const Growth* growth, const Worker* worker, const uint32_t* tags, Py_ssize_t n, Node* node
) noexcept nogil
cdef void view_record(const Growth* growth, const OpenNode* open_node, Node* node) noexcept nogil


cdef inline double* sums_of(const Record* record) noexcept nogil:
    return <double*>(record + 1)


cdef inline double* extra_of(const Growth* growth, const Record* record) noexcept nogil:
    return sums_of(record) + growth.target.n_values if growth.has_extra else NULL


cdef inline Record* nth_record(const Growth* growth, const Record* first, Py_ssize_t n) noexcept nogil:
    return <Record*>(<char*>first + n * growth.record_size)


cdef inline uint32_t* constant_bits(const OpenNode* open_node) noexcept nogil:
    return <uint32_t*>(open_node + 1)


cdef inline bint bit_at(const uint32_t* bits, uint32_t i) noexcept nogil:
    return (bits[i >> 5] >> (i & 31)) & 1


cdef inline void put_bit(uint32_t* bits, uint32_t i, uint32_t value) noexcept nogil:
    bits[i >> 5] = (bits[i >> 5] & ~(1U << (i & 31))) | (value << (i & 31))
