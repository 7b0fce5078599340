"""Random splits of up to eight float32 columns at once, for classes with whole weights.

One pass over the node's rows finds the extremes of all the columns, and a second counts the classes on the left of all
their thresholds. Each row is so fetched once, and not once for each column. The sums are exact, so the splits are those
of random_split.pyx, which serves every other case.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from fasttree.kernels.base.team cimport stopped
from fasttree.kernels.grow.growth cimport Worker
from fasttree.kernels.grow.node_search cimport NodeSearch, growth_of, owner_of
from fasttree.kernels.grow.random_split cimport draw_between
from fasttree.kernels.split.node cimport Cut, Scratch, room
from fasttree.kernels.split.scan cimport consider
from fasttree.kernels.split.search cimport Candidate, aim
from fasttree.kernels.table.source cimport floats_in_place
from fasttree.kernels.table.table cimport RAW

cdef enum:
    ROWS_BETWEEN_POLLS = 1 << 16

cdef extern from "random_together.h" nogil:
    enum: LANES "FT_COLUMN_LANES"
    enum: MOST_CLASSES "FT_MOST_LANE_CLASSES"

    ctypedef struct Lanes "ft_lanes":
        const char* columns[8]
        float low[8]
        float high[8]
        int32_t has_missing[8]
        double threshold[8]
        int32_t missing_left[8]
        int32_t left_rows[8]
        int32_t left_weights[64][8]

    ctypedef struct RowFields "ft_row_fields":
        int n_classes
        int label_shift
        int weight_shift
        uint32_t weight_mask

    bint has_lanes "ft_has_lanes"()
    void read_lanes "ft_read_lanes"(
        Lanes* lanes, Py_ssize_t stride, const uint32_t* packed_rows, uint32_t row_mask, Py_ssize_t n, float* values
    )
    void count_lanes "ft_count_lanes"(
        Lanes* lanes, const float* values, const uint32_t* packed_rows, Py_ssize_t n, RowFields fields
    )


cdef Py_ssize_t stride_of_floats(const Problem* problem) noexcept nogil:
    """Return the bytes between rows if all RAW columns are float32 with the same, and the CPU suits; or else 0."""
    cdef Py_ssize_t c, stride = 0, shared = 0
    if not has_lanes():
        return 0
    for c in range(problem.n_columns):
        if problem.columns[c].storage == RAW:
            if floats_in_place(problem.cells, c, &stride) == NULL or stride == 0 or (shared != 0 and stride != shared):
                return 0
            shared = stride
    return shared


cdef bint can_draw_together(const Node* node) noexcept nogil:
    """Whether the packed rows hold each row's class and any weight, and 31 bits hold the sums."""
    cdef bint holds_classes = node.target.label_shift > 0 and node.target.n_classes <= MOST_CLASSES
    cdef bint holds_weights = node.weights.mask == 0 or node.weights.shift > 0
    return holds_classes and holds_weights and node.weight < 0x7FFFFFFF


cdef void score_lane(Search* search, const Lanes* lanes, int lane, Candidate* candidate) noexcept nogil:
    cdef Scratch* scratch = search.scratch
    cdef double* left = scratch.sums
    cdef double weight = 0
    cdef Cut cut
    cdef int k
    for k in range(search.node.target.n_classes):
        left[k] = lanes.left_weights[k][lane]
        weight += left[k]
    aim(search, scratch, candidate.column, &cut)
    if consider(&search.node, &cut, left, weight, lanes.left_rows[lane]):
        candidate.loss = cut.loss
        candidate.left_rows = cut.left_rows


cdef void draw_lanes(Search* search, Candidate** candidates, int n, float* values) noexcept nogil:
    """Draw and score a split for each of `n` candidates. Spare lanes repeat the first."""
    cdef const Node* node = &search.node
    cdef RowFields fields = RowFields(
        node.target.n_classes, node.target.label_shift, node.weights.shift, node.weights.mask
    )
    cdef Py_ssize_t stride = growth_of(search).floats_stride
    cdef Worker* worker = owner_of(search)
    cdef Candidate* candidate
    cdef Lanes lanes
    cdef int lane
    worker.drawn = (<NodeSearch*>search).open_node
    for lane in range(LANES):
        worker.drawn_columns[lane] = candidates[lane if lane < n else 0].column
        lanes.threshold[lane] = lanes.missing_left[lane] = 0
        if lane < n:
            lanes.columns[lane] = floats_in_place(search.problem.cells, candidates[lane].column, &stride)
        else:
            lanes.columns[lane] = lanes.columns[0]
    read_lanes(&lanes, stride, node.packed_rows, node.target.row_mask, node.n, values)
    for lane in range(n):
        candidate = candidates[lane]
        candidate.loss = INFINITY
        candidate.recheck = candidate.missing_left = False
        candidate.has_missing = lanes.has_missing[lane] != 0
        draw_between(search, lanes.low[lane], lanes.high[lane], candidate)
        lanes.threshold[lane] = candidate.threshold
        lanes.missing_left[lane] = candidate.missing_left
    count_lanes(&lanes, values, node.packed_rows, node.n, fields)
    for lane in range(n):
        if not candidates[lane].constant:
            score_lane(search, &lanes, lane, candidates[lane])


cdef void draw_together(Search* search) noexcept nogil:
    """Search the RAW columns among the candidates that were listed last."""
    cdef Candidate* candidates[8]
    cdef float* values = <float*>room(search.scratch, &search.scratch.row_values, LANES * sizeof(float) * search.node.n)
    cdef Py_ssize_t i
    cdef int n = 0
    if values == NULL:
        return
    search.scratch.best_loss = INFINITY
    for i in range(search.n_searched, search.n_candidates):
        if search.problem.columns[search.candidates[i].column].storage == RAW:
            candidates[n] = &search.candidates[i]
            n += 1
        if n == LANES or (n > 0 and i == search.n_candidates - 1):
            if search.node.n > ROWS_BETWEEN_POLLS and stopped(growth_of(search).threads, owner_of(search).number):
                return
            draw_lanes(search, candidates, n, values)
            n = 0
