"""All the subtrees that lookahead has tried, and the best tree of each size that can be put together from them."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from fasttree.kernels.base.types cimport SUBSET
from fasttree.kernels.grow.growth cimport new_records, nth_record, record_size
from fasttree.kernels.split.node cimport Summary, Target, sums_of, zeroed

cdef double TIE = 1e-11  # relative, as between splits


cdef double leaf_loss(const Target* target, const Objective* objective, const Summary* summary) noexcept nogil:
    """Return the objective's loss for a node as a leaf."""
    cdef const double* sums = sums_of(summary)
    cdef double error, least = INFINITY
    cdef Py_ssize_t actual, predicted
    if target.n_classes == 0:
        return summary.loss
    for predicted in range(target.n_classes):
        if objective.costs == NULL:
            error = summary.weight - sums[predicted]
        else:
            error = 0
            for actual in range(target.n_classes):
                error += sums[actual] * objective.costs[actual * target.n_classes + predicted]
        least = min(least, error)
    return objective.error_share * least + objective.impurity_share * summary.loss


cdef inline double loss_with(const TriedNode* tried, int leaves) noexcept nogil:
    return tried.losses[min(leaves, tried.size) - 1]


cdef inline Allotment no_allotment(TriedSplit* choice, double loss) noexcept nogil:
    cdef Allotment allotment
    allotment.choice = choice
    allotment.loss = loss
    allotment.leaves[0] = 0
    allotment.leaves[1] = 0
    return allotment


cdef Allotment allot_leaves(TriedSplit* choice, int leaves) noexcept nogil:
    """The best way to share at least 2 leaves between the children."""
    cdef Allotment allotment = no_allotment(choice, INFINITY)
    cdef double loss
    cdef int left
    leaves = min(leaves, choice.children[0].size + choice.children[1].size)
    for left in range(max(1, leaves - choice.children[1].size), min(leaves - 1, choice.children[0].size) + 1):
        loss = choice.penalty + loss_with(choice.children[0], left) + loss_with(choice.children[1], leaves - left)
        if loss < allotment.loss:
            allotment.loss = loss
            allotment.leaves[0] = left
            allotment.leaves[1] = leaves - left
    return allotment


cdef Allotment best_allotment(const TriedNode* tried, int leaves) noexcept nogil:
    """Return the best use of so many leaves at a node. On a tie a leaf wins, and then the choice tried first."""
    cdef TriedSplit* choice = tried.choices if leaves > 1 else NULL
    cdef Allotment allotment, best = no_allotment(NULL, tried.losses[0])
    while choice != NULL:
        allotment = allot_leaves(choice, leaves)
        if allotment.loss < best.loss - TIE * abs(tried.losses[0]):
            best = allotment
        choice = choice.next
    return best


cdef bint tabulate(Worker* worker, TriedNode* tried, int most) noexcept nogil:
    """Bring `losses` up to date with the choices, for up to `most` leaves. False when memory runs out."""
    cdef const TriedSplit* choice = tried.choices
    cdef int leaves, size = tried.size
    while choice != NULL:
        size = max(size, min(most, choice.children[0].size + choice.children[1].size))
        choice = choice.next
    cdef double* losses = <double*>zeroed(&worker.scratch, 8 * size) if size > tried.size else tried.losses
    if losses == NULL:
        return False
    losses[0] = tried.losses[0]
    tried.losses = losses
    tried.size = size
    for leaves in range(2, size + 1):
        losses[leaves - 1] = min(losses[leaves - 2], best_allotment(tried, leaves).loss)
    return True


cdef TriedNode* keep_subtree(
    Growth* growth, Worker* worker, const Objective* objective, const Record* record
) noexcept nogil:
    """Return a grown subtree as tried nodes with one choice each; NULL when memory runs out."""
    cdef TriedNode* tried = <TriedNode*>zeroed(&worker.scratch, sizeof(TriedNode) + sizeof(TriedSplit) + 8)
    if tried == NULL:
        return NULL
    cdef TriedSplit* choice = <TriedSplit*>(tried + 1)
    tried[0] = TriedNode(record, NULL, <double*>(choice + 1), 1)
    tried.losses[0] = leaf_loss(&growth.problem.target, objective, &record.summary)
    if record.children == NULL:
        return tried
    cdef double fall = record.summary.loss, objective_fall = tried.losses[0]
    cdef int side
    for side in range(2):
        choice.children[side] = keep_subtree(growth, worker, objective, nth_record(growth, record.children, side))
        if choice.children[side] == NULL:
            return NULL
        fall -= choice.children[side].record.summary.loss
        objective_fall -= choice.children[side].losses[0]
    choice.split, tried.choices = record.split, choice
    if not growth.problem.columns[record.split.column].cross_fitted:
        choice.split.gain = max(fall, 0.0)
    elif fall > record.split.gain:
        choice.penalty = (1 - record.split.gain / fall) * max(objective_fall, 0.0)
    return tried if tabulate(worker, tried, 0x7FFFFFFF) else NULL


cdef bint write_best(Growth* growth, const TriedNode* tried, int leaves, Record* out) noexcept nogil:
    """Write the smallest of the best trees to `out` and new records of the first worker. False without memory."""
    leaves = min(leaves, tried.size)
    while leaves > 1 and tried.losses[leaves - 2] <= tried.losses[leaves - 1] + TIE * abs(tried.losses[0]):
        leaves -= 1
    cdef Allotment allotment = best_allotment(tried, leaves)
    memcpy(out, tried.record, record_size(growth))
    out.children = NULL
    if allotment.choice == NULL:
        return True
    out.split = allotment.choice.split
    out.children = new_records(growth, growth.workers, 2)
    if out.split.route & SUBSET:
        growth.workers.n_levels += 1 + out.split.levels[0]
    return (
        out.children != NULL and write_best(growth, allotment.choice.children[0], allotment.leaves[0], out.children)
        and write_best(growth, allotment.choice.children[1], allotment.leaves[1], nth_record(growth, out.children, 1))
    )
