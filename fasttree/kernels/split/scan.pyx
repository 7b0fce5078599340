"""The scan: move sorted rows, or bins, to the left one by one and find the cut of least loss.

An *accumulator* keeps the left side's sums and answers, in constant time and without dividing, whether
the cut here is *promising*: whether it might beat the best so far. It may err only towards yes.
`consider` then computes the loss itself, by one formula whatever the accumulator, so results depend
neither on the accumulator nor on how good the best so far was.

Missing values come after the known ones, and are tried on the right and then on the left.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t

from fasttree.kernels.base.logarithm cimport entropy_terms
from fasttree.kernels.base.types cimport key_of, prefetch, unlikely
from fasttree.kernels.split.node cimport (
    Criterion, Target, add_row, adds_up, bin_rows, bin_weight, entropy_term, label_of, split_loss, weight_of,
)
from fasttree.kernels.table.table cimport are_close

cdef enum:
    BLOCK = 16  # rows that one bound may pass over: two cache lines
    FEW_CLASSES = 256  # their counts fit on the stack
    CLIMB = 12  # this many promising cuts suggest a long slope towards the best one

cdef struct TwoClasses:
    double weight
    double total  # of the rarer class, so that the other is not lost in rounding
    double mean
    uint32_t flip

cdef struct TwoPresent:  # a node of two classes, of a target with more. Its weights are whole.
    double weight
    double total  # of the class `counted`
    double mean
    int counted
    int other

cdef struct OneNumber:
    double weight
    double total
    double mean
    double centre

cdef struct GiniClasses:  # gcc would pack neighbouring running sums into a vector, which is slower
    double weight
    double norm     # sum of mean^2
    double squares  # sum of left^2, plus the slack
    double slack
    double cross    # sum of left * mean

cdef struct EntropyClasses:
    double weight
    double terms  # sum over classes of w log w, left and right
    const double* table

cdef struct AnySums:
    double weight

ctypedef fused Accumulator:
    TwoClasses
    TwoPresent
    OneNumber
    GiniClasses
    EntropyClasses
    AnySums

ctypedef fused BinAccumulator:
    TwoClasses
    TwoPresent
    OneNumber
    AnySums


cdef bint keeps_order(const Node* node, int direction, double left, double right) noexcept nogil:
    """Whether children with these predictions obey a monotonic constraint."""
    return (
        node.lower <= min(left, right) and max(left, right) <= node.upper
        and (right - left) * direction >= 0
    )


cdef inline bint large_enough(const Node* node, double left_weight, double left_rows) noexcept nogil:
    return (
        min(left_rows, node.rows - left_rows) >= node.min_rows
        and (node.min_weight <= 0 or min(left_weight, node.weight - left_weight) >= node.min_weight)
    )


cdef bint accept(
    const Node* node, Cut* cut, double loss, double left_weight, double left_rows
) noexcept nogil:
    """Make this the best cut if its loss is below the ceiling and both sides are large enough; say whether it is."""
    if not (loss < cut.ceiling and large_enough(node, left_weight, left_rows)):
        return False
    cut.close = cut.loss - loss <= node.tolerance
    cut.loss = loss
    cut.ceiling = loss - cut.step
    cut.left_weight = left_weight
    cut.left_rows = left_rows
    return True


cdef bint consider(
    const Node* node, Cut* cut, const double* left, double left_weight, double left_rows
) noexcept nogil:
    """Find the loss of the cut with these left sums, and `accept` it unless a constraint forbids it."""
    cdef int k = node.target.n_values - 1  # the positive class, or the one output
    cdef const Criterion* criterion = node.target.criterion
    cdef double centre, low, high
    if not large_enough(node, left_weight, left_rows):
        return False
    if criterion.rules_out != NULL and criterion.rules_out(node, left, cut.ceiling):
        return False
    if cut.direction != 0:
        centre = 0 if node.target.n_classes else node.centre[0]
        low = criterion.value(left[k], left_weight, centre)
        high = criterion.value(node.sums[k] - left[k], node.weight - left_weight, centre)
        if not keeps_order(node, cut.direction, low, high):
            return False
    return accept(node, cut, split_loss(node, left, left_weight), left_weight, left_rows)


cdef inline void reset(Accumulator* side, const Node* node, double* left) noexcept nogil:
    cdef int j, k
    side.weight = 0
    if Accumulator is TwoClasses:
        side.flip = node.sums[0] < node.sums[1]
        side.total = 0
        side.mean = node.sums[1 - side.flip] / node.weight
    elif Accumulator is TwoPresent:
        side.counted, side.other = node.derived.present[0], node.derived.present[1]
        if node.sums[side.counted] > node.sums[side.other]:  # the rarer, so that the other is not lost in rounding
            side.counted, side.other = side.other, side.counted
        side.total = 0
        side.mean = node.derived.means[side.counted]
    elif Accumulator is OneNumber:
        side.total = 0
        side.mean = node.derived.means[0]
        side.centre = node.centre[0]
    else:
        for j in range(node.n_present):
            left[node.derived.present[j]] = 0
    if Accumulator is GiniClasses:
        side.cross = side.norm = 0
        side.squares = side.slack = 1e-11 * node.weight * node.weight
        for j in range(node.n_present):
            k = node.derived.present[j]
            side.norm += node.derived.means[k] * node.derived.means[k]
    elif Accumulator is EntropyClasses:
        side.table = entropy_terms()
        side.terms = 0
        for j in range(node.n_present):
            k = node.derived.present[j]
            left[node.target.n_values + k] = entropy_term(node, side.table, node.sums[k])
            side.terms += left[node.target.n_values + k]


cdef inline void step(Accumulator* side, const Node* node, uint32_t packed_row, double* left) noexcept nogil:
    """Move one row to the left."""
    cdef double term, weight
    cdef int k
    if Accumulator is AnySums:
        weight = add_row(node, packed_row, left)
    else:
        weight = weight_of(node, packed_row)
    side.weight += weight
    if Accumulator is TwoClasses:
        side.total += weight * <int32_t>((packed_row >> 31) ^ side.flip)
    elif Accumulator is TwoPresent:  # a product, since a branch on the class would be mispredicted
        side.total += weight * <int32_t>(label_of(node.target, packed_row) == side.counted)
    elif Accumulator is OneNumber:
        side.total += weight * (node.target.y[packed_row] - side.centre)
    elif Accumulator is GiniClasses:
        k = label_of(node.target, packed_row)
        side.squares += weight * (2 * left[k] + weight)
        side.cross += weight * node.derived.means[k]
        left[k] += weight
    elif Accumulator is EntropyClasses:
        k = label_of(node.target, packed_row)
        left[k] += weight
        term = (
            entropy_term(node, side.table, left[k])
            + entropy_term(node, side.table, node.sums[k] - left[k])
        )
        side.terms += term - left[node.target.n_values + k]
        left[node.target.n_values + k] = term


cdef inline double bar_for(Accumulator* side, const Node* node, double ceiling) noexcept nogil:
    """Return what `promising` compares with, lowered by more than rounding can matter."""
    cdef double slack = 8 * node.tolerance + 64 * node.target.negligible * node.n_present
    cdef double scale = node.weight
    if Accumulator is TwoClasses:
        scale *= node.derived.scales[0] + node.derived.scales[1]
    elif Accumulator is TwoPresent:
        scale *= node.derived.scales[side.counted] + node.derived.scales[side.other]
    elif Accumulator is OneNumber:
        scale *= node.derived.scales[0]
    if Accumulator is EntropyClasses:
        return ceiling + slack + 1e-9 * node.weight
    else:
        return max(node.loss - ceiling - slack, 0.0) * (1 - 1e-9) / scale


cdef inline bint promising(
    Accumulator* side, const Node* node, const double* left, double bar, double span
) noexcept nogil:
    """Whether the cut here might have a loss below the ceiling that `bar` came from."""
    cdef double deviation, spread = 0
    cdef int j, k
    if Accumulator is AnySums:
        for j in range(node.n_present):
            k = node.derived.present[j]
            deviation = left[k] - side.weight * node.derived.means[k]
            spread += node.derived.scales[k] * deviation * deviation
    elif Accumulator is TwoClasses or Accumulator is TwoPresent or Accumulator is OneNumber:
        deviation = side.total - side.weight * side.mean
        spread = deviation * deviation
    if Accumulator is EntropyClasses:
        return bar >= (
            entropy_term(node, side.table, side.weight)
            + entropy_term(node, side.table, node.weight - side.weight) - side.terms
        )
    elif Accumulator is GiniClasses:  # the same test as below, gathered by powers of the weight
        return side.squares + side.weight * (side.weight * (side.norm + bar) - bar * span - 2 * side.cross) >= 0
    else:
        return spread >= bar * side.weight * (span - side.weight)


cdef inline void write_sums(Accumulator* side, double* left) noexcept nogil:
    """Write the left sums, where the accumulator has kept them in registers."""
    if Accumulator is TwoClasses:
        left[1 - side.flip] = side.total
        left[side.flip] = max(side.weight - side.total, 0.0)
    elif Accumulator is TwoPresent:
        left[side.counted] = side.total
        left[side.other] = side.weight - side.total
    elif Accumulator is OneNumber:
        left[0] = side.total


cdef inline bint can_cut(const Cut* cut, const Entry* entries, Py_ssize_t position) noexcept nogil:
    cdef uint32_t low = key_of(entries[position - 1]), high = key_of(entries[position])
    return low != high and (cut.apart == NULL or not are_close(cut.apart, low, high))


cdef inline bint loses_to_neighbour(
    const TwoClasses* side, const Node* node, const Entry* entries, Py_ssize_t position, Py_ssize_t last, const Cut* cut
) noexcept nogil:
    """Whether the cut before this one, or the next, is better by more than a tie.

    Let the left side have the larger share of a class, by d. A row of that class lowers the loss as it moves left, by
    at least its weight times d^2 for Gini and d for entropy; a row of the other class raises it.
    """
    cdef double deviation = side.total - side.weight * side.mean
    cdef double lead = 4 * abs(deviation) / node.weight  # at most d
    cdef double tie = 8 * node.tolerance + 1e-12 * node.weight + 256 * node.target.negligible
    cdef uint32_t before = <uint32_t>entries[position - 1], after = <uint32_t>entries[position]
    cdef uint32_t favoured = (deviation > 0) ^ side.flip
    if node.min_rows > 1 or node.min_weight > 0 or cut.direction != 0:
        return False
    if node.target.criterion.scale == NULL:  # Gini
        lead *= lead
    if before >> 31 != favoured and position > cut.first and weight_of(node, before) * lead > tie:
        if can_cut(cut, entries, position - 1):
            return True
    return (
        after >> 31 == favoured and position < last and weight_of(node, after) * lead > tie + cut.step
        and can_cut(cut, entries, position + 1)
    )


cdef inline bint skip_block(
    TwoClasses* side, const Node* node, const Entry* entries, double bar, double span, double ceiling
) noexcept nogil:
    """Take BLOCK rows at once, if no cut among them can be promising."""
    cdef TwoClasses after = side[0]
    cdef double first[2]
    cdef double last[2]
    cdef double corner[2]
    cdef uint32_t ones = 0
    cdef int i
    prefetch(entries + 16 * BLOCK)
    prefetch(entries + 16 * BLOCK + 8)
    if node.weights.mask == 0:
        for i in range(BLOCK):
            ones += <uint32_t>entries[i] >> 31
        after.weight += BLOCK
        after.total += <int32_t>(BLOCK - ones if side.flip else ones)
    else:
        for i in range(BLOCK):
            step(&after, node, <uint32_t>entries[i], NULL)
    # The deviation is widest if all of one class come first.
    cdef double rare = after.total - side.total
    cdef double deviation = max(
        after.total - (side.weight + rare) * side.mean,
        (after.weight - rare) * side.mean - side.total,
    )
    if deviation * deviation >= bar * min(
        side.weight * (span - side.weight), after.weight * (span - after.weight)
    ):
        if node.target.criterion.scale == NULL or node.n < 512:
            return False
        # The chi-square bound is loose by half. The loss too is least if all of one class come first.
        write_sums(side, first)
        write_sums(&after, last)
        ceiling += 1e-9 * node.weight + 256 * node.target.negligible
        for i in range(2):
            corner[i], corner[1 - i] = last[i], first[1 - i]
            if not (
                node.target.criterion.rules_out(node, corner, ceiling)
                or split_loss(node, corner, corner[0] + corner[1]) > ceiling
            ):
                return False
    side[0] = after
    return True


cdef inline Py_ssize_t leap_classes(
    GiniClasses* side, const Node* node, const Entry* entries, Py_ssize_t n, double* left, double bar, double span
) noexcept nogil:
    """Take as many unweighted rows as are sure to hold no promising cut, and return their number.

    A row moves the vector of deviations by less than the square root of 2.
    """
    cdef uint32_t counts[2][FEW_CLASSES]
    cdef Py_ssize_t i, stride, done = 0
    cdef double length, margin, squares, cross
    cdef int j, k
    while True:
        length = sqrt(max(side.squares + side.weight * (side.weight * side.norm - 2 * side.cross), 0.0))
        margin = sqrt(bar * side.weight * (span - side.weight)) - length
        stride = min(<Py_ssize_t>(0.7 * margin), n - done)
        if stride >= BLOCK:  # the bar is lowest at one end of the stride
            margin = sqrt(max(bar * (side.weight + stride) * (span - side.weight - stride), 0.0)) - length
            stride = min(stride, <Py_ssize_t>(0.7 * margin)) & ~1
        if stride < 8 + node.n_present:
            return done
        for j in range(node.n_present):
            counts[0][node.derived.present[j]] = counts[1][node.derived.present[j]] = 0
        for i in range(done, done + stride - 1, 2):
            counts[0][label_of(node.target, <uint32_t>entries[i])] += 1
            counts[1][label_of(node.target, <uint32_t>entries[i + 1])] += 1
        stride &= ~1
        done += stride
        side.weight += stride
        squares, cross = side.slack, 0
        for j in range(node.n_present):
            k = node.derived.present[j]
            left[k] += counts[0][k] + counts[1][k]
            squares += left[k] * left[k]
            cross += left[k] * node.derived.means[k]
        side.squares, side.cross = squares, cross


cdef inline bint sweep(
    Accumulator* spare, const Node* shared, const Entry* entries, Py_ssize_t last, const Entry* missing,
    Py_ssize_t n_missing, Cut* cut, double* left, Py_ssize_t leap,
) noexcept nogil:
    """Try the cuts after 1 to `last` entries, with the `missing` ones on the left.

    On a long slope nearly every cut is the best yet. With a `leap`, the sweep then only samples
    the rest, and returns False: the caller sweeps again, under the ceiling that this gave.
    """
    cdef Py_ssize_t i, end, resume = cut.first
    cdef int n_considered = 0
    cdef bint is_promising
    # Copies whose addresses go to no other function can stay in registers.
    cdef Accumulator own
    cdef Accumulator* side = &own
    cdef Target target = shared.target[0]
    cdef Node own_node = shared[0]
    cdef const Node* node = &own_node
    own_node.target = &target
    reset(side, node, left)
    cdef double bar = bar_for(side, node, cut.ceiling), span = node.weight * (1 - 1e-12)
    for i in range(n_missing):
        step(side, node, <uint32_t>missing[i], left)
    i = 0
    while i < last:
        end = last
        if Accumulator is TwoClasses:
            if i + BLOCK <= last:
                end = i + BLOCK
                if skip_block(side, shared, entries + i, bar, span, cut.ceiling):
                    i = end
        elif Accumulator is GiniClasses:
            if node.weights.mask == 0 and last - i >= 8 * BLOCK and node.target.n_classes <= FEW_CLASSES:
                spare[0] = own
                i += leap_classes(spare, shared, entries + i, last - i, left, bar, span)
                own = spare[0]
                end = min(last, i + 2 * BLOCK)
        while i < end:
            if Accumulator is OneNumber:
                if i + 32 < end:
                    prefetch(&node.target.y[<uint32_t>entries[i + 32]])
            step(side, node, <uint32_t>entries[i], left)
            i += 1
            if Accumulator is EntropyClasses or Accumulator is AnySums:
                if key_of(entries[i - 1]) == key_of(entries[i]):
                    continue
            if Accumulator is GiniClasses or Accumulator is TwoPresent:  # one branch, since ties come at random
                is_promising = promising(side, node, left, bar, span) & (key_of(entries[i - 1]) != key_of(entries[i]))
            else:
                is_promising = promising(side, node, left, bar, span)
            if unlikely(is_promising):
                if i < resume or key_of(entries[i - 1]) == key_of(entries[i]):
                    continue
                if Accumulator is TwoClasses:
                    if loses_to_neighbour(side, node, entries, i, last, cut):
                        continue
                write_sums(side, left)
                if cut.apart != NULL and (  # C4.5, whose criterion is entropy; its test reads less memory
                    node.target.criterion.rules_out(shared, left, cut.ceiling) or not can_cut(cut, entries, i)
                ):
                    continue
                if consider(shared, cut, left, side.weight, i + n_missing):
                    cut.position = i
                    cut.missing_left = n_missing > 0
                    if cut.first_only:
                        return True
                    bar = bar_for(side, node, cut.ceiling)
                if leap > 0:
                    n_considered += 1
                if n_considered >= CLIMB:
                    resume = i + leap
    return n_considered < CLIMB


cdef inline void sweep_with(
    Accumulator* side, const Node* node, const Entry* entries, Py_ssize_t last, const Entry* missing,
    Py_ssize_t n_missing, Cut* cut, double* left,
) noexcept nogil:
    cdef Cut before
    cdef Py_ssize_t leap = 0
    if last > 128 and cut.step == 0 and not cut.first_only:
        leap = <Py_ssize_t>sqrt(<double>last)
        before = cut[0]
    while not sweep(side, node, entries, last, missing, n_missing, cut, left, leap):
        before.ceiling = min(before.ceiling, cut.loss + 2 * node.tolerance + 1e-300)
        cut[0] = before
        leap = 0


cdef void sweep_entries(
    const Node* node, const Entry* entries, Py_ssize_t last, const Entry* missing,
    Py_ssize_t n_missing, Cut* cut, Scratch* scratch,
) noexcept nogil:
    cdef double* left = scratch.sums
    cdef TwoClasses two
    cdef TwoPresent present
    cdef OneNumber one
    cdef GiniClasses gini
    cdef EntropyClasses entropy
    cdef AnySums general
    if not adds_up(node.target):
        node.target.criterion.sweep(node, entries, last, missing, n_missing, cut, scratch)
    elif node.target.n_outputs > 1:
        sweep_with(&general, node, entries, last, missing, n_missing, cut, left)
    elif node.target.n_classes == 0:
        sweep_with(&one, node, entries, last, missing, n_missing, cut, left)
    elif node.target.n_classes == 2 and node.n_present == 2:
        sweep_with(&two, node, entries, last, missing, n_missing, cut, left)
    elif node.target.criterion.scale != NULL:
        sweep_with(&entropy, node, entries, last, missing, n_missing, cut, left)
    elif node.n_present == 2 and node.weights.whole and (node.weights.mask != 0 or last < 8 * BLOCK):  # or Gini leaps
        sweep_with(&present, node, entries, last, missing, n_missing, cut, left)
    else:
        sweep_with(&gini, node, entries, last, missing, n_missing, cut, left)


cdef inline Py_ssize_t restart_with_missing(Cut* cut, double ceiling, Py_ssize_t n_known) noexcept nogil:
    """The last cut to try with missing values on the left. Only a lower one can replace a first good cut."""
    if cut.first_only:
        cut.ceiling = ceiling
    return cut.position - 1 if cut.first_only and cut.loss < INFINITY else n_known - 1


cdef void scan_entries(
    const Node* node, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n, Cut* cut, Scratch* scratch
) noexcept nogil:
    """Find the best cut of `n` sorted entries, of which the first `n_known` have a value."""
    cdef double ceiling = cut.ceiling
    sweep_entries(node, entries, min(n_known, n - 1, cut.last), NULL, 0, cut, scratch)
    if n_known < n:
        sweep_entries(
            node, entries, restart_with_missing(cut, ceiling, n_known), entries + n_known, n - n_known, cut, scratch
        )


cdef inline double absorb(
    BinAccumulator* side, const Node* node, const double* cell, double* left
) noexcept nogil:
    """Move a bin to the left, and return its number of rows."""
    cdef double weight, rows
    cdef int j
    if BinAccumulator is TwoClasses:
        weight = cell[0] + cell[1]
        side.total += cell[1 - side.flip]
        rows = cell[2] if node.target.weighted else weight
    elif BinAccumulator is TwoPresent:
        weight = cell[side.counted] + cell[side.other]
        side.total += cell[side.counted]
        rows = cell[node.target.bin_width - 1] if node.target.counts_rows else weight
    elif BinAccumulator is OneNumber:
        weight = cell[1]
        side.total += cell[0]
        rows = cell[node.target.bin_width - 1]
    else:
        rows = bin_rows(node, cell)
        if rows == 0:
            return 0
        weight = bin_weight(node, cell) if node.target.weighted else rows
        for j in range(node.n_present):
            left[node.derived.present[j]] += cell[node.derived.present[j]]
    side.weight += weight
    return rows


cdef inline void sweep_bins_with(
    BinAccumulator* side, const Node* node, const double* bins, Py_ssize_t last, const double* missing,
    Cut* cut, double* left,
) noexcept nogil:
    cdef Py_ssize_t i, width = node.target.bin_width
    cdef double rows, left_rows = 0
    reset(side, node, left)
    cdef double bar = bar_for(side, node, cut.ceiling), span = node.weight * (1 - 1e-12)
    if missing != NULL:
        left_rows = absorb(side, node, missing, left)
    for i in range(last):
        rows = absorb(side, node, bins + i * width, left)
        left_rows += rows
        if BinAccumulator is AnySums:
            if rows == 0:
                continue
        if unlikely(promising(side, node, left, bar, span) & (rows > 0)):
            write_sums(side, left)
            if left_rows >= node.rows:
                return
            if consider(node, cut, left, side.weight, left_rows):
                cut.position = i + 1
                cut.missing_left = missing != NULL
                if cut.first_only:
                    return
                bar = bar_for(side, node, cut.ceiling)


cdef void sweep_bins(
    const Node* node, const double* bins, Py_ssize_t last, const double* missing, Cut* cut, double* left
) noexcept nogil:
    cdef TwoClasses two
    cdef TwoPresent present
    cdef OneNumber one
    cdef AnySums general
    if node.target.n_outputs == 1 and node.target.n_classes == 0:
        sweep_bins_with(&one, node, bins, last, missing, cut, left)
    elif node.target.n_outputs == 1 and node.target.n_classes == 2 and node.n_present == 2:
        sweep_bins_with(&two, node, bins, last, missing, cut, left)
    elif node.target.n_outputs == 1 and node.n_present == 2 and node.weights.whole:
        sweep_bins_with(&present, node, bins, last, missing, cut, left)
    else:
        sweep_bins_with(&general, node, bins, last, missing, cut, left)


cdef void scan_bins(
    const Node* node, const double* bins, Py_ssize_t n_known, const double* missing, Cut* cut, Scratch* scratch
) noexcept nogil:
    """Find the best cut of `n_known` bins, which may be empty. `missing` is the bin of gaps, or NULL."""
    cdef double ceiling = cut.ceiling
    sweep_bins(node, bins, n_known if missing != NULL else n_known - 1, NULL, cut, scratch.sums)
    if missing != NULL:
        sweep_bins(node, bins, restart_with_missing(cut, ceiling, n_known), missing, cut, scratch.sums)
