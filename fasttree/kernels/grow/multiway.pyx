"""ID3 and C4.5: nodes with any number of children, and rows divided among them.

Rows with a gap go down every branch, so children are not ranges of their parent. A split makes one
*division*: the parent's rows in the order of their branches, then those with a gap, once. The open
children share it, and each lays out its own rows only while it is being split.
"""

from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport CHECKED, OUT_OF_MEMORY, Entry, atomic_load, fetch_add, key_of, put_bit
from fasttree.kernels.grow.division cimport (
    Branch, Item, add_items, item_weight, share_out, sort_into_branches, start_of, take_share,
)
from fasttree.kernels.grow.gather cimport gather_groups, gather_sorted
from fasttree.kernels.grow.growth cimport Record, add_children, nth_record, push_open, record_size, refuse
from fasttree.kernels.grow.node_search cimport growth_of, start_node_search
from fasttree.kernels.grow.presort cimport drop_block, filter_block, presort, sorted_entries, split_block
from fasttree.kernels.grow.verify cimport verify_gain
from fasttree.kernels.split.branches cimport can_branch, find_multiway_split, score_levels, score_threshold
from fasttree.kernels.split.node cimport (
    Node, Scratch, Summary, Weights, extra_of, label_of, room, statistics_size, sums_of, weigh_classes,
)
from fasttree.kernels.split.problem cimport Problem, view_rows
from fasttree.kernels.split.search cimport Candidate, Search, Split
from fasttree.kernels.table.table cimport Column, code_at

cdef struct Division:  # followed by its items
    int64_t n_holders
    Py_ssize_t n_known
    Py_ssize_t n_missing
    bint whole  # no item is a fraction


cdef inline Item* items_of(const Division* division) noexcept nogil:
    return <Item*>(division + 1)


cdef Item* load_rows(Growth* growth, Worker* worker, const OpenNode* open_node, Node* node) noexcept nogil:
    """View the node's rows, and return them as items; NULL when memory runs out."""
    cdef const Division* division = <const Division*>open_node.division
    cdef const Problem* problem = &growth.problem
    cdef Py_ssize_t i, n = open_node.n, n_missing = division.n_missing if open_node.share > 0 else 0
    cdef Item* items = <Item*>room(&worker.scratch, &worker.rows, n * (sizeof(Item) + 4))
    if items == NULL:
        return NULL
    cdef uint32_t* packed_rows = <uint32_t*>(items + n)
    cdef uint32_t row_mask = problem.target.row_mask
    cdef bint fresh = worker.loaded != open_node
    worker.loaded = open_node
    view_rows(problem, &worker.scratch, packed_rows, n, node)
    if fresh:
        if division == NULL:
            for i in range(n):
                items[i] = Item(growth.packed_rows[i], label_of(node.target, growth.packed_rows[i]), 1)
        else:
            take_share(items_of(division) + open_node.start, n - n_missing, 1, items)
            take_share(items_of(division) + division.n_known, n_missing, open_node.share, items + n - n_missing)
        for i in range(n):
            packed_rows[i] = items[i].packed_row
    if division == NULL or (division.whole and n_missing == 0):
        return items

    cdef Py_ssize_t n_rows = problem.target.n_rows, size = n_rows if problem.target.weighted else 0
    cdef double* weights = <double*>room(&worker.scratch, &worker.scratch.row_values, 8 * (n_rows + size))
    if weights == NULL:
        return NULL
    if fresh:  # without weights of their own, rows weigh their fractions
        for i in range(n):
            weights[size + (packed_rows[i] & row_mask)] = items[i].fraction
            weights[packed_rows[i] & row_mask] = item_weight(problem.weights, &items[i])
    node.weights = Weights(weights, row_mask, 0, False)
    node.fractions = Weights(weights + size, row_mask, 0, False)
    return items


cdef void score_column(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    cdef const Column* column = &search.problem.columns[candidate.column]
    if column.categorical:
        score_levels(search, scratch, gather_groups(scratch, &search.node, column), candidate)
        return
    cdef Entry* entries = sorted_entries(growth_of(search), (<NodeSearch*>search).open_node, candidate.column)
    if entries == NULL:
        entries = gather_sorted(search, scratch, candidate.column)
    if entries != NULL:
        score_threshold(search, scratch, entries, candidate)


cdef bint start_multiway_search(
    NodeSearch* job, Growth* growth, Worker* worker, OpenNode* open_node, bint parallel
) noexcept nogil:
    worker.loaded = NULL  # a new node may have the address of one that is gone
    if load_rows(growth, worker, open_node, &job.search.node) == NULL:
        return False
    start_node_search(job, growth, worker, open_node, parallel)
    job.search.search_column = score_column
    if open_node.block == NULL and growth.n_sortable > 0:
        return presort(growth, worker, open_node, &job.search.node, parallel)
    return True


cdef bint find_split(Growth* growth, Worker* worker, OpenNode* open_node, bint parallel) noexcept nogil:
    cdef NodeSearch job
    return (
        start_multiway_search(&job, growth, worker, open_node, parallel)
        and find_multiway_split(&job.search, &open_node.record.split)
    )


cdef void let_go(Division* division) noexcept nogil:
    """Give up one hold on a division, and free it after the last."""
    if division != NULL and fetch_add(&division.n_holders, -1) == 1:
        free(division)


cdef void summarise_items(const Problem* problem, const Item* items, Py_ssize_t n, Summary* summary) noexcept nogil:
    cdef double rows = 0
    cdef Py_ssize_t i
    add_items(items, n, problem.weights, problem.target.n_classes, sums_of(summary), extra_of(&problem.target, summary))
    for i in range(n):
        rows += items[i].fraction
    summary.rows = rows


cdef void open_children(
    Growth* growth, Worker* worker, const OpenNode* parent, Node* node, Division* division,
    const Branch* branches, Summary* gaps,
) noexcept nogil:
    """Summarise each child, with its share of the rows with a gap, and push those that may be split."""
    cdef const Problem* problem = &growth.problem
    cdef Py_ssize_t i, k, branch, start, largest = 0, copies = 0, n_branches = parent.record.split.n_branches
    cdef Record* children = parent.record.children
    cdef Summary* summary
    cdef OpenNode* child
    cdef double share
    summarise_items(problem, items_of(division) + division.n_known, division.n_missing, gaps)
    for branch in range(n_branches):
        start = start_of(branches, branch)
        summary = &nth_record(growth, children, branch).summary
        summarise_items(problem, items_of(division) + start, branches[branch].end - start, summary)
        if summary.rows > nth_record(growth, children, largest).summary.rows:
            largest = branch
    node.weights.whole &= division.n_missing == 0
    for i in range(n_branches):  # the largest child is grown last, when no sibling holds the division
        branch = (largest + i) % n_branches
        summary = &nth_record(growth, children, branch).summary
        share = branches[branch].share
        summary.rows += share * gaps.rows
        for k in range(<Py_ssize_t>statistics_size(node.target) // 8):
            sums_of(summary)[k] += share * sums_of(gaps)[k]
        weigh_classes(node, summary)
        if not can_branch(problem, summary, parent.depth + 1):
            worker.settled += summary.rows
            continue
        copies += division.n_missing
        if copies > problem.limits.max_copies:
            refuse(growth, parent.record.split.column)
            return
        child = push_open(growth, worker, parent, nth_record(growth, children, branch))
        if child == NULL:
            return
        fetch_add(&division.n_holders, 1)
        child.division = division
        child.share = share
        child.start = start_of(branches, branch)
        child.n = branches[branch].end - child.start + (division.n_missing if share > 0 else 0)
    if CHECKED:
        verify_gain(growth, parent.record)


cdef inline uint32_t branch_of_key(const Column* column, const Split* split, uint32_t key) noexcept nogil:
    """Return 0 for the left of a threshold, 1 for the right and 2 for a gap, without a branch to mispredict."""
    return (key > split.low_key) + (key == column.missing)


cdef void find_branches_of(
    const Growth* growth, Worker* worker, const OpenNode* parent, const Node* node, uint32_t* found
) noexcept nogil:
    """Write each row's branch to `found`. A row with a gap gets the number of branches."""
    cdef const Split* split = &parent.record.split
    cdef const Column* column = &growth.problem.columns[split.column]
    cdef const Entry* entries = sorted_entries(growth, parent, split.column)
    cdef uint32_t key, row_mask = node.target.row_mask
    cdef Py_ssize_t i
    if entries != NULL:  # unlike the table, these are at hand
        for i in range(node.n):
            worker.sides[<uint32_t>entries[i] & row_mask] = branch_of_key(column, split, key_of(entries[i]))
        for i in range(node.n):
            found[i] = worker.sides[node.packed_rows[i] & row_mask]
        return
    for i in range(node.n):
        key = code_at(column, node.packed_rows[i] & row_mask)
        found[i] = key if column.categorical else branch_of_key(column, split, key)


cdef void mark_items(const Growth* growth, Worker* worker, const Division* division, OpenNode** pair) noexcept nogil:
    """Set two bits for each row in `worker.goes_left`: whether it belongs to the first child, and to the second."""
    cdef const Item* items = items_of(division)
    cdef uint32_t mark, bit, gaps = 0, row_mask = growth.problem.target.row_mask
    cdef uint32_t* marks = worker.goes_left
    cdef size_t starts[2]
    cdef size_t sizes[2]
    cdef Py_ssize_t i
    for i in range(2):
        starts[i] = sizes[i] = 0
        if pair[i] != NULL:
            starts[i] = pair[i].start
            sizes[i] = pair[i].n - (division.n_missing if pair[i].share > 0 else 0)
            gaps |= (pair[i].share > 0) << i
    for i in range(division.n_known + division.n_missing):
        mark = gaps
        if i < division.n_known:  # the differences are unsigned, so one comparison tests both ends
            mark = (i - starts[0] < sizes[0]) | (i - starts[1] < sizes[1]) << 1
        bit = 2 * (items[i].packed_row & row_mask)
        marks[bit >> 5] = marks[bit >> 5] & ~(3U << (bit & 31)) | mark << (bit & 31)


cdef void hand_down_block(
    Growth* growth, Worker* worker, const OpenNode* parent, const Division* division, Py_ssize_t n_first,
    size_t height, bint parallel,
) noexcept nogil:
    """Pass the parent's sorted columns to the children on the stack above `height`.

    A child with few of the rows gets none, since sorting them again is quicker.
    """
    cdef OpenNode** children = <OpenNode**>(worker.stack.data + height)
    cdef Py_ssize_t i, n_open = (worker.stack.size - height) // sizeof(OpenNode*)
    cdef OpenNode* pair[2]
    pair[0] = pair[1] = NULL
    if parent.record.split.n_branches == 2 and division.n_missing == 0:
        for i in range(n_open):
            pair[children[i].start > 0] = children[i]
        for i in range(parent.n):
            put_bit(worker.goes_left, items_of(division)[i].packed_row & growth.problem.target.row_mask, i < n_first)
        split_block(growth, worker, parent, n_first, pair, parallel)
        return
    for i in range(n_open - 1, -1, -1):  # the largest was pushed first
        if 10 * children[i].n >= parent.n:
            pair[0], pair[1] = children[i], pair[0]
        if pair[1] != NULL or (i == 0 and pair[0] != NULL):
            mark_items(growth, worker, division, pair)
            filter_block(growth, worker, parent, pair, i == 0, parallel)
            pair[0] = pair[1] = NULL


cdef void divide(Growth* growth, Worker* worker, OpenNode* parent, bint parallel) noexcept nogil:
    cdef const Split* split = &parent.record.split
    cdef Scratch* scratch = &worker.scratch
    cdef Py_ssize_t n = parent.n, height = worker.stack.size
    cdef Node node
    cdef const Item* items = load_rows(growth, worker, parent, &node)
    cdef Summary* gaps = <Summary*>room(scratch, &scratch.groups, record_size(growth))
    cdef Branch* branches = <Branch*>room(scratch, &scratch.levels, (split.n_branches + 2) * sizeof(Branch))
    cdef uint32_t* found = <uint32_t*>room(scratch, &scratch.entries, 4 * n)
    cdef Division* division = <Division*>malloc(sizeof(Division) + n * sizeof(Item))
    if items == NULL or gaps == NULL or branches == NULL or found == NULL or division == NULL:
        free(division)
        fail(growth.threads, OUT_OF_MEMORY)
        return
    find_branches_of(growth, worker, parent, &node, found)
    division.n_holders = 1
    division.whole = node.fractions.mask == 0
    division.n_missing = sort_into_branches(items, found, n, split.n_branches, branches, items_of(division))
    division.n_known = n - division.n_missing
    if division.n_missing > 0:
        share_out(items_of(division), growth.problem.weights, split.n_branches, node.target.negligible, branches)
    memset(gaps, 0, record_size(growth))
    if add_children(growth, worker, parent.record):
        open_children(growth, worker, parent, &node, division, branches, gaps)
    if parent.block != NULL and atomic_load(&growth.threads.status) == 0:
        hand_down_block(growth, worker, parent, division, branches[0].end, height, parallel)
    let_go(division)


cdef void close_node(Growth* growth, OpenNode* open_node) noexcept nogil:
    let_go(<Division*>open_node.division)
    drop_block(open_node)
    free(open_node)


cdef Steps multiway_steps() noexcept nogil:
    return Steps(can_branch, find_split, divide, close_node)
