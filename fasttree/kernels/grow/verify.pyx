"""In the checked build: whether each split does to its node's rows what the search said it would."""

from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport BLEND, C45, MISSING_LEFT, SAW_MISSING, SUBSET, WRONG_SPLIT, is_listed
from fasttree.kernels.grow.growth cimport nth_record
from fasttree.kernels.split.node cimport Summary, sums_of
from fasttree.kernels.split.problem cimport Problem
from fasttree.kernels.table.source cimport read_cell


cdef void verify_sides(Growth* growth, const Split* split, const Node* children) noexcept nogil:
    """Fail unless each row of a CART node's two children is on the side that predicting it would take."""
    cdef bint goes_left, missing_left = (split.route & MISSING_LEFT) != 0
    cdef Py_ssize_t i, side
    cdef double value
    for side in range(2):
        for i in range(children[side].n):
            value = read_cell(
                growth.problem.cells, children[side].packed_rows[i] & children.target.row_mask, split.column
            )
            if value != value:
                goes_left = missing_left
            elif split.route & SUBSET:
                goes_left = is_listed(split.levels, value) != missing_left
            else:
                goes_left = value <= split.threshold
            if goes_left == side:
                fail(growth.threads, WRONG_SPLIT)


cdef void verify_gain(Growth* growth, const Record* record) noexcept nogil:
    """Fail unless the losses of the children, which were summarised from their rows, give the split's gain."""
    cdef const Problem* problem = &growth.problem
    cdef double excess = record.summary.loss - record.split.gain
    cdef double slack = 1e-6 * (abs(record.summary.loss) + record.split.gain)
    cdef Py_ssize_t branch
    cdef const Summary* child
    cdef bint divides_rows = record.split.route & BLEND and record.split.route & SAW_MISSING
    if divides_rows or problem.columns[record.split.column].cross_fitted:
        return  # these gains are not over all the rows
    for branch in range(record.split.n_branches):
        child = &nth_record(growth, record.children, branch).summary
        if not problem.target.n_classes and child.weight < 1e-9 * record.summary.weight:
            return  # the search finds a side's sums by subtraction, in whose rounding these are lost
        excess -= child.loss
    if problem.target.n_classes:
        slack += 1e-9 * record.summary.weight + 64 * problem.target.negligible
    elif problem.target.criterion.needs_sum:  # a deviance is a small difference of terms as large as the sum
        slack += 1e-12 * sums_of(&record.summary)[0]
    # C4.5 pays for its choice of cuts, so its gains may be less.
    if excess < -slack or (excess > slack and problem.learner != C45):
        fail(growth.threads, WRONG_SPLIT)
