# What a node's rows add up to, and what a criterion must say about that.
#
# The *sums* of some rows are `n_values` doubles: the weight of each class of each output, or the
# weighted sum of each output less the node's centre.
# A *bin* is such sums, then for regression the weight, then the sum of squares if the target keeps that,
# then the count of rows if the weight is not that.
# The *deviation* of a cut is its left sum less what the left weight would have at the node's mean.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t

from fasttree.kernels.base.logarithm cimport N_ENTROPY_TERMS, log2
from fasttree.kernels.base.memory cimport Arena, Buffer, reserve
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, Entry, fetch_or
from fasttree.kernels.table.table cimport Column

cdef struct Criterion:  # criteria.pyx has the table of them. What a criterion has no use for is NULL.
    # What it sums
    bint (*summarise)(Node* node, Scratch* scratch, Summary* summary) noexcept nogil
    bint centred    # sums are taken about the node's centre
    int degree      # scaling y by c scales the loss by c ** degree
    bint needs_sum  # of y, above 0 in each child. Such a sum is never found by subtraction, which blurs a 0
    # The loss of those sums
    double (*class_loss)(const Node* node, const double* sums) noexcept nogil
    double (*split_loss)(const Node* node, const double* left, double left_weight) noexcept nogil
    double (*row_loss)(double y, double prediction) noexcept nogil
    double (*loss_off_centre)(double weight, double total, double centre) noexcept nogil  # over that of the mean
    # The value of a leaf
    double (*value)(double total, double weight, double centre) noexcept nogil
    # Bounds on the gain
    double (*scale)(double mean) noexcept nogil  # see `Node.scales`; NULL if it is 1, and the bound is the gain itself
    bint (*rules_out)(const Node* node, const double* left, double ceiling) noexcept nogil  # a second, closer one
    double (*least_loss)(const Node* node, const double* left, const double* cell) noexcept nogil  # see bounds.pyx
    bint bounds_by_squares
    # Only where the loss does not follow from sums, so that no histogram serves
    bint (*order_targets)(Node* node, Scratch* scratch) noexcept nogil
    void (*sweep)(const Node*, const Entry*, Py_ssize_t, const Entry*, Py_ssize_t, Cut*, Scratch*) noexcept nogil
    double (*loss_of_parts)(const Node* node, const Column* column, const uint8_t* part_of_code) noexcept nogil

cdef struct Target:
    const Criterion* criterion
    Py_ssize_t n_rows  # of the table
    int n_outputs
    int n_classes  # of each output, padded to the largest; 0 for regression
    int n_values
    int bin_width
    bint weighted
    bint has_squares
    bint counts_rows
    bint has_extra  # summaries have a second vector
    uint32_t row_mask
    int label_shift
    const int32_t* label_table  # one output: a row's class is label_table[packed row >> label_shift]
    const int32_t* labels
    const double* y
    const uint32_t* y_ranks     # for `order_targets`
    double negligible           # entropy takes w log w as 0 below this weight

cdef struct Summary:  # followed by the node's sums, then its centre or unweighted class counts
    double rows
    double weight
    double loss
    bint pure

cdef struct Weights:
    const double* values  # by row, or by a packed row's count; without weights the mask is 0 and values[0] is 1
    uint32_t mask
    int shift
    bint whole            # every one is a whole number

cdef struct Derived:  # from a node's sums, by `prepare`
    int32_t* present  # the values that can be other than 0,
    int32_t* ends     # and where each output's end in that list
    double* means     # sums / weight
    double* scales    # gain <= sum(scale * (left sum - left weight * mean)^2) * W / (W_left W_right)

cdef struct Node:
    const Target* target
    const uint32_t* packed_rows     # NULL where only histograms are at hand
    Py_ssize_t n
    Weights weights
    Weights fractions        # the part of each row that is in this node
    double rows
    double weight
    double loss
    double tolerance         # losses this close are tied
    double min_rows          # in each child
    double min_weight
    double lower             # monotonic constraints: the bounds on a child's prediction
    double upper
    const double* sums
    const double* centre
    Derived derived
    int n_present
    const void* medians      # from `order_targets`

cdef struct Cut:
    # What to look for:
    double ceiling    # a loss below this,
    double step       # and below an earlier find by more than this;
    bint first_only   # the first such cut rather than the best;
    int direction     # with predictions that rise (1) or fall (-1) to the right, or either (0);
    Py_ssize_t first  # with at least `first` and at most `last` known entries on the left
    Py_ssize_t last
    const Column* apart  # and, unless NULL, not between codes of this column that are too close for C4.5
    # What was found:
    double loss       # infinite if nothing was
    bint close        # an earlier cut is within the tolerance
    bint missing_left
    Py_ssize_t position  # known entries or bins on the left
    double left_rows
    double left_weight

cdef struct Scratch:  # one thread's memory for a search
    int64_t* status        # where running out of memory is noted
    double best_loss       # over the columns that this thread has searched in the node
    Arena arena            # holds the arrays of fixed size:
    double* sums           # SCRATCH_BINS bins
    Derived derived[2]     # for the node, and for part of its rows
    int32_t* slot_of_code  # -1 between uses
    uint8_t* side_of_code  # 0 between uses
    Buffer entries         # the first of the buffers
    Buffer groups
    Buffer group_codes
    Buffer levels
    Buffer ordering
    Buffer medians
    Buffer prefixes
    Buffer row_values      # absolute error: ranks; ID3 and C4.5: weights and fractions; random splits: amounts
    Buffer subset          # the last: the levels of the split found

cdef enum:
    FEW_LEVELS = 10  # up to this many, every subset is tried
    SCRATCH_BINS = FEW_LEVELS + 2  # the most in use at once: one for each level and the gaps, and an empty one

cdef void* zeroed(Scratch* scratch, size_t size) noexcept nogil
cdef bint start_scratch(Scratch* scratch, const Target* target, Py_ssize_t n_codes, int64_t* status) noexcept nogil
cdef void release_scratch(Scratch* scratch) noexcept nogil
cdef Weights no_weights() noexcept nogil
cdef void prepare(Node* node) noexcept nogil
cdef void weigh_classes(const Node* node, Summary* summary) noexcept nogil
cdef void add_zeros(const Node* node, const double* bins, Py_ssize_t n_bins, double* zeros) noexcept nogil


cdef inline void* room(Scratch* scratch, Buffer* buffer, size_t size) noexcept nogil:
    """Return room for `size` bytes in a buffer. When memory runs out, note that and return NULL."""
    cdef void* data = reserve(buffer, size)
    if data == NULL:
        fetch_or(scratch.status, OUT_OF_MEMORY)
    return data


cdef inline bint adds_up(const Target* target) noexcept nogil:
    """Whether the loss follows from sums, so that histograms serve."""
    return target.criterion.sweep == NULL


cdef inline bint adds_exactly(const Node* node) noexcept nogil:
    """Whether all sums are of whole numbers, so that neither their order nor subtraction changes them."""
    return node.weights.whole and node.target.n_classes > 0


cdef inline size_t statistics_size(const Target* target) noexcept nogil:
    """The bytes that follow a summary."""
    return (16 if target.has_extra else 8) * target.n_values


cdef inline double* sums_of(const Summary* summary) noexcept nogil:
    return <double*>(summary + 1)


cdef inline double* extra_of(const Target* target, const Summary* summary) noexcept nogil:
    return sums_of(summary) + target.n_values if target.has_extra else NULL


cdef inline double value_of(const Target* target, const Summary* summary, Py_ssize_t k) noexcept nogil:
    """What a leaf predicts: the share of a class, or an output."""
    cdef double centre = 0 if target.n_classes else extra_of(target, summary)[k]
    return target.criterion.value(sums_of(summary)[k], summary.weight, centre)


cdef inline double class_loss(const Node* node, const double* sums) noexcept nogil:
    """The loss of some of a prepared node's rows, given their class weights."""
    return node.target.criterion.class_loss(node, sums)


cdef inline double split_loss(const Node* node, const double* left, double left_weight) noexcept nogil:
    """The loss of both children; infinite for a split that the criterion forbids."""
    cdef double loss = node.target.criterion.split_loss(node, left, left_weight)
    return loss if loss > node.tolerance else 0


cdef inline double mean_value(double total, double weight, double centre) noexcept nogil:
    return centre + total / weight


cdef inline double fraction_of(const Node* node, uint32_t packed_row) noexcept nogil:
    return node.fractions.values[packed_row & node.fractions.mask]


cdef inline int label_of(const Target* target, uint32_t packed_row) noexcept nogil:
    return target.label_table[packed_row >> target.label_shift]


cdef inline double weight_of(const Node* node, uint32_t packed_row) noexcept nogil:
    return node.weights.values[(packed_row & node.weights.mask) >> node.weights.shift]


cdef inline double add_row(const Node* node, uint32_t packed_row, double* sums) noexcept nogil:
    """Add a row to some sums, and return its weight."""
    cdef const Target* target = node.target
    cdef Py_ssize_t output, first = <Py_ssize_t>(packed_row & target.row_mask) * target.n_outputs
    cdef double weight = weight_of(node, packed_row)
    if target.n_classes == 0:
        for output in range(target.n_outputs):
            sums[output] += weight * (target.y[first + output] - node.centre[output])
    elif target.n_outputs == 1:
        sums[label_of(target, packed_row)] += weight
    else:
        for output in range(target.n_outputs):
            sums[output * target.n_classes + target.labels[first + output]] += weight
    return weight


cdef inline double square_of(const Node* node, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t output
    cdef double deviation, square = 0
    for output in range(node.target.n_outputs):
        deviation = node.target.y[row * node.target.n_outputs + output] - node.centre[output]
        square += deviation * deviation
    return square


cdef inline void add_to_bin(const Node* node, uint32_t packed_row, double* cell) noexcept nogil:
    cdef double weight = add_row(node, packed_row, cell)
    if node.target.n_classes == 0:
        cell[node.target.n_values] += weight
    if node.target.has_squares:
        cell[node.target.n_values + 1] += weight * square_of(node, packed_row & node.target.row_mask)
    if node.target.counts_rows:
        cell[node.target.bin_width - 1] += fraction_of(node, packed_row)


cdef inline double bin_weight(const Node* node, const double* cell) noexcept nogil:
    cdef double weight = 0
    cdef int j
    if node.target.n_classes == 0:
        return cell[node.target.n_values]
    for j in range(node.derived.ends[0]):
        weight += cell[node.derived.present[j]]
    return weight


cdef inline double bin_rows(const Node* node, const double* cell) noexcept nogil:
    return cell[node.target.bin_width - 1] if node.target.counts_rows else bin_weight(node, cell)


cdef inline double entropy_term(const Node* node, const double* table, double weight) noexcept nogil:
    if node.weights.whole and weight < N_ENTROPY_TERMS:
        return table[<int>weight]
    return weight * log2(weight) if weight > 0 else 0


cdef inline double gain_of_deviations(const Node* node, double squares, double before, double weight) noexcept nogil:
    """The most that squared deviations can gain, where the left side weighs from `before` to `weight` more."""
    cdef double span = node.weight * (1 - 1e-12)
    cdef double least = min(before * (span - before), (before + weight) * (span - before - weight))
    return squares * node.weight / least if least > 0 else INFINITY


cdef inline double bin_squares(const Node* node, const double* cell) noexcept nogil:
    """Return a bin's sum of squares, raised by more than subtracting histograms can have lost."""
    return max(cell[node.target.n_values + 1], 0.0) + 1e-9 * node.loss
