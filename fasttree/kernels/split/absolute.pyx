"""Absolute error. A median is no sum, so this criterion brings its own losses to the scan.

The node's targets are put in order once. For a column, rows then leave that order one by one
while a pointer follows the median: constant time a row. Where uneven weights make the pointer
travel far, a Fenwick tree finds the median instead, in logarithmic time.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint8_t
from libc.string cimport memset

from fasttree.kernels.base.types cimport Entry, bit_length, key_of, make_entry
from fasttree.kernels.split.deviance cimport squared_error
from fasttree.kernels.split.node cimport Cut, Node, Scratch, Summary, extra_of, room, sums_of, weight_of
from fasttree.kernels.split.scan cimport accept, keeps_order
from fasttree.kernels.table.sort cimport sort_entries
from fasttree.kernels.table.table cimport Column, code_at

cdef enum:
    N_PARTS = 4
    MOVES_A_ROW = 16  # of the pointer, on average; beyond that the Fenwick tree is quicker

cdef double EVEN = 1e8  # the widest ratio of weights at which the pointer's running sums stay accurate
cdef double HALF_SLACK = 1e-12  # weights that should add up to exactly a half may miss it by rounding

cdef struct Ranked:
    double y
    double weight
    uint32_t row

cdef struct Medians:  # followed, for each output, by the node's rows in the order of their targets
    const int32_t* rank_of_row  # row * n_outputs + output
    bint even

cdef struct Neighbours:
    int32_t lower
    int32_t higher

cdef struct Totals:
    double weight
    double total


cdef inline Ranked* ranked_rows(const Node* node, Py_ssize_t output) noexcept nogil:
    return <Ranked*>(<Medians*>node.medians + 1) + output * node.n


cdef bint order_targets(Node* node, Scratch* scratch) noexcept nogil:
    """Set `node.medians`, which lasts until this scratch orders another node."""
    cdef Py_ssize_t i, output, n = node.n, n_outputs = node.target.n_outputs
    cdef Medians* medians = <Medians*>room(scratch, &scratch.medians, sizeof(Medians) + n * n_outputs * sizeof(Ranked))
    cdef int32_t* ranks = <int32_t*>room(scratch, &scratch.row_values, 4 * node.target.n_rows * n_outputs)
    cdef Entry* entries = <Entry*>room(scratch, &scratch.entries, 2 * n * sizeof(Entry))
    cdef const Entry* in_order
    cdef uint32_t row
    cdef double weight, lightest = INFINITY, heaviest = 0
    if medians == NULL or ranks == NULL or entries == NULL:
        return False
    node.medians = medians
    for output in range(n_outputs):
        for i in range(n):
            entries[i] = make_entry(node.target.y_ranks[node.packed_rows[i] * n_outputs + output], node.packed_rows[i])
        in_order = sort_entries(entries, entries + n, n)
        for i in range(n):
            row = <uint32_t>in_order[i]
            weight = weight_of(node, row)
            lightest = min(lightest, weight)
            heaviest = max(heaviest, weight)
            ranks[row * n_outputs + output] = <int32_t>i
            ranked_rows(node, output)[i] = Ranked(node.target.y[row * n_outputs + output], weight, row)
    medians.rank_of_row = ranks
    medians.even = heaviest <= EVEN * lightest
    return True


cdef bint summarise_absolute(Node* node, Scratch* scratch, Summary* summary) noexcept nogil:
    """Summarise a node with its median as the centre. False when memory runs out."""
    cdef double* sums = sums_of(summary)
    cdef double* centre = extra_of(node.target, summary)
    cdef Py_ssize_t i, output, n = node.n
    cdef const Ranked* rows
    cdef double below
    summary[0] = Summary(n, 0, 0, True)
    if not order_targets(node, scratch):
        return False
    for i in range(n):
        summary.weight += weight_of(node, node.packed_rows[i])
    for output in range(node.target.n_outputs):
        rows = ranked_rows(node, output)
        summary.pure &= rows[0].y == rows[n - 1].y
        i = 0
        below = rows[0].weight
        while i + 1 < n and below < summary.weight * (0.5 - HALF_SLACK):
            i += 1
            below += rows[i].weight
        centre[output] = rows[i].y
        if i + 1 < n and below <= summary.weight * (0.5 + HALF_SLACK):
            centre[output] = rows[i].y / 2 + rows[i + 1].y / 2
        sums[output] = 0
        for i in range(n):
            sums[output] += rows[i].weight * (rows[i].y - centre[output])
            summary.loss += rows[i].weight * abs(rows[i].y - centre[output])
    return True


cdef inline double loss_about(double median, Totals below, Totals whole) noexcept nogil:
    """Return the absolute error about a median, from the sums of the rows below it and of all."""
    return (whole.total - 2 * below.total) - median * (whole.weight - 2 * below.weight)


cdef bint follow_median(
    const Ranked* rows, double centre, const int32_t* ranks, Py_ssize_t n, Py_ssize_t step,
    Neighbours* links, double* losses, double* medians,
) noexcept nogil:
    """Add to `losses[i * step]` the loss of the rows from the i-th of `ranks[::step]` on; or give up."""
    cdef Py_ssize_t i, moves_left = MOVES_A_ROW * n
    cdef int32_t gone, at = 0
    cdef Totals below = Totals(0, 0), whole = Totals(0, 0)
    cdef double weight, total, is_below
    links += 1  # links[-1] and links[n] are written to and never read
    for i in range(n):
        links[i] = Neighbours(<int32_t>i - 1, <int32_t>i + 1)
        whole.weight += rows[i].weight
        whole.total += rows[i].weight * (rows[i].y - centre)
    for i in range(n):
        while below.weight >= whole.weight * (0.5 - HALF_SLACK) and links[at].lower >= 0:
            at = links[at].lower
            below.weight -= rows[at].weight
            below.total -= rows[at].weight * (rows[at].y - centre)
            moves_left -= 1
        while below.weight + rows[at].weight < whole.weight * (0.5 - HALF_SLACK) and links[at].higher < n:
            below.weight += rows[at].weight
            below.total += rows[at].weight * (rows[at].y - centre)
            at = links[at].higher
            moves_left -= 1
        if moves_left < 0:
            return False
        losses[i * step] += loss_about(rows[at].y - centre, below, whole)
        if medians != NULL:
            medians[i * step] = rows[at].y
            if below.weight + rows[at].weight <= whole.weight * (0.5 + HALF_SLACK) and links[at].higher < n:
                medians[i * step] = rows[at].y / 2 + rows[links[at].higher].y / 2
        if i + 1 == n:
            break
        gone = ranks[i * step]
        if gone == at:
            if links[at].higher < n:
                at = links[at].higher
                below.weight += rows[gone].weight
                below.total += rows[gone].weight * (rows[gone].y - centre)
            else:
                at = links[at].lower
                below.weight -= rows[at].weight
                below.total -= rows[at].weight * (rows[at].y - centre)
        weight = rows[gone].weight
        total = weight * (rows[gone].y - centre)
        is_below = gone < at
        whole = Totals(whole.weight - weight, whole.total - total)
        below = Totals(below.weight - is_below * weight, below.total - is_below * total)
        links[links[gone].lower].higher = links[gone].higher
        links[links[gone].higher].lower = links[gone].lower
    return True


cdef inline Py_ssize_t reach(const Totals* tree, Py_ssize_t n, double weight, Totals* below) noexcept nogil:
    """The first rank at which the running weight reaches `weight`, and the sums before it."""
    cdef Py_ssize_t at = 0, jump = <Py_ssize_t>1 << (bit_length(<uint32_t>n) - 1)
    below[0] = Totals(0, 0)
    while jump > 0:
        if at + jump < n and below.weight + tree[at + jump].weight < weight:
            at += jump
            below[0] = Totals(below.weight + tree[at].weight, below.total + tree[at].total)
        jump >>= 1
    return at


cdef void search_median(
    const Ranked* rows, double centre, const int32_t* ranks, Py_ssize_t n, Py_ssize_t step,
    Totals* tree, double* losses, double* medians,
) noexcept nogil:
    """The same as `follow_median`, by adding the rows to a Fenwick tree from the other end."""
    cdef Py_ssize_t i, at
    cdef Totals below, row, whole = Totals(0, 0)
    memset(tree, 0, (n + 1) * sizeof(Totals))
    for i in range(n - 1, -1, -1):
        at = ranks[i * step]
        row = Totals(rows[at].weight, rows[at].weight * (rows[at].y - centre))
        whole = Totals(whole.weight + row.weight, whole.total + row.total)
        at += 1
        while at <= n:
            tree[at] = Totals(tree[at].weight + row.weight, tree[at].total + row.total)
            at += at & -at
        at = reach(tree, n, whole.weight * (0.5 - HALF_SLACK), &below)
        losses[i * step] += loss_about(rows[at].y - centre, below, whole)
        if medians != NULL:
            medians[i * step] = (
                rows[at].y / 2 + rows[reach(tree, n, whole.weight * (0.5 + HALF_SLACK), &below)].y / 2
            )


cdef bint side_losses(
    const Node* node, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n_before, bint by_pointer,
    bint with_medians, double* losses,
) noexcept nogil:
    """Fill `losses` with n for the left sides, by last row, then n for the right ones, by first row; and
    then as many medians. False if the pointer gave up."""
    cdef Py_ssize_t i, output, start, step, n = node.n, n_outputs = node.target.n_outputs
    cdef Totals* tree = <Totals*>(losses + 4 * n)
    cdef int32_t* ranks = <int32_t*>(tree + n + 2)
    cdef const Ranked* rows
    cdef double* medians
    cdef double centre
    memset(losses, 0, 16 * n)
    for output in range(n_outputs):
        rows = ranked_rows(node, output)
        centre = node.centre[output]
        for i in range(n):
            start = i - n_before if i >= n_before else n_known + i
            ranks[i] = (<const Medians*>node.medians).rank_of_row[<uint32_t>entries[start] * n_outputs + output]
        for step in range(-1, 2, 2):
            start = n - 1 if step < 0 else 0
            i = start if step < 0 else n
            medians = losses + 2 * n + i if with_medians else NULL
            if not by_pointer:
                search_median(rows, centre, ranks + start, n, step, tree, losses + i, medians)
            elif not follow_median(rows, centre, ranks + start, n, step, <Neighbours*>tree, losses + i, medians):
                return False
    return True


cdef void sweep_absolute(
    const Node* node, const Entry* entries, Py_ssize_t last, const Entry* missing, Py_ssize_t n_before, Cut* cut,
    Scratch* scratch,
) noexcept nogil:
    """Try the cuts after 1 to `last` entries, with the `n_before` missing ones on the left."""
    cdef Py_ssize_t i, start, n = node.n, n_known = n - n_before
    # As `side_losses` lays them out: two losses and two medians for each row, the tree or the links, and the ranks.
    cdef double* losses = <double*>room(scratch, &scratch.prefixes, (4 * 8 + sizeof(Totals) + 4) * (n + 2))
    if losses == NULL:
        return
    cdef const double* medians = losses + 2 * n
    cdef double loss, weight = 0
    if not side_losses(node, entries, n_known, n_before, (<const Medians*>node.medians).even, cut.direction, losses):
        side_losses(node, entries, n_known, n_before, False, cut.direction, losses)
    for i in range(n - n_before, n):
        weight += weight_of(node, <uint32_t>entries[i])
    for i in range(1, last + 1):
        weight += weight_of(node, <uint32_t>entries[i - 1])
        start = n_before + i
        loss = losses[start - 1] + losses[n + start]
        if loss <= node.tolerance:
            loss = 0
        if loss >= cut.ceiling or key_of(entries[i - 1]) == key_of(entries[i]):
            continue
        if cut.direction and not keeps_order(node, cut.direction, medians[start - 1], medians[n + start]):
            continue
        if accept(node, cut, loss, weight, start):
            cut.position = i
            cut.missing_left = n_before > 0
            if cut.first_only:
                return


cdef double loss_of_parts(const Node* node, const Column* column, const uint8_t* part_of_code) noexcept nogil:
    """The loss when each code's rows go to one of four parts, each about its own median."""
    cdef double halves[N_PARTS]
    cdef double seen[N_PARTS]
    cdef double below, loss = 0
    cdef const Ranked* rows
    cdef Py_ssize_t i, output
    cdef int part
    for output in range(node.target.n_outputs):
        rows = ranked_rows(node, output)
        for part in range(N_PARTS):
            halves[part] = seen[part] = 0
        for i in range(node.n):
            halves[part_of_code[code_at(column, rows[i].row)]] += rows[i].weight / 2
        # The loss is the sum of the upper half of the weight less that of the lower half.
        for i in range(node.n):
            part = part_of_code[code_at(column, rows[i].row)]
            below = min(max(halves[part] - seen[part], 0.0), rows[i].weight)
            seen[part] += rows[i].weight
            loss += (rows[i].weight - 2 * below) * (rows[i].y - node.centre[output])
    return loss if loss > node.tolerance else 0


cdef double median_value(double total, double weight, double centre) noexcept nogil:
    return centre


cdef double distance_of_row(double y, double prediction) noexcept nogil:
    return abs(y - prediction)


cdef Criterion absolute_error() noexcept:
    cdef Criterion criterion = squared_error()  # whose sums order the levels, and choose a cross-fitted subset
    criterion.summarise = summarise_absolute
    criterion.value = median_value
    criterion.degree = 1
    criterion.row_loss = distance_of_row
    criterion.loss_off_centre = NULL
    criterion.least_loss = NULL
    criterion.bounds_by_squares = False
    criterion.order_targets = order_targets
    criterion.sweep = sweep_absolute
    criterion.loss_of_parts = loss_of_parts
    return criterion
