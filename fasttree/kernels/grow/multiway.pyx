"""ID3 and C4.5: nodes with any number of children, and rows divided among them.

A row with a gap goes down every branch, each taking a fraction of it, so children are not ranges
of their parent. A split makes one *division*: the parent's rows in the order of their branches,
then those with a gap, once. The open children share it, and each lays out its own rows only
while it is being split.
"""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fasttree.kernels.base.team cimport OUT_OF_MEMORY, fail
from fasttree.kernels.base.types cimport BLEND, C45, MULTIWAY, SAW_MISSING, fetch_add
from fasttree.kernels.grow.growth cimport (
    Candidate, Record, Split, add_children, extra_of, nth_record, push_open, refuse, room, sums_of, view_record,
    view_rows,
)
from fasttree.kernels.grow.search cimport first_best, list_columns, search_listed, start_search, threshold_of
from fasttree.kernels.split.branches cimport best_gain_ratio, c45_epsilon, score_column
from fasttree.kernels.split.criteria cimport Node, label_of, weigh_classes, weight_of
from fasttree.kernels.table.table cimport Column, code_at

cdef struct Division:
    int64_t n_holders
    Py_ssize_t n_known
    Py_ssize_t n_missing
    uint32_t* tags
    double* fractions  # NULL if every row is whole


cdef bint can_split(const Growth* growth, const Record* record, int depth) noexcept nogil:
    cdef double heaviest = 0, weight = record.summary.weight, rows = record.summary.rows + 1e-9
    cdef int k
    if record.summary.pure or depth >= growth.limits.max_depth or weight < 2 * growth.limits.min_weight_leaf:
        return False
    if growth.learner != C45:
        return rows >= max(growth.limits.min_rows_split, 2 * growth.limits.min_rows_leaf)
    for k in range(growth.target.n_classes):
        heaviest = max(heaviest, sums_of(record)[k])
    return (  # C4.5 measures a node by weight, so the default minimum of two rows does not bind
        2 * growth.limits.min_rows_leaf - weight <= c45_epsilon() and weight - heaviest >= c45_epsilon()
        and (growth.limits.min_rows_split <= 2 or rows >= growth.limits.min_rows_split)
    )


cdef bint load_rows(Growth* growth, Worker* worker, const OpenNode* open_node, Node* node) noexcept nogil:
    cdef const Division* division = <const Division*>open_node.division
    if division == NULL:
        view_rows(growth, worker, growth.tags, open_node.n, node)
        return True
    cdef Py_ssize_t i, source, n_missing = division.n_missing if open_node.share > 0 else 0
    cdef Py_ssize_t n_known = open_node.n - n_missing
    view_rows(growth, worker, division.tags + open_node.start, open_node.n, node)
    if n_missing == 0 and division.fractions == NULL:
        return True
    cdef uint32_t* tags = <uint32_t*>room(growth, &worker.rows, 4 * open_node.n)
    cdef double* fractions = <double*>room(
        growth, &worker.row_values, 8 * growth.cells.n_rows * (1 + (growth.weights != NULL))
    )
    if tags == NULL or fractions == NULL:
        return False
    cdef double* weights = fractions + (growth.cells.n_rows if growth.weights != NULL else 0)
    cdef uint32_t row
    for i in range(open_node.n if worker.loaded != open_node else 0):
        source = open_node.start + i if i < n_known else division.n_known + i - n_known
        tags[i] = division.tags[source]
        row = tags[i] & growth.target.row_mask
        fractions[row] = (
            (division.fractions[source] if division.fractions != NULL else 1)
            * (1 if i < n_known else open_node.share)
        )
        if growth.weights != NULL:
            weights[row] = growth.weights[row] * fractions[row]
    worker.loaded = open_node
    node.tags = tags
    node.weights = weights
    node.fractions = fractions
    node.weight_mask = node.fraction_mask = growth.target.row_mask
    node.whole = False
    return True


cdef bint score_columns(
    Search* search, Growth* growth, Worker* worker, OpenNode* open_node, bint compete, bint parallel
) noexcept nogil:
    start_search(search, growth, worker, open_node, score_column)
    search.compete = compete
    worker.loaded = NULL  # a new node may have the address of one that is gone
    if not load_rows(growth, worker, open_node, &search.node):
        return False
    view_record(growth, open_node, &search.node)
    list_columns(search)
    search_listed(search, parallel)
    return True


cdef bint find_split(Growth* growth, Worker* worker, OpenNode* open_node, bint parallel) noexcept nogil:
    cdef Split* split = &open_node.record.split
    cdef Search search
    if not score_columns(&search, growth, worker, open_node, growth.learner != C45, parallel):
        return False
    cdef Candidate* winner = best_gain_ratio(&search) if growth.learner == C45 else first_best(&search)
    if winner == NULL:
        return False
    split.column = winner.column
    split.gain = max(search.node.loss - winner.loss, 0.0)
    split.route = BLEND | (SAW_MISSING if winner.has_missing else 0)
    if growth.columns[winner.column].categorical:
        split.route |= MULTIWAY
        split.n_branches = growth.columns[winner.column].missing
        split.threshold = NAN
    else:
        split.n_branches = 2
        split.threshold = threshold_of(growth, winner)
        open_node.low_key = winner.low_key
    return split.gain + search.node.tolerance >= growth.limits.min_gain


cdef void let_go(Division* division) noexcept nogil:
    if division != NULL and fetch_add(&division.n_holders, -1) == 1:
        free(division)


cdef Division* sort_into_branches(
    const Growth* growth, Worker* worker, const OpenNode* parent, const Node* node, Py_ssize_t* ends
) noexcept nogil:
    """Make the division. `ends[b]` becomes the end of branch b; the rows with a gap are one more."""
    cdef const Column* column = &growth.columns[parent.record.split.column]
    cdef Py_ssize_t i, place, n = node.n, n_branches = parent.record.split.n_branches
    cdef bint divided = node.fraction_mask != 0
    cdef uint32_t* branches = <uint32_t*>room(growth, &worker.entries, 4 * n)
    cdef Division* division = <Division*>malloc(sizeof(Division) + n * (12 if divided else 4))
    cdef uint32_t code
    if division == NULL or branches == NULL:
        free(division)
        return NULL
    division.n_holders = 1
    division.fractions = <double*>(division + 1) if divided else NULL
    division.tags = <uint32_t*>(<double*>(division + 1) + (n if divided else 0))
    memset(ends, 0, (n_branches + 2) * sizeof(Py_ssize_t))
    for i in range(n):
        code = code_at(column, node.tags[i] & growth.target.row_mask)
        branches[i] = code if column.categorical else (code > parent.low_key) + (code == column.missing)
        ends[branches[i] + 1] += 1
    for i in range(n_branches):
        ends[i + 1] += ends[i]
    division.n_known = ends[n_branches]
    division.n_missing = n - division.n_known
    for i in range(n):
        place = ends[branches[i]]
        ends[branches[i]] += 1
        division.tags[place] = node.tags[i]
        if divided:
            division.fractions[place] = node.fractions[node.tags[i] & node.fraction_mask]
    return division


cdef void add_rows(
    const Growth* growth, const Node* node, const uint32_t* tags, Py_ssize_t n, Record* record
) noexcept nogil:
    cdef double* class_rows = extra_of(growth, record)
    cdef double weight, fraction, total = 0, rows = 0
    cdef Py_ssize_t i
    cdef int label
    for i in range(n):
        label = label_of(node.target, tags[i])
        weight = weight_of(node, tags[i])
        fraction = node.fractions[tags[i] & node.fraction_mask]
        sums_of(record)[label] += weight
        total += weight
        rows += fraction
        if class_rows != NULL:
            class_rows[label] += fraction
    record.summary.weight += total
    record.summary.rows += rows


cdef void open_children(
    Growth* growth, Worker* worker, const OpenNode* parent, Node* node, Division* division,
    const Py_ssize_t* ends, Record* gaps,
) noexcept nogil:
    cdef Py_ssize_t i, k, branch, start, largest = 0, copies = 0, n_branches = parent.record.split.n_branches
    cdef Py_ssize_t n_doubles = (growth.record_size - sizeof(Record)) // 8
    cdef Record* children = parent.record.children
    cdef Record* record
    cdef OpenNode* child
    cdef double share, known_weight = 0
    add_rows(growth, node, division.tags + division.n_known, division.n_missing, gaps)
    for branch in range(n_branches):
        start = ends[branch - 1] if branch else 0
        record = nth_record(growth, children, branch)
        add_rows(growth, node, division.tags + start, ends[branch] - start, record)
        known_weight += record.summary.weight
        if record.summary.rows > nth_record(growth, children, largest).summary.rows:
            largest = branch
    node.whole &= division.n_missing == 0
    for i in range(n_branches):  # the largest child is grown last, when no sibling holds the division
        branch = (largest + i) % n_branches
        start = ends[branch - 1] if branch else 0
        record = nth_record(growth, children, branch)
        share = record.summary.weight / known_weight
        if division.n_missing == 0 or (growth.learner == C45 and share <= c45_epsilon()):
            share = 0
        record.summary.rows += share * gaps.summary.rows
        for k in range(n_doubles):
            sums_of(record)[k] += share * sums_of(gaps)[k]
        weigh_classes(node, &record.summary, sums_of(record))
        if not can_split(growth, record, parent.depth + 1):
            worker.settled += record.summary.rows
            continue
        copies += division.n_missing
        if copies > growth.limits.max_copies:
            refuse(growth, parent.record.split.column)
            return
        child = push_open(growth, worker, parent, record)
        if child == NULL:
            return
        fetch_add(&division.n_holders, 1)
        child.division = division
        child.share = share
        child.start = start
        child.n = ends[branch] - start + (division.n_missing if share > 0 else 0)


cdef void divide(Growth* growth, Worker* worker, OpenNode* parent, bint parallel) noexcept nogil:
    cdef Py_ssize_t n_branches = parent.record.split.n_branches
    cdef Node node
    cdef Record* gaps = <Record*>room(
        growth, &worker.levels, growth.record_size + (n_branches + 2) * sizeof(Py_ssize_t)
    )
    if gaps == NULL or not load_rows(growth, worker, parent, &node):
        return
    cdef Py_ssize_t* ends = <Py_ssize_t*>nth_record(growth, gaps, 1)
    cdef Division* division = sort_into_branches(growth, worker, parent, &node, ends)
    if division == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return
    memset(gaps, 0, growth.record_size)
    if add_children(growth, worker, parent.record):
        open_children(growth, worker, parent, &node, division, ends, gaps)
    let_go(division)


cdef void close_node(Growth* growth, OpenNode* open_node) noexcept nogil:
    let_go(<Division*>open_node.division)
    free(open_node)


cdef void use_multiway_splits(Growth* growth) noexcept nogil:
    growth.can_split = can_split
    growth.find_split = find_split
    growth.divide = divide
    growth.close = close_node
