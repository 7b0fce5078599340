"""All the subtrees that lookahead has tried, and the best tree of each size that can be put together from them."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from fasttree.kernels.base.types cimport SUBSET
from fasttree.kernels.grow.growth cimport new_records, nth_record, record_size
from fasttree.kernels.split.node cimport Summary, Target, sums_of, zeroed

cdef double TIE = 1e-11  # relative, as between splits


cdef double leaf_loss(const Target* target, const Judge* judge, const Summary* summary) noexcept nogil:
    cdef const double* sums = sums_of(summary)
    cdef double error, least = INFINITY
    cdef Py_ssize_t actual, predicted
    if target.n_classes == 0:
        return summary.loss
    for predicted in range(target.n_classes):
        error = summary.weight - sums[predicted] if judge.costs == NULL else 0
        for actual in range(target.n_classes if judge.costs != NULL else 0):
            error += sums[actual] * judge.costs[actual * target.n_classes + predicted]
        least = min(least, error)
    return judge.error_share * least + judge.impurity_share * summary.loss


cdef inline double loss_with(const Option* option, int leaves) noexcept nogil:
    return option.losses[min(leaves, option.size) - 1]


cdef inline Plan no_plan(Choice* choice, double loss) noexcept nogil:
    cdef Plan plan
    plan.choice, plan.loss, plan.leaves[0], plan.leaves[1] = choice, loss, 0, 0
    return plan


cdef Plan plan_of(Choice* choice, int leaves) noexcept nogil:
    """The best way to share at least 2 leaves between the children."""
    cdef Plan plan = no_plan(choice, INFINITY)
    cdef double loss
    cdef int left
    leaves = min(leaves, choice.children[0].size + choice.children[1].size)
    for left in range(max(1, leaves - choice.children[1].size), min(leaves - 1, choice.children[0].size) + 1):
        loss = choice.penalty + loss_with(choice.children[0], left) + loss_with(choice.children[1], leaves - left)
        if loss < plan.loss:
            plan.loss, plan.leaves[0], plan.leaves[1] = loss, left, leaves - left
    return plan


cdef Plan best_plan(const Option* option, int leaves) noexcept nogil:
    """On a tie a leaf wins, and then the choice that was tried first."""
    cdef Choice* choice = option.choices if leaves > 1 else NULL
    cdef Plan plan, best = no_plan(NULL, option.losses[0])
    while choice != NULL:
        plan = plan_of(choice, leaves)
        if plan.loss < best.loss - TIE * abs(option.losses[0]):
            best = plan
        choice = choice.next
    return best


cdef bint tabulate(Worker* worker, Option* option, int most) noexcept nogil:
    """Bring `losses` up to date with the choices, for up to `most` leaves. False when memory runs out."""
    cdef const Choice* choice = option.choices
    cdef int leaves, size = option.size
    while choice != NULL:
        size, choice = max(size, min(most, choice.children[0].size + choice.children[1].size)), choice.next
    cdef double* losses = <double*>zeroed(&worker.scratch, 8 * size) if size > option.size else option.losses
    if losses == NULL:
        return False
    losses[0], option.losses, option.size = option.losses[0], losses, size
    for leaves in range(2, size + 1):
        losses[leaves - 1] = min(losses[leaves - 2], best_plan(option, leaves).loss)
    return True


cdef Option* options_of(Growth* growth, Worker* worker, const Judge* judge, const Record* record) noexcept nogil:
    """A grown subtree, as options with one choice each; NULL when memory runs out."""
    cdef Option* option = <Option*>zeroed(&worker.scratch, sizeof(Option) + sizeof(Choice) + 8)
    if option == NULL:
        return NULL
    cdef Choice* choice = <Choice*>(option + 1)
    option[0] = Option(record, NULL, <double*>(choice + 1), 1)
    option.losses[0] = leaf_loss(&growth.problem.target, judge, &record.summary)
    if record.children == NULL:
        return option
    cdef double fall = record.summary.loss, judged_fall = option.losses[0]
    cdef int side
    for side in range(2):
        choice.children[side] = options_of(growth, worker, judge, nth_record(growth, record.children, side))
        if choice.children[side] == NULL:
            return NULL
        fall -= choice.children[side].record.summary.loss
        judged_fall -= choice.children[side].losses[0]
    choice.split, option.choices = record.split, choice
    if not growth.problem.columns[record.split.column].cross_fitted:
        choice.split.gain = max(fall, 0.0)
    elif fall > record.split.gain:
        choice.penalty = (1 - record.split.gain / fall) * max(judged_fall, 0.0)
    return option if tabulate(worker, option, 0x7FFFFFFF) else NULL


cdef bint write_best(Growth* growth, const Option* option, int leaves, Record* out) noexcept nogil:
    """The best tree, and of those the smallest, in new records of the first worker."""
    leaves = min(leaves, option.size)
    while leaves > 1 and option.losses[leaves - 2] <= option.losses[leaves - 1] + TIE * abs(option.losses[0]):
        leaves -= 1
    cdef Plan plan = best_plan(option, leaves)
    memcpy(out, option.record, record_size(growth))
    out.children = NULL
    if plan.choice == NULL:
        return True
    out.split, out.children = plan.choice.split, new_records(growth, growth.workers, 2)
    growth.workers.n_levels += 1 + out.split.levels[0] if out.split.route & SUBSET else 0
    return (
        out.children != NULL and write_best(growth, plan.choice.children[0], plan.leaves[0], out.children)
        and write_best(growth, plan.choice.children[1], plan.leaves[1], nth_record(growth, out.children, 1))
    )
