"""CART: when a node is split, how its split is found, and what its two children are."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fasttree.kernels.base.team cimport OUT_OF_MEMORY, fail
from fasttree.kernels.base.types cimport ABSOLUTE_ERROR, MISSING_LEFT, SAW_MISSING, SUBSET, scramble
from fasttree.kernels.grow.count cimport count_columns, hand_down_histograms, is_counted, keeps_histograms
from fasttree.kernels.grow.growth cimport (
    Candidate, OpenNode, Split, add_children, extra_of, nth_record, push_open, room, sums_of, view_record, view_rows,
)
from fasttree.kernels.grow.partition cimport partition_rows, partition_sorted
from fasttree.kernels.grow.random_split cimport draw_threshold, list_amounts
from fasttree.kernels.grow.search cimport (
    Search, draw_columns, first_best, list_columns, return_drawn, search_listed, start_search, threshold_of,
)
from fasttree.kernels.split.absolute cimport order_targets, summarise_absolute
from fasttree.kernels.split.criteria cimport summarise, weigh_classes
from fasttree.kernels.split.subsets cimport search_subsets
from fasttree.kernels.split.thresholds cimport search_thresholds


cdef void summarise_record(Growth* growth, Worker* worker, Node* rows, Record* record) noexcept nogil:
    if growth.target.criterion == ABSOLUTE_ERROR:
        summarise_absolute(growth, worker, rows, &record.summary, sums_of(record), extra_of(growth, record))
    else:
        summarise(rows, &record.summary, sums_of(record), extra_of(growth, record))
    rows.centre = extra_of(growth, record)


cdef void take_the_rest(
    const Growth* growth, Node* rows, const Record* parent, const Record* sibling, Record* record
) noexcept nogil:
    """`summarise_record` by subtraction, for whole class weights."""
    cdef Py_ssize_t k
    for k in range(growth.target.n_values * (1 + growth.has_extra)):
        sums_of(record)[k] = sums_of(parent)[k] - sums_of(sibling)[k]
    record.summary.rows = rows.n
    weigh_classes(rows, &record.summary, sums_of(record))


cdef bint can_split(const Growth* growth, const Record* record, int depth) noexcept nogil:
    return (
        not record.summary.pure and depth < growth.limits.max_depth
        and record.summary.rows >= max(growth.limits.min_rows_split, 2 * growth.limits.min_rows_leaf)
        and record.summary.weight >= 2 * growth.limits.min_weight_leaf
    )


cdef void search_column(Search* search, Worker* worker, Candidate* candidate) noexcept nogil:
    if search.growth.columns[candidate.column].categorical:
        search_subsets(search, worker, candidate)
    elif search.growth.limits.random_splits:
        draw_threshold(search, worker, candidate)
    else:
        search_thresholds(search, worker, candidate)


cdef bint count_listed(Search* search, bint parallel) noexcept nogil:
    """Point `search.bins` at histograms of the columns about to be searched."""
    cdef Growth* growth = search.growth
    cdef OpenNode* open_node = search.open_node
    cdef int32_t* counted = search.owner.counted
    cdef Py_ssize_t i, n = 0
    cdef double* bins = open_node.bins
    if bins == NULL and growth.n_binned > 0:
        for i in range(search.n_searched, search.n_candidates):
            counted[n] = search.candidates[i].column
            n += is_counted(growth, counted[n], open_node.n)
        if keeps_histograms(growth, open_node.n):
            bins = open_node.bins = <double*>malloc(8 * growth.bins_size)
            open_node.counted_loss = search.node.loss
            open_node.counted_weight = search.node.weight
        else:
            bins = <double*>room(growth, &search.owner.bins, 8 * growth.bins_size)
        if bins == NULL:
            fail(growth.threads, OUT_OF_MEMORY)
            return False
        count_columns(growth, &search.node, counted, n, bins, parallel)
    search.bins = bins
    return True


cdef void mark_members(const Search* search, uint32_t value) noexcept nogil:
    """Rows are in rising order, so each word is built up in a register."""
    cdef const uint32_t* tags = search.node.tags
    cdef uint32_t* members = search.owner.members
    cdef uint32_t row, before = 0, word = 0, row_mask = search.growth.target.row_mask
    cdef Py_ssize_t i, n = search.node.n
    if not search.growth.has_sparse:
        return
    if value == 0 and 8 * n > search.growth.cells.n_rows // 32:
        memset(members, 0, 4 * (search.growth.cells.n_rows // 32 + 1))
        return
    for i in range(n):
        row = tags[i] & row_mask
        word = (word & -<uint32_t>((row ^ before) < 32)) | (value << (row & 31))
        members[row >> 5] = word
        before = row


cdef Candidate* best_candidate(Search* search, bint parallel) noexcept nogil:
    cdef Growth* growth = search.growth
    cdef Candidate* winner = NULL
    cdef Py_ssize_t n_wanted = growth.limits.max_features
    if n_wanted >= growth.n_columns and not growth.limits.shuffle_columns:
        list_columns(search)
        if not count_listed(search, parallel):
            return NULL
        search_listed(search, parallel)
        return first_best(search)
    while winner == NULL and growth.threads.status == 0 and draw_columns(search, n_wanted):
        if search.n_candidates > 0 and count_listed(search, parallel):
            search_listed(search, parallel)
            winner = first_best(search)
        search.n_candidates = search.n_searched = 0
        n_wanted = 1  # past max_features, only until some column offers a split
    return_drawn(search)
    return winner


cdef bint find_split(Growth* growth, Worker* worker, OpenNode* open_node, bint parallel) noexcept nogil:
    cdef Split* split = &open_node.record.split
    cdef Search search
    start_search(&search, growth, worker, open_node, search_column)
    view_rows(growth, worker, growth.tags + open_node.start, open_node.n, &search.node)
    view_record(growth, open_node, &search.node)
    if growth.target.criterion == ABSOLUTE_ERROR and not order_targets(growth, worker, &search.node):
        return False
    if growth.has_raw and not list_amounts(&search):
        return False
    mark_members(&search, 1)
    cdef Candidate* winner = best_candidate(&search, parallel)
    mark_members(&search, 0)
    if not keeps_histograms(growth, open_node.n):
        free(open_node.bins)
        open_node.bins = NULL
    if winner == NULL:
        return False

    split.column = winner.column
    split.n_branches = 2
    split.gain = max(search.node.loss - winner.loss, 0.0)
    split.route = SAW_MISSING if winner.has_missing else 0
    if winner.missing_left if winner.has_missing else 2 * winner.left_rows > search.node.rows:
        split.route |= MISSING_LEFT
    if growth.columns[winner.column].categorical:
        split.route |= SUBSET
        split.threshold = NAN
    else:
        split.threshold = threshold_of(growth, winner)
        open_node.low_key = winner.low_key
        open_node.position = winner.position
    return split.gain + search.node.tolerance >= growth.limits.min_gain


cdef inline double prediction_of(const Growth* growth, const Record* record) noexcept nogil:
    """What monotonic constraints are about: the one output, or the share of the second class."""
    if growth.target.n_classes:
        return sums_of(record)[growth.target.n_values - 1] / record.summary.weight
    if growth.target.criterion == ABSOLUTE_ERROR:
        return extra_of(growth, record)[0]
    return extra_of(growth, record)[0] + sums_of(record)[0] / record.summary.weight


cdef void clip(const Growth* growth, Record* record, double lower, double upper) noexcept nogil:
    cdef double prediction = prediction_of(growth, record)
    if lower <= prediction <= upper:
        return
    prediction = min(max(prediction, lower), upper)
    if growth.target.n_classes:
        sums_of(record)[1] = prediction * record.summary.weight
        sums_of(record)[0] = record.summary.weight - sums_of(record)[1]
    else:
        sums_of(record)[0] = 0
        extra_of(growth, record)[0] = prediction


cdef void divide(Growth* growth, Worker* worker, OpenNode* parent, bint parallel) noexcept nogil:
    cdef Py_ssize_t n_left = partition_rows(growth, worker, parent)
    if n_left < 0 or not add_children(growth, worker, parent.record):
        return
    cdef Record* children = parent.record.children
    cdef Node rows[2]
    cdef OpenNode* opened[2]
    cdef Record* record
    cdef int i, side, direction = 0, large = 2 * n_left < parent.n
    cdef double lower, upper, middle = 0
    view_rows(growth, worker, growth.tags + parent.start, n_left, &rows[0])
    view_rows(growth, worker, growth.tags + parent.start + n_left, parent.n - n_left, &rows[1])
    summarise_record(growth, worker, &rows[1 - large], nth_record(growth, children, 1 - large))
    if growth.whole and growth.target.n_classes:
        take_the_rest(
            growth, &rows[large], parent.record, nth_record(growth, children, 1 - large),
            nth_record(growth, children, large),
        )
    else:
        summarise_record(growth, worker, &rows[large], nth_record(growth, children, large))
    if growth.directions != NULL:
        direction = growth.directions[parent.record.split.column]
        middle = (prediction_of(growth, children) + prediction_of(growth, nth_record(growth, children, 1))) / 2

    for i in range(2):  # the smaller child is pushed last and grown first, which keeps the stack short
        side = large ^ i
        record = nth_record(growth, children, side)
        lower = middle if direction == 2 * side - 1 else parent.lower
        upper = middle if direction == 1 - 2 * side else parent.upper
        opened[side] = NULL
        if can_split(growth, record, parent.depth + 1):
            opened[side] = push_open(growth, worker, parent, record)
        if opened[side] == NULL:
            worker.settled += rows[side].n
            if growth.directions != NULL:
                clip(growth, record, lower, upper)
            continue
        opened[side].start = parent.start + side * n_left
        opened[side].n = rows[side].n
        opened[side].seed = scramble(parent.seed + 1 + side)
        opened[side].lower = lower
        opened[side].upper = upper
    if growth.has_sorted and (opened[0] != NULL or opened[1] != NULL):
        partition_sorted(growth, worker, parent, n_left, parallel)
    if opened[large] != NULL:
        rows[1 - large].sums = sums_of(nth_record(growth, children, 1 - large))
        hand_down_histograms(growth, worker, parent, opened[large], opened[1 - large], &rows[1 - large], parallel)


cdef void close_node(Growth* growth, OpenNode* open_node) noexcept nogil:
    if growth.directions != NULL:
        clip(growth, open_node.record, open_node.lower, open_node.upper)
    free(open_node.bins)
    free(open_node)


cdef void use_binary_splits(Growth* growth) noexcept nogil:
    growth.can_split = can_split
    growth.find_split = find_split
    growth.divide = divide
    growth.close = close_node
