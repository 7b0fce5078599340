"""C4.5's error-based pruning with subtree raising, for any classification tree.

The training rows are sent down the tree again, since raising a subtree gives it new rows. A node's
rows are a range of one array, which is put in the order of its branches. Only a child that takes
a share of rows with a gap gets a copy, at the end of the array, for as long as it is visited.
"""

from libc.math cimport INFINITY, pow, sqrt
from libc.stdint cimport int32_t, uint32_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport Buffer, address, append, release, reserve
from fasttree.kernels.base.team cimport Team, Threads, fail, run, stopped
from fasttree.kernels.base.types cimport MULTIWAY, OUT_OF_MEMORY, SAW_MISSING, SUBSET, c45_epsilon
from fasttree.kernels.grow.division cimport Branch, Item, add_items, share_out, sort_into_branches, start_of, take_share
from fasttree.kernels.split.node cimport Weights, no_weights
from fasttree.kernels.table.source cimport Cells, Source, all_finite, read_rows
from fasttree.kernels.tree.routing cimport Routing, branch_of, n_children, read_routing

cdef double EPSILON = c45_epsilon()
cdef double MARGIN = 0.1  # the simpler tree is taken unless it makes this many more errors

cdef enum:
    BLOCK = 256

cdef enum:  # what a visit is for
    PRUNE
    TRY_ALL    # estimate a subtree's errors if it had these rows instead of its own,
    TRY_EXTRA  # or the change in them if it had these as well

cdef struct Visit:
    Py_ssize_t node
    Py_ssize_t start
    Py_ssize_t n
    Py_ssize_t n_missing    # at the end of the range
    Py_ssize_t next_branch
    size_t branches         # the sizes to cut the buffers back to
    size_t items

cdef struct Pruning:
    Threads* threads
    Routing routing
    const Cells* cells
    const int32_t* labels
    Weights weights
    Py_ssize_t n_classes
    double confidence
    double z
    bint raising
    double* counts    # by node: class weights, then class rows
    double* errors    # estimated, of the pruned subtree
    uint8_t* divided  # the subtree divides some row
    uint8_t* pruned   # the subtree is done
    int32_t* origin   # the node whose split this one has
    Subtree* subtrees

cdef struct Subtree:
    Py_ssize_t node
    Buffer items

cdef struct Pruner:
    Pruning* job
    int worker
    Py_ssize_t work
    Buffer items
    Buffer spare
    Buffer branches
    Buffer visits
    Buffer sums


cdef double extra_errors(const Pruning* job, double n, double errors) noexcept nogil:
    """How far the upper confidence limit of a leaf's errors lies above those seen."""
    cdef double none, rate, z2 = job.z * job.z
    if errors < 1:
        none = n * (1 - pow(job.confidence, 1 / n))
        return none if errors == 0 else none + errors * (extra_errors(job, n, 1) - none)
    if errors + 0.5 >= n:
        return max(n - errors, 0.0)
    rate = (errors + 0.5) / n
    return n * (rate + z2 / (2 * n) + job.z * sqrt(rate * (1 - rate) / n + z2 / (4 * n * n))) / (1 + z2 / n) - errors


cdef inline double total(const Pruning* job, const double* sums) noexcept nogil:
    cdef double weight = 0
    cdef Py_ssize_t k
    for k in range(job.n_classes):
        weight += sums[k]
    return weight


cdef double leaf_errors(const Pruning* job, const double* sums) noexcept nogil:
    cdef double majority = 0, weight = total(job, sums)
    cdef Py_ssize_t k
    if weight < EPSILON:
        return 0
    for k in range(job.n_classes):
        majority = max(majority, sums[k])
    return weight - majority + (extra_errors(job, weight, weight - majority) if job.confidence <= 0.5 else 0)


cdef inline double* counts_of(const Pruning* job, Py_ssize_t node) noexcept nogil:
    return job.counts + 2 * job.n_classes * node


cdef inline void count_items(const Pruning* job, const Item* items, Py_ssize_t n, double* sums) noexcept nogil:
    add_items(items, n, job.weights, job.n_classes, sums, sums + job.n_classes)


cdef bint find_branches(
    const Pruning* job, Py_ssize_t node, const Item* items, Py_ssize_t n, uint32_t* found
) noexcept nogil:
    """Each item's branch, or for a divided one the number of branches. Says whether any has a gap."""
    cdef double values[BLOCK]
    cdef double threshold = job.routing.threshold[node]
    cdef Py_ssize_t i, branch, size, start = 0, n_branches = n_children(&job.routing, node)
    cdef bint finite, has_gap = False
    while start < n:
        size = min(n - start, <Py_ssize_t>BLOCK)
        for i in range(size):
            found[i] = items[start + i].packed_row
        read_rows(job.cells, job.routing.feature[node], found, 0xFFFFFFFFU, size, values)
        finite = all_finite(values, False, size)
        has_gap |= not finite
        if finite and not job.routing.route[node] & (SUBSET | MULTIWAY):
            for i in range(size):
                found[i] = values[i] > threshold
        else:
            for i in range(size):
                branch = branch_of(&job.routing, node, values[i])
                found[i] = <uint32_t>(branch if branch >= 0 else n_branches)
        found += size
        start += size
    return has_gap


cdef Py_ssize_t sort_into_two(Item* items, Py_ssize_t n, const uint32_t* found, Item* right) noexcept nogil:
    cdef Py_ssize_t i, n_right = 0
    for i in range(n):
        items[i - n_right] = right[n_right] = items[i]
        n_right += found[i]
    memcpy(items + n - n_right, right, n_right * sizeof(Item))
    return n - n_right


cdef bint order_items(Pruner* pruner, Visit* visit, int purpose) noexcept nogil:
    """Order the visit's rows, and push the end and the share of each branch."""
    cdef const Pruning* job = pruner.job
    cdef Py_ssize_t i, n_branches = n_children(&job.routing, visit.node), first = job.routing.first_child[visit.node]
    cdef Branch* branches = <Branch*>append(&pruner.branches, (n_branches + 2) * sizeof(Branch))
    cdef Item* spare = <Item*>reserve(&pruner.spare, visit.n * (sizeof(Item) + 4))
    cdef Item* items = <Item*>pruner.items.data + visit.start
    if branches == NULL or spare == NULL:
        return False
    cdef uint32_t* found = <uint32_t*>(spare + visit.n)
    cdef bint has_gap = find_branches(job, visit.node, items, visit.n, found)
    if purpose == PRUNE and has_gap:
        job.routing.route[visit.node] |= SAW_MISSING
    if not has_gap and not job.routing.route[visit.node] & MULTIWAY:
        branches[0] = Branch(sort_into_two(items, visit.n, found, spare), 0)
        branches[1] = Branch(visit.n, 0)
        return True
    memcpy(spare, items, visit.n * sizeof(Item))
    visit.n_missing = sort_into_branches(spare, found, visit.n, n_branches, branches, items)
    if visit.n_missing > 0:
        if purpose == TRY_EXTRA:
            for i in range(n_branches):
                branches[i].share = total(job, counts_of(job, first + i))
        share_out(items, job.weights, n_branches, EPSILON, branches)
    return True


cdef double count_children(Pruner* pruner, const Visit* visit, int purpose) noexcept nogil:
    """When pruning, renew the children's counts. When trying, return the errors of those that are leaves."""
    cdef const Pruning* job = pruner.job
    cdef const Branch* branches = <const Branch*>(pruner.branches.data + visit.branches)
    cdef const Item* items = <const Item*>pruner.items.data + visit.start
    cdef Py_ssize_t k, branch, child, start = 0, width = 2 * job.n_classes
    cdef double* gaps = <double*>pruner.sums.data
    cdef double* sums
    cdef double errors = 0
    cdef bint is_leaf
    memset(gaps, 0, 8 * width)
    count_items(job, items + visit.n - visit.n_missing, visit.n_missing, gaps)
    for branch in range(n_children(&job.routing, visit.node)):
        child = job.routing.first_child[visit.node] + branch
        is_leaf = job.routing.first_child[child] < 0
        if purpose == PRUNE or (is_leaf and (branches[branch].end > start or branches[branch].share > 0)):
            sums = counts_of(job, child) if purpose == PRUNE else gaps + width
            for k in range(width):
                sums[k] = branches[branch].share * gaps[k] + (counts_of(job, child)[k] if purpose == TRY_EXTRA else 0)
            count_items(job, items + start, branches[branch].end - start, sums)
            if purpose != PRUNE:
                errors += leaf_errors(job, sums) - (job.errors[child] if purpose == TRY_EXTRA else 0)
            elif is_leaf:
                job.errors[child] = leaf_errors(job, sums)
                job.divided[child] = False
        start = branches[branch].end
    return errors


cdef bint copy_items(Pruner* pruner, Py_ssize_t start, Py_ssize_t n, double factor) noexcept nogil:
    cdef Item* copies = <Item*>append(&pruner.items, n * sizeof(Item))
    if copies != NULL:
        take_share(<Item*>pruner.items.data + start, n, factor, copies)
    return copies != NULL


cdef inline Visit* top(const Pruner* pruner) noexcept nogil:
    return <Visit*>(pruner.visits.data + pruner.visits.size) - 1


cdef bint enter(
    Pruner* pruner, Py_ssize_t node, Py_ssize_t start, Py_ssize_t n, size_t items, int purpose, double* errors
) noexcept nogil:
    cdef Visit* visit = <Visit*>append(&pruner.visits, sizeof(Visit))
    if visit == NULL:
        return False
    visit[0] = Visit(node, start, n, 0, 0, pruner.branches.size, items)
    pruner.work += n + 16
    if pruner.work > 1 << 16:
        pruner.work = 0
        if stopped(pruner.job.threads, pruner.worker):
            return False
    if not order_items(pruner, visit, purpose):
        return False
    errors[0] += count_children(pruner, visit, purpose)
    return True


cdef void leave(Pruner* pruner) noexcept nogil:
    pruner.branches.size = top(pruner).branches
    pruner.items.size = top(pruner).items
    pruner.visits.size -= sizeof(Visit)


cdef int enter_next_child(Pruner* pruner, int purpose, double* errors) noexcept nogil:
    """Enter the top visit's next inner child: 1, or 0 if none is left, or -1 on failure."""
    cdef const Pruning* job = pruner.job
    cdef Visit* visit = top(pruner)
    cdef const Branch* branches = <const Branch*>(pruner.branches.data + visit.branches)
    cdef Py_ssize_t branch, child, start, n
    cdef size_t items = pruner.items.size
    while visit.next_branch < n_children(&job.routing, visit.node):
        branch = visit.next_branch
        visit.next_branch += 1
        child = job.routing.first_child[visit.node] + branch
        start = visit.start + start_of(branches, branch)
        n = visit.start + branches[branch].end - start
        if job.routing.first_child[child] < 0 or (purpose != PRUNE and n == 0 and branches[branch].share == 0):
            continue
        if purpose == PRUNE and job.pruned[child]:
            job.pruned[child] = False  # if an ancestor raises it, it is pruned again
            continue
        if branches[branch].share > 0:
            if not (
                copy_items(pruner, start, n, 1)
                and copy_items(pruner, visit.start + visit.n - visit.n_missing, visit.n_missing, branches[branch].share)
            ):
                return -1
            start = items // sizeof(Item)
            n += visit.n_missing
        return 1 if enter(pruner, child, start, n, items, purpose, errors) else -1
    return 0


cdef double errors_if_raised(Pruner* pruner, Py_ssize_t branch) noexcept nogil:
    """The errors of a child's subtree with all the top visit's rows; infinite on failure."""
    cdef const Pruning* job = pruner.job
    cdef Visit visit = top(pruner)[0]
    cdef const Branch* branches = <const Branch*>(pruner.branches.data + visit.branches)
    cdef Py_ssize_t child = job.routing.first_child[visit.node] + branch
    cdef Py_ssize_t before = start_of(branches, branch), after = branches[branch].end
    cdef Py_ssize_t n_known = visit.n - visit.n_missing, start = pruner.items.size // sizeof(Item)
    cdef size_t floor = pruner.visits.size
    # Where the subtree divides none of its own rows, they stay where they are.
    cdef int entered, purpose = TRY_ALL if job.divided[child] else TRY_EXTRA
    cdef double errors = 0 if purpose == TRY_ALL else job.errors[child]
    if purpose == TRY_ALL:
        entered = copy_items(pruner, visit.start, visit.n, 1)
    else:
        entered = (
            copy_items(pruner, visit.start, before, 1)
            and copy_items(pruner, visit.start + after, n_known - after, 1)
            and copy_items(pruner, visit.start + n_known, visit.n_missing, 1 - branches[branch].share)
        )
    if not entered or not enter(
        pruner, child, start, pruner.items.size // sizeof(Item) - start, start * sizeof(Item), purpose, &errors
    ):
        return INFINITY
    while pruner.visits.size > floor:
        entered = enter_next_child(pruner, purpose, &errors)
        if entered < 0:
            return INFINITY
        if entered == 0:
            leave(pruner)
    return errors


cdef bint decide(Pruner* pruner) noexcept nogil:
    """Keep the top visit's split, make a leaf, or raise its heaviest child and start it again."""
    cdef Pruning* job = pruner.job
    cdef Routing* routing = &job.routing
    cdef Visit visit = top(pruner)[0]
    cdef Py_ssize_t child, node = visit.node, first = routing.first_child[node], heaviest = first
    cdef double weight, most = 0, as_tree = 0, as_raised = INFINITY, unused = 0
    cdef double as_leaf = leaf_errors(job, counts_of(job, node))
    job.divided[node] = visit.n_missing > 0
    for child in range(first, first + n_children(routing, node)):
        as_tree += job.errors[child]
        job.divided[node] |= job.divided[child]
        job.pruned[child] = False
        weight = total(job, counts_of(job, child))
        if weight > most - EPSILON:
            most = weight
            heaviest = child
    if job.raising and routing.first_child[heaviest] >= 0:  # a raised leaf is this node as a leaf
        as_raised = errors_if_raised(pruner, heaviest - first)
        if as_raised == INFINITY:
            return False
    job.errors[node] = as_tree
    if as_leaf < min(as_tree, as_raised) + MARGIN + EPSILON:
        routing.first_child[node] = -1
        job.errors[node] = as_leaf
        job.divided[node] = False
    elif as_raised < as_tree + MARGIN + EPSILON:
        routing.feature[node] = routing.feature[heaviest]
        routing.first_child[node] = routing.first_child[heaviest]
        routing.threshold[node] = routing.threshold[heaviest]
        routing.route[node] = routing.route[heaviest]
        job.origin[node] = job.origin[heaviest]
        pruner.branches.size = visit.branches
        pruner.visits.size -= sizeof(Visit)
        return enter(pruner, node, visit.start, visit.n, visit.items, PRUNE, &unused)
    leave(pruner)
    return True


cdef void close_pruner(Pruner* pruner, bint succeeded) noexcept nogil:
    if not succeeded and pruner.job.threads.status == 0:
        fail(pruner.job.threads, OUT_OF_MEMORY)
    release(&pruner.items)
    release(&pruner.spare)
    release(&pruner.branches)
    release(&pruner.visits)
    release(&pruner.sums)


cdef bint open_pruner(Pruner* pruner, Pruning* job, int worker, Subtree* subtree) noexcept nogil:
    cdef double unused = 0
    memset(pruner, 0, sizeof(Pruner))
    pruner.job = job
    pruner.worker = worker
    pruner.items = subtree.items
    subtree.items = Buffer(NULL, 0, 0)
    return reserve(&pruner.sums, 32 * job.n_classes) != NULL and enter(
        pruner, subtree.node, 0, pruner.items.size // sizeof(Item), 0, PRUNE, &unused
    )


cdef void prune_subtree(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Pruning* job = <Pruning*>context
    cdef Pruner pruner
    cdef double unused = 0
    cdef int entered
    cdef bint ok = open_pruner(&pruner, job, worker, &job.subtrees[item])
    while ok and pruner.visits.size > 0:
        entered = enter_next_child(&pruner, PRUNE, &unused)
        ok = entered > 0 or (entered == 0 and decide(&pruner))
    job.pruned[job.subtrees[item].node] = True
    close_pruner(&pruner, ok)


cdef void find_subtrees(Pruning* job, Subtree* root, Py_ssize_t most_rows, Buffer* found) noexcept nogil:
    """List subtrees of at most `most_rows` rows, with copies of these, for threads to prune first."""
    cdef Pruner pruner
    cdef Subtree* subtree
    cdef double unused = 0
    cdef Py_ssize_t budget = 64 * most_rows
    cdef int entered
    cdef bint ok = open_pruner(&pruner, job, 0, root)
    while ok and pruner.visits.size > 0 and budget > 0:
        entered = enter_next_child(&pruner, PRUNE, &unused)
        ok = entered >= 0
        if entered > 0 and top(&pruner).n > most_rows:
            continue
        if entered > 0:
            subtree = <Subtree*>append(found, sizeof(Subtree))
            ok = subtree != NULL
            if ok:
                subtree[0] = Subtree(top(&pruner).node, Buffer(NULL, 0, 0))
                ok = append(&subtree.items, top(&pruner).n * sizeof(Item)) != NULL
            if ok:
                memcpy(subtree.items.data, <Item*>pruner.items.data + top(&pruner).start, subtree.items.size)
                budget -= top(&pruner).n
        if ok:
            leave(&pruner)
    close_pruner(&pruner, ok)


cdef bint all_rows(const Pruning* job, Subtree* root) noexcept nogil:
    cdef Item* items = <Item*>append(&root.items, job.cells.n_rows * sizeof(Item))
    cdef Py_ssize_t row
    if items == NULL:
        fail(job.threads, OUT_OF_MEMORY)
        return False
    for row in range(job.cells.n_rows):
        items[row] = Item(<uint32_t>row, job.labels[row], 1)
    return True


cdef void prune_tree(Pruning* job) noexcept nogil:
    cdef Subtree root = Subtree(0, Buffer(NULL, 0, 0))
    cdef Buffer found = Buffer(NULL, 0, 0)
    cdef Py_ssize_t i
    if not all_rows(job, &root):
        return
    count_items(job, <Item*>root.items.data, job.cells.n_rows, job.counts)
    # The subtrees depend on the table alone, so sums are added in one order for any number of threads.
    if job.cells.n_rows > 4096:
        find_subtrees(job, &root, job.cells.n_rows // 8, &found)
        job.subtrees = <Subtree*>found.data
        run(job.threads, prune_subtree, job, found.size // sizeof(Subtree))
        for i in range(<Py_ssize_t>(found.size // sizeof(Subtree))):
            release(&job.subtrees[i].items)
        release(&found)
        all_rows(job, &root)
    job.subtrees = &root
    run(job.threads, prune_subtree, job, 1)
    release(&root.items)


def prune_by_errors(
    tree, Source source not None, labels, weights, double confidence, double z, bint raising, Team team not None
):
    """Prune the tree's own routing arrays in place, leaving unreachable nodes in them.

    `z` is the normal quantile of 1 - confidence. Returns each node's class weights and class rows,
    and the node whose split it now has.
    """
    cdef Pruning job
    read_routing(&job.routing, tree)
    cdef Py_ssize_t n_nodes = job.routing.n_nodes
    job.n_classes = tree.value.shape[1]
    counts = np.zeros((n_nodes, 2, job.n_classes))
    errors = np.zeros(n_nodes)
    flags = np.zeros((2, n_nodes), dtype=np.uint8)
    origin = np.arange(n_nodes, dtype=np.int32)
    job.threads = &team.threads
    job.cells = &source.cells
    job.labels = <const int32_t*>address(labels, "int32", source.n_rows)
    job.weights = no_weights()
    if weights is not None:
        job.weights = Weights(<const double*>address(weights, "float64", source.n_rows), 0xFFFFFFFFU, 0, False)
    job.confidence = confidence
    job.z = z
    job.raising = raising
    job.counts = <double*>address(counts, "float64", 0)
    job.errors = <double*>address(errors, "float64", 0)
    job.divided = <uint8_t*>address(flags, "uint8", 0)
    job.pruned = job.divided + n_nodes
    job.origin = <int32_t*>address(origin, "int32", 0)
    if job.routing.first_child[0] < 0:
        raise ValueError("a tree of one leaf has nothing to prune")
    with nogil:
        prune_tree(&job)
    team.check()
    return counts[:, 0], counts[:, 1], origin


def estimated_errors(double n, double errors, double confidence, double z):
    """A leaf's errors as pruning estimates them, from its weight and the weight it gets wrong."""
    cdef Pruning job
    job.confidence = confidence
    job.z = z
    return errors + extra_errors(&job, n, errors)
