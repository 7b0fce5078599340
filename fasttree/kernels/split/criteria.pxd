# What a node's rows add up to, and the loss of dividing them.
#
# The *sums* of some rows are `n_values` doubles: the weight of each class of each output, or the
# weighted sum of each output less the node's centre.
# A *bin* is such sums, then for regression the weight, then if rows are weighted their count.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef struct Target:
    int criterion
    int n_outputs
    int n_classes  # of each output, padded to the largest; 0 for regression
    int n_values
    int bin_width
    bint weighted
    uint32_t row_mask
    int label_shift
    const int32_t* label_table  # one output: a row's class is label_table[tag >> label_shift]
    const int32_t* labels
    const double* y
    const uint32_t* y_ranks     # absolute error only
    double negligible           # entropy takes w log w as 0 below this weight

cdef struct Summary:
    double rows
    double weight
    double loss
    bint pure

cdef struct Node:
    const Target* target
    const uint32_t* tags
    Py_ssize_t n
    const double* weights    # by row, or by a tag's count; unweighted, the mask is 0 and weights[0] is 1
    uint32_t weight_mask
    int weight_shift
    const double* fractions  # by row, or like no weights: the part of each row that is in this node
    uint32_t fraction_mask
    bint whole               # every weight is a whole number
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
    # Derived by `prepare`:
    int32_t* present  # the values that can be other than 0,
    int32_t* ends     # and where each output's end in that list
    int n_present
    double* means     # sums / weight
    double* scales    # gain <= sum(scale * (left sum - left weight * mean)^2) * W / (W_left W_right)
    const void* medians  # absolute error only

cdef void summarise(const Node* node, Summary* summary, double* sums, double* extra) noexcept nogil
cdef void weigh_classes(const Node* node, Summary* summary, const double* sums) noexcept nogil
cdef void prepare(Node* node) noexcept nogil
cdef double class_loss(const Node* node, const double* sums) noexcept nogil
cdef double split_loss(const Node* node, const double* left, double left_weight) noexcept nogil
cdef const double* entropy_terms() noexcept nogil

cdef enum:
    N_ENTROPY_TERMS = 1 << 14


cdef inline double log2(double x) noexcept nogil:
    # Our own, since the C library's last bit varies with the CPU. x must be positive.
    cdef uint64_t bits = 0
    cdef double m = 0, shift = 0
    if x < 1e-300:
        x *= 18446744073709551616.0
        shift = 64
    memcpy(&bits, &x, 8)
    cdef int64_t exponent = <int64_t>(bits - 0x3FE6A09E667F3BCDULL) >> 52
    bits -= <uint64_t>exponent << 52
    memcpy(&m, &bits, 8)  # between sqrt(1/2) and sqrt(2), where the series of artanh is short
    cdef double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2
    cdef double tail = (
        (1.0 / 3 + z * (1.0 / 5)) + z2 * (1.0 / 7 + z * (1.0 / 9))
        + z4 * ((1.0 / 11 + z * (1.0 / 13)) + z2 * (1.0 / 15 + z * (1.0 / 17)) + z4 * (1.0 / 19))
    )
    return (exponent - shift) + 2.8853900817779268 * (s + s * z * tail)


cdef inline int label_of(const Target* target, uint32_t tag) noexcept nogil:
    return target.label_table[tag >> target.label_shift]


cdef inline double weight_of(const Node* node, uint32_t tag) noexcept nogil:
    return node.weights[(tag & node.weight_mask) >> node.weight_shift]


cdef inline double add_row(const Node* node, uint32_t tag, double* sums) noexcept nogil:
    """Add a row to some sums, and return its weight."""
    cdef const Target* target = node.target
    cdef Py_ssize_t output, first = <Py_ssize_t>(tag & target.row_mask) * target.n_outputs
    cdef double weight = weight_of(node, tag)
    if target.n_classes == 0:
        for output in range(target.n_outputs):
            sums[output] += weight * (target.y[first + output] - node.centre[output])
    elif target.n_outputs == 1:
        sums[label_of(target, tag)] += weight
    else:
        for output in range(target.n_outputs):
            sums[output * target.n_classes + target.labels[first + output]] += weight
    return weight


cdef inline void add_to_bin(const Node* node, uint32_t tag, double* cell) noexcept nogil:
    cdef double weight = add_row(node, tag, cell)
    if node.target.n_classes == 0:
        cell[node.target.n_values] += weight
    if node.target.weighted:
        cell[node.target.bin_width - 1] += node.fractions[tag & node.fraction_mask]


cdef inline double bin_weight(const Node* node, const double* cell) noexcept nogil:
    cdef double weight = 0
    cdef int j
    if node.target.n_classes == 0:
        return cell[node.target.n_values]
    for j in range(node.ends[0]):
        weight += cell[node.present[j]]
    return weight


cdef inline double bin_rows(const Node* node, const double* cell) noexcept nogil:
    return cell[node.target.bin_width - 1] if node.target.weighted else bin_weight(node, cell)
