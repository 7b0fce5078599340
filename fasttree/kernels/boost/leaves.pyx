"""Growing a tree leaf by leaf, the greatest gain first; and the two passes over the rows of its leaves."""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport malloc
from libc.string cimport memset

from fasttree.kernels.base.memory cimport append, release, reserve
from fasttree.kernels.base.random cimport child_seed, scramble
from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, atomic_load
from fasttree.kernels.boost.pool cimport choose_searched, follow_split, limits_interactions, start_choice
from fasttree.kernels.boost.growth cimport Store, node_at
from fasttree.kernels.boost.rounds cimport Round, add_across, list_lanes, run_round, share
from fasttree.kernels.boost.search cimport find_sides, settle_split
from fasttree.kernels.boost.segments cimport Range, fill_root, ranges_of, sum_rows
from fasttree.kernels.boost.tree cimport Node, n_nodes_in
from fasttree.kernels.grow.best_first cimport BestFirst, offer_split, start_best_first, take_best

cdef struct Root:
    Growth* growth
    double row_share
    uint64_t seed

cdef struct LeafPass:
    Growth* growth
    const Units* units
    const double* values
    double* raw


cdef inline bint has_failed(const Growth* growth) noexcept nogil:
    return atomic_load(&growth.threads.status) != 0


cdef Py_ssize_t slot_of(const Store* store, int32_t node) noexcept nogil:
    """The slot of a node's histogram, or for a node of -1 a free slot; -1 if there is none."""
    cdef Py_ssize_t slot
    for slot in range(store.n_slots):
        if store.owners[slot] == node:
            return slot
    return -1


cdef int64_t* new_histogram(Growth* growth, int32_t node, int32_t sibling) noexcept nogil:
    """Room for a node's histogram. If need be, the leaf that is least likely to be split gives up its own."""
    cdef Store* store = &growth.store
    cdef Py_ssize_t other, slot = slot_of(store, -1)
    if slot < 0:
        for other in range(store.n_slots):
            if store.owners[other] != sibling and (
                slot < 0 or node_at(growth, store.owners[other]).gain < node_at(growth, store.owners[slot]).gain
            ):
                slot = other
    if store.histograms[slot] == NULL:
        store.histograms[slot] = <int64_t*>malloc(store.size)
    if store.histograms[slot] == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
    store.owners[slot] = node
    return store.histograms[slot]


cdef inline bint can_split(const Growth* growth, int32_t number) noexcept nogil:
    cdef const Node* node = node_at(growth, number)
    return node.depth < growth.max_depth and node.n_rows >= 2 * growth.min_rows and growth.choice.n_pooled > 0


cdef void examine(
    Growth* growth, BestFirst* queue, int32_t divided, int32_t counted, int32_t subtracted
) noexcept nogil:
    """Run a round, and offer the splits that it finds. `subtracted` is -1, or owns its parent's histogram."""
    cdef Round round
    cdef int32_t number
    cdef int place
    round.growth, round.divided, round.nodes[0], round.nodes[1] = growth, divided, counted, subtracted
    if counted >= 0:
        round.histograms[0] = new_histogram(growth, counted, subtracted)
    if subtracted >= 0:
        round.histograms[1] = growth.store.histograms[slot_of(&growth.store, subtracted)]
    for place in range(2):
        round.searched[place] = round.nodes[place] >= 0 and can_split(growth, round.nodes[place])
        if round.searched[place]:
            choose_searched(&growth.choice, place, node_at(growth, round.nodes[place]).seed)
    run_round(&round)
    for place in range(2):
        number = round.nodes[place]
        if number < 0 or has_failed(growth):
            continue
        if not (round.searched[place] and settle_split(growth, place, number, round.histograms[place])):
            growth.store.owners[slot_of(&growth.store, number)] = -1
        elif not offer_split(queue, node_at(growth, number).gain, 2, <void*><Py_ssize_t>number):
            fail(growth.threads, OUT_OF_MEMORY)


cdef Node* new_nodes(Growth* growth, Py_ssize_t n) noexcept nogil:
    """Add so many leaves, with room for their ranges. NULL when memory runs out."""
    cdef Node* nodes = <Node*>append(growth.nodes, n * sizeof(Node))
    cdef size_t ranges_size = n_nodes_in(growth.nodes) * growth.segments.n_segments * sizeof(Range)
    cdef Py_ssize_t i
    if nodes == NULL or reserve(&growth.segments.ranges, ranges_size) == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return NULL
    memset(nodes, 0, n * sizeof(Node))
    for i in range(n):
        nodes[i].first_child = nodes[i].column = -1
    return nodes


cdef bint add_children(Growth* growth, int32_t number) noexcept nogil:
    cdef Node* children = new_nodes(growth, 2)
    cdef Node* parent = node_at(growth, number)
    cdef int side, direction
    if children == NULL:
        return False
    parent.first_child = <int32_t>n_nodes_in(growth.nodes) - 2
    direction = 0 if growth.directions == NULL else growth.directions[parent.column]
    for side in range(2):
        children[side].depth, children[side].seed = parent.depth + 1, child_seed(parent.seed, side)
        children[side].n_rows = parent.n_rows - parent.left_rows if side else parent.left_rows
        children[side].lower, children[side].upper = parent.lower, parent.upper
        if direction == 2 * side - 1:
            children[side].lower = parent.middle_step
        elif direction != 0:
            children[side].upper = parent.middle_step
    return True


cdef void split_leaf(Growth* growth, BestFirst* queue, int32_t number) noexcept nogil:
    if not add_children(growth, number):
        return
    cdef const Node* parent = node_at(growth, number)
    cdef int32_t small = parent.first_child + (2 * parent.left_rows > parent.n_rows)
    cdef int32_t large = 2 * parent.first_child + 1 - small
    cdef Py_ssize_t slot = slot_of(&growth.store, number)
    find_sides(growth, number)
    if limits_interactions(&growth.choice):
        if not follow_split(&growth.choice, number, parent.first_child, parent.column):
            fail(growth.threads, OUT_OF_MEMORY)
            return
        list_lanes(growth)
    if queue.leaves_left == 0 or not can_split(growth, large):
        if slot >= 0:
            growth.store.owners[slot] = -1
        examine(growth, queue, number, -1, -1)
    elif slot >= 0:
        growth.store.owners[slot] = large
        examine(growth, queue, number, small, large)
    else:  # the offers are made in the same order as above, so that the store's size plays no part in ties
        examine(growth, queue, number, small if can_split(growth, small) else -1, -1)
        examine(growth, queue, -1, large, -1)


cdef void fill_segment(void* context, Py_ssize_t segment, int worker) noexcept nogil:
    cdef const Root* root = <const Root*>context
    fill_root(&root.growth.segments, segment, root.row_share, root.seed, root.growth.workers[worker].spare)


cdef int64_t draw_root(Growth* growth, double row_share, uint64_t seed) noexcept nogil:
    """Put the rows in node 0, and return how many of them the tree grows on."""
    cdef Root root = Root(growth, row_share, scramble(seed))
    cdef int64_t n_rows = 0
    cdef Py_ssize_t segment
    share(growth, fill_segment, &root, growth.segments.n_segments, growth.segments.n_training // 4)
    if has_failed(growth):
        return 0
    for segment in range(growth.segments.n_counted):
        n_rows += ranges_of(&growth.segments, 0)[segment].n
    add_across(growth, &n_rows, 1)
    return n_rows


cdef void grow_leaves(
    Growth* growth, double largest_step, double row_share, uint64_t seed, uint64_t row_seed
) noexcept nogil:
    """Grow into the empty `growth.nodes`. If the draw of rows is empty, all are taken."""
    cdef BestFirst queue = start_best_first(growth.max_leaves)
    cdef Node* root = new_nodes(growth, 1)
    cdef bint fits = True
    if root == NULL or not start_choice(&growth.choice, seed):
        fail(growth.threads, OUT_OF_MEMORY)
        return
    root.lower, root.upper, root.seed = -largest_step, largest_step, child_seed(seed, 0)
    root.n_rows = draw_root(growth, row_share, row_seed)
    if root.n_rows == 0:
        root.n_rows = draw_root(growth, 1, row_seed)
    memset(growth.store.owners, 0xFF, sizeof(growth.store.owners))
    list_lanes(growth)
    if can_split(growth, 0):
        examine(growth, &queue, -1, 0, -1)
    while queue.heap.size > 0 and queue.leaves_left > 0 and not has_failed(growth):
        split_leaf(growth, &queue, <int32_t><Py_ssize_t>take_best(&queue, &fits))
    release(&queue.heap)


cdef void sum_segment(void* context, Py_ssize_t segment, int worker) noexcept nogil:
    cdef const LeafPass* job = <const LeafPass*>context
    cdef const Growth* growth = job.growth
    cdef Sums* sums = <Sums*>growth.workers[worker].leaf_sums.data
    cdef Py_ssize_t node
    cdef Range own
    for node in range(n_nodes_in(growth.nodes)):
        if node_at(growth, node).first_child < 0:
            own = ranges_of(&growth.segments, node)[segment]
            sum_rows(
                growth.counting.gradients, job.units, growth.segments.rows + own.start, own.n,
                sums + node * growth.rules.n_outputs,
            )


cdef Sums* sum_leaves(Growth* growth, Units units) noexcept nogil:
    """By node and output, the sums of each leaf in these units. They last until the next tree. NULL on failure."""
    cdef LeafPass job = LeafPass(growth, &units, NULL, NULL)
    cdef Py_ssize_t i, n = n_nodes_in(growth.nodes) * growth.rules.n_outputs
    cdef const Sums* others
    cdef int number
    for number in range(growth.threads.size):
        if reserve(&growth.workers[number].leaf_sums, n * sizeof(Sums)) == NULL:
            fail(growth.threads, OUT_OF_MEMORY)
            return NULL
        memset(growth.workers[number].leaf_sums.data, 0, n * sizeof(Sums))
    share(growth, sum_segment, &job, growth.segments.n_counted, growth.segments.n_training * growth.rules.n_outputs)
    cdef Sums* sums = <Sums*>growth.workers.leaf_sums.data
    for number in range(1, growth.threads.size):
        others = <const Sums*>growth.workers[number].leaf_sums.data
        for i in range(n):
            sums[i].neg_gradient += others[i].neg_gradient
            sums[i].packed += others[i].packed
    add_across(growth, &sums.neg_gradient, 2 * n)
    return sums


cdef void add_to_segments(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """An item is a counted segment and those beside it, whose rows share its cache lines."""
    cdef const LeafPass* job = <const LeafPass*>context
    cdef const Growth* growth = job.growth
    cdef Py_ssize_t i, k, node, segment = item, n_outputs = growth.rules.n_outputs
    cdef const uint32_t* rows
    cdef double* raw
    cdef double value
    cdef Range own
    while segment < growth.segments.n_segments:
        for k in range(n_outputs):
            raw = job.raw + k * growth.layout.n_rows
            for node in range(n_nodes_in(growth.nodes)):
                if node_at(growth, node).first_child < 0:
                    own, value = ranges_of(&growth.segments, node)[segment], job.values[node * n_outputs + k]
                    rows = growth.segments.rows + own.start
                    for i in range(<Py_ssize_t>own.n):
                        raw[rows[i]] += value
        segment += growth.segments.n_counted


cdef void add_leaves(Growth* growth, const double* values, double* raw) noexcept nogil:
    """Add each leaf's `values` to the `raw` scores, which are (outputs, rows), of all its rows."""
    cdef LeafPass job = LeafPass(growth, &growth.counting.units, values, raw)
    share(growth, add_to_segments, &job, growth.segments.n_counted, growth.segments.n_training * growth.rules.n_outputs)
