"""CART's split of a categorical column: a subset of the levels at the node.

Missing values are one more level. Up to FEW_LEVELS known levels the best subset is found. Beyond
that the levels are put in an order and cut: by mean, which is optimal for two classes and for one
number, or else along their first principal component (Coppersmith, Hong and Hosking 1999).

A search over many levels finds a good subset in pure noise. A *cross-fitted* column therefore competes on
a cross-fitted gain: a subset chosen on one fixed half of the rows is scored on the other, both ways.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from fasttree.kernels.base.random cimport draw, scramble
from fasttree.kernels.base.types cimport Entry, bit_length, key_of, make_entry
from fasttree.kernels.split.node cimport (
    FEW_LEVELS, Cut, Node, adds_up, bin_rows, bin_weight, class_loss, prepare, room, split_loss,
)
from fasttree.kernels.split.scan cimport accept, consider, scan_bins, scan_entries, start_cut
from fasttree.kernels.table.sort cimport sort_entries, sort_values
from fasttree.kernels.table.table cimport Column, code_at

cdef enum:
    POWER_STEPS = 8  # the axis only has to put the levels in a good order

cdef enum:  # sides
    RIGHT = 0
    LEFT = 1
    ABSENT = 2

cdef struct NodeLevels:
    Scratch* scratch
    const Column* column
    Py_ssize_t n
    Py_ssize_t width
    bint has_missing  # as the last level
    double* bins      # n of all the rows; for a cross-fitted column, then n of each half
    uint32_t* codes
    uint8_t* sides


cdef bint collect(NodeLevels* levels, Groups found) noexcept nogil:
    """Fill in `levels` from the bins of the codes that occur. False if there are none, or memory runs out."""
    cdef int cross_fitted = levels.column.cross_fitted
    cdef Py_ssize_t i, k, n = 0, width = levels.width
    cdef const uint32_t* codes = found.codes
    cdef double* half
    for i in range(found.n):
        n += i == 0 or codes[i] >> cross_fitted != codes[i - 1] >> cross_fitted
    cdef Py_ssize_t n_doubles = n * width * (3 if cross_fitted else 1)
    levels.bins = <double*>room(levels.scratch, &levels.scratch.levels, 8 * n_doubles + 5 * n)
    if n == 0 or levels.bins == NULL:
        return False
    levels.n = n
    levels.codes = <uint32_t*>(levels.bins + n_doubles)
    levels.sides = <uint8_t*>(levels.codes + n)
    memset(levels.bins, 0, 8 * n_doubles)
    n = -1
    for i in range(found.n):
        n += i == 0 or codes[i] >> cross_fitted != codes[i - 1] >> cross_fitted
        levels.codes[n] = codes[i] >> cross_fitted
        half = levels.bins + ((1 + (codes[i] & 1)) * levels.n + n) * width
        for k in range(width):
            levels.bins[n * width + k] += found.bins[i * width + k]
            if cross_fitted:
                half[k] = found.bins[i * width + k]
    levels.has_missing = levels.codes[n] == levels.column.missing
    return True


cdef void add_up(const NodeLevels* levels, const double* bins, int side, double* total) noexcept nogil:
    """The bin of the levels on one side, or of all if `side` is ABSENT."""
    cdef Py_ssize_t i, k
    cdef double factor
    memset(total, 0, 8 * levels.width)
    for i in range(levels.n):
        factor = (side == ABSENT) | (levels.sides[i] == side)  # a branch on the side would be mispredicted
        for k in range(levels.width):
            total[k] += factor * bins[i * levels.width + k]


cdef double loss_of_sides(const NodeLevels* levels, const Node* node, int half) noexcept nogil:
    """Return the loss of the present sides, for a criterion whose sums do not give it.

    With a `half` of 0 or 1, the other half is one more part.
    """
    cdef uint8_t* parts = levels.scratch.side_of_code
    cdef int h, cross_fitted = levels.column.cross_fitted
    cdef Py_ssize_t i
    for i in range(levels.n):
        for h in range(1 + cross_fitted):
            parts[(levels.codes[i] << cross_fitted) + h] = 2 if h == 1 - half else levels.sides[i] == LEFT
    cdef double loss = node.target.criterion.loss_of_parts(node, levels.column, parts)
    for i in range(levels.n):
        memset(parts + (levels.codes[i] << cross_fitted), 0, 1 + cross_fitted)
    return loss


cdef inline bint try_sides(
    const NodeLevels* levels, const Node* node, const double* left, Cut* cut
) noexcept nogil:
    if not adds_up(node.target):
        return accept(node, cut, loss_of_sides(levels, node, -1), bin_weight(node, left), bin_rows(node, left))
    return consider(node, cut, left, bin_weight(node, left), bin_rows(node, left))


cdef inline void set_sides(const NodeLevels* levels, uint32_t subset) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(levels.n):
        levels.sides[i] = (subset >> i) & 1


cdef void try_every_subset(const NodeLevels* levels, const Node* node, Cut* cut) noexcept nogil:
    # partial[b] holds the levels of the subset from bit b up, so that each subset is one addition.
    cdef double* partial = levels.scratch.sums
    cdef Py_ssize_t k, lowest, above, width = levels.width
    cdef uint32_t subset, rest, best = 0
    memset(partial + levels.n * width, 0, 8 * width)
    for subset in range(1, 1U << (levels.n - 1)):
        rest = subset & (subset - 1)
        lowest = bit_length(subset ^ rest) - 1
        above = bit_length(rest & -rest) - 1 if rest else levels.n
        for k in range(width):
            partial[lowest * width + k] = partial[above * width + k] + levels.bins[lowest * width + k]
        if not adds_up(node.target):
            set_sides(levels, subset)
        if try_sides(levels, node, partial + lowest * width, cut):
            best = subset
    set_sides(levels, best)


cdef inline bint has_one_axis(const Node* node) noexcept nogil:
    return node.target.n_outputs == 1 and node.n_present <= 2


cdef void find_axis(const NodeLevels* levels, const Node* node, const double* bins, double* axis) noexcept nogil:
    """The direction in which the levels' means differ most, by power iteration."""
    cdef double* turned = axis + levels.width
    cdef const double* cell
    cdef double weight, along, size
    cdef Py_ssize_t i
    cdef int j, k, _
    for j in range(node.n_present):  # an uneven start, to be at right angles to nothing
        axis[j] = <double>(scramble(j + 1) >> 44) / (1 << 20)
    for _ in range(POWER_STEPS):
        memset(turned, 0, 8 * node.n_present)
        for i in range(levels.n):
            cell = bins + i * levels.width
            if bin_rows(node, cell) > 0:
                weight = bin_weight(node, cell)
                along = 0
                for j in range(node.n_present):
                    k = node.derived.present[j]
                    along += axis[j] * (cell[k] - weight * node.derived.means[k])
                along = along / weight if weight > 0 else 0
                for j in range(node.n_present):
                    k = node.derived.present[j]
                    turned[j] += along * (cell[k] - weight * node.derived.means[k])
        size = 0
        for j in range(node.n_present):
            size = max(size, abs(turned[j]))
        if not 0 < size < INFINITY:
            return
        for j in range(node.n_present):
            axis[j] = turned[j] / size


cdef void scan_levels_by_row(const NodeLevels* levels, const Node* node, const Entry* order, Cut* cut) noexcept nogil:
    """Find the best cut of ordered levels from their rows, for a criterion whose sums do not give it."""
    cdef int32_t* places = levels.scratch.slot_of_code
    cdef Entry* entries = <Entry*>room(levels.scratch, &levels.scratch.entries, 2 * node.n * sizeof(Entry))
    cdef Py_ssize_t i, level
    if entries == NULL:
        return
    for i in range(levels.n):
        places[levels.codes[<uint32_t>order[i]]] = <int32_t>i
    for i in range(node.n):
        level = code_at(levels.column, node.packed_rows[i]) >> levels.column.cross_fitted
        entries[i] = make_entry(places[level], node.packed_rows[i])
    for i in range(levels.n):
        places[levels.codes[i]] = -1
    entries = sort_entries(entries, entries + node.n, node.n)
    scan_entries(node, entries, node.n, node.n, cut, levels.scratch)
    if cut.loss < INFINITY:
        cut.position = key_of(entries[cut.position])


cdef void cut_ordered(const NodeLevels* levels, const Node* node, const double* bins, Cut* cut) noexcept nogil:
    """Order the levels that have rows in `bins`, and put them on the sides of the best cut."""
    cdef Py_ssize_t i, n = 0, width = levels.width
    cdef double* in_order = <double*>room(levels.scratch, &levels.scratch.ordering, levels.n * (8 * width + 24))
    if in_order == NULL:
        return
    cdef double* means = in_order + levels.n * width
    cdef uint32_t* listed = <uint32_t*>(means + 2 * levels.n)
    cdef double* axis = levels.scratch.sums
    cdef const double* cell
    cdef double weight, along
    cdef int j
    if has_one_axis(node):
        axis[0] = 1
        axis[1] = 0
    else:
        find_axis(levels, node, bins, axis)
    for i in range(levels.n):
        cell = bins + i * width
        levels.sides[i] = ABSENT
        if bin_rows(node, cell) > 0:
            weight = bin_weight(node, cell)
            along = 0
            for j in range(node.n_present):
                along += axis[j] * cell[node.derived.present[j]]
            means[n] = along / weight if weight > 0 else 0
            listed[n] = <uint32_t>i
            n += 1
    if n < 2:
        return
    cdef Entry* order = sort_values(<Entry*>means, <Entry*>means + n, listed + n, NULL, n)
    for i in range(n):
        order[i] = listed[<uint32_t>order[i]]
        for j in range(width):
            in_order[i * width + j] = bins[order[i] * width + j]
    if not adds_up(node.target) and bins == levels.bins:
        scan_levels_by_row(levels, node, order, cut)
    else:
        scan_bins(node, in_order, n, NULL, cut, levels.scratch)
    if cut.loss < INFINITY:
        for i in range(n):
            levels.sides[order[i]] = i < cut.position


cdef inline void start_subset_cut(const Node* node, Cut* cut) noexcept nogil:
    start_cut(cut, INFINITY)
    cut.step = node.tolerance


cdef void best_subset(const NodeLevels* levels, const Node* node, Cut* cut) noexcept nogil:
    cdef Node free
    cdef Cut unlimited
    start_subset_cut(node, cut)
    if levels.n - levels.has_missing > FEW_LEVELS:
        cut_ordered(levels, node, levels.bins, cut)
        return
    if levels.n > 4 and has_one_axis(node) and adds_up(node.target) and not node.target.criterion.needs_sum:
        # The best ordered cut is the best subset, if the leaf minimums allow it.
        free = node[0]
        free.min_rows = free.min_weight = 0
        start_subset_cut(node, &unlimited)
        cut_ordered(levels, &free, levels.bins, &unlimited)
        if accept(node, cut, unlimited.loss, unlimited.left_weight, unlimited.left_rows):
            return
    try_every_subset(levels, node, cut)


cdef void draw_sides(const NodeLevels* levels, uint64_t state) noexcept nogil:
    cdef Py_ssize_t i, n_left = 0
    while n_left == 0 or n_left == levels.n:
        n_left = 0
        for i in range(levels.n):
            levels.sides[i] = draw(&state) >> 63
            n_left += levels.sides[i]


cdef bint view_half(const NodeLevels* levels, const Node* node, int half, double* total, Node* view) noexcept nogil:
    """Make `view` a view of one half of the node's rows. False if it has too few."""
    cdef const double* bins = levels.bins + (1 + half) * levels.n * levels.width
    cdef Py_ssize_t i
    cdef int k
    add_up(levels, bins, ABSENT, total)
    view[0] = node[0]
    view.rows = bin_rows(node, total)
    view.weight = bin_weight(node, total)
    if view.rows < 2 or view.weight <= 0:
        return False
    view.min_rows = node.min_rows * view.rows / node.rows
    view.min_weight = node.min_weight * view.weight / node.weight
    view.sums = total
    view.derived = levels.scratch.derived[1]
    if not adds_up(node.target):  # chosen by squared error, whose gain this bounds
        for i in range(levels.n):
            if bin_rows(node, bins + i * levels.width) > 0:
                for k in range(node.target.n_values):
                    view.loss += bins[i * levels.width + k] ** 2 / bin_weight(node, bins + i * levels.width)
    prepare(view)
    if node.target.n_classes:
        view.loss = class_loss(view, total)
    return True


cdef double held_out_gain(const NodeLevels* levels, const Node* node, int half) noexcept nogil:
    """The gain, on the other half, of the subset that this half picks; negative if it points the
    other way there."""
    cdef Py_ssize_t i, width = levels.width
    cdef double* total = levels.scratch.sums + 4 * width  # past what the ordering and the scan use
    cdef double* left = total + width
    cdef double* deviation = left + width
    cdef double gain, weight, agreement = 0
    cdef Node view
    cdef Cut cut
    cdef int k, fallback
    if not view_half(levels, node, half, total, &view):
        return 0
    start_subset_cut(&view, &cut)
    cut_ordered(levels, &view, levels.bins + (1 + half) * levels.n * width, &cut)
    if cut.loss == INFINITY:
        return 0
    add_up(levels, levels.bins + (1 + half) * levels.n * width, LEFT, deviation)
    for k in range(node.target.n_values):
        deviation[k] -= cut.left_weight * total[k] / view.weight
    fallback = LEFT if 2 * cut.left_rows > view.rows else RIGHT
    if levels.has_missing and levels.sides[levels.n - 1] != ABSENT:
        fallback = levels.sides[levels.n - 1]
    for i in range(levels.n):
        if levels.sides[i] == ABSENT:
            levels.sides[i] = fallback

    if not view_half(levels, node, 1 - half, total, &view):
        return 0
    add_up(levels, levels.bins + (2 - half) * levels.n * width, LEFT, left)
    if not 0 < bin_rows(node, left) < view.rows:
        return 0
    weight = bin_weight(node, left)
    for k in range(node.target.n_values):
        agreement += deviation[k] * (left[k] - weight * total[k] / view.weight)
    if not adds_up(node.target):
        gain = -loss_of_sides(levels, node, 1 - half)
        memset(levels.sides, RIGHT, levels.n)
        gain += loss_of_sides(levels, node, 1 - half)
    else:
        gain = max(view.loss - split_loss(&view, left, weight), 0.0)
    return gain if agreement > 0 else -gain


cdef void record_subset(Search* search, const NodeLevels* levels, const Cut* cut, Candidate* candidate) noexcept nogil:
    """Write the split into `scratch.subset`, with the first level on the left."""
    cdef int32_t* subset = <int32_t*>room(levels.scratch, &levels.scratch.subset, 4 * (1 + levels.n))
    cdef int left = levels.sides[0], missing_side
    cdef Py_ssize_t i, n = 0
    candidate.left_rows = cut.left_rows if left == LEFT else search.node.rows - cut.left_rows
    if levels.has_missing:
        missing_side = levels.sides[levels.n - 1]
    else:
        missing_side = left if 2 * candidate.left_rows > search.node.rows else 1 - left
    candidate.missing_left = missing_side == left
    if subset == NULL:
        return
    for i in range(levels.n):
        if levels.sides[i] != missing_side:
            n += 1
            subset[n] = levels.codes[i]
    subset[0] = <int32_t>n


cdef void search_subsets(Search* search, Scratch* scratch, Groups groups, Candidate* candidate) noexcept nogil:
    cdef const Node* node = &search.node
    cdef double gain
    cdef NodeLevels levels
    cdef Cut cut
    levels.scratch = scratch
    levels.column = &search.problem.columns[candidate.column]
    levels.width = node.target.bin_width
    if not collect(&levels, groups):
        return
    if levels.n < 2:
        candidate.constant = True
        return
    candidate.has_missing = levels.has_missing
    candidate.recheck = True  # the winner is searched again, to record its subset

    cdef bint guarded = levels.column.cross_fitted and levels.n - levels.has_missing > FEW_LEVELS
    cdef bint may_fail = node.min_rows > 1 or node.min_weight > 0 or node.target.criterion.needs_sum
    if search.problem.limits.random_splits:
        draw_sides(&levels, scramble(search.seed ^ scramble(candidate.column + 1)))
        add_up(&levels, levels.bins, LEFT, scratch.sums)
        start_subset_cut(node, &cut)
        try_sides(&levels, node, scratch.sums, &cut)
    elif search.settling or may_fail or not guarded:
        best_subset(&levels, node, &cut)
    else:
        cut.loss = 0
    if cut.loss == INFINITY:
        return
    candidate.loss = cut.loss
    if search.settling:
        record_subset(search, &levels, &cut, candidate)
    elif guarded:
        gain = held_out_gain(&levels, node, 0) + held_out_gain(&levels, node, 1)
        candidate.loss = max(node.loss - max(gain, 0.0), 0.0)
