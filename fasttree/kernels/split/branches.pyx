"""How ID3 and C4.5 score a column: a branch for each level, or two at a threshold.

Only rows with a known value take part. A candidate's loss is the node's less the fall in theirs,
so (node loss - candidate loss) / node weight is the gain, already scaled by the known share.
C4.5's absolute tolerances are those of Weka's J48; docs/algorithms.md states its rules.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint32_t, uint8_t
from libc.string cimport memset

from fasttree.kernels.base.logarithm cimport log2
from fasttree.kernels.base.types cimport BLEND, C45, MULTIWAY, SAW_MISSING, c45_epsilon, key_of
from fasttree.kernels.split.node cimport (
    Cut, Node, Weights, add_row, bin_rows, bin_weight, class_loss, prepare, sums_of, weight_of,
)
from fasttree.kernels.split.scan cimport scan_entries, start_cut
from fasttree.kernels.split.search cimport first_best, list_columns, note_neighbours, search_candidates, threshold_of
from fasttree.kernels.split.thresholds cimport count_known
from fasttree.kernels.table.table cimport Column, are_close

cdef extern from "vector.h" nogil:
    uint32_t count_steps "ft_count_steps"(const Entry* entries, Py_ssize_t n, uint32_t small, uint32_t* n_small)

cdef double EPSILON = c45_epsilon()
cdef double AVERAGE_SLACK = 1e-3
cdef double FRACTION_SLACK = 1e-9  # fractions that should add up to a whole row may fall short


cdef bint can_branch(const Problem* problem, const Summary* summary, int depth) noexcept nogil:
    cdef double heaviest = 0, weight = summary.weight, rows = summary.rows + FRACTION_SLACK
    cdef int k
    if summary.pure or depth >= problem.limits.max_depth or weight < 2 * problem.limits.min_weight_leaf:
        return False
    if problem.learner != C45:
        return rows >= max(problem.limits.min_rows_split, 2 * problem.limits.min_rows_leaf)
    for k in range(problem.target.n_classes):
        heaviest = max(heaviest, sums_of(summary)[k])
    return (  # C4.5 measures a node by weight, so the default minimum of two rows does not bind
        2 * problem.limits.min_rows_leaf - weight <= EPSILON and weight - heaviest >= EPSILON
        and (problem.limits.min_rows_split <= 2 or rows >= problem.limits.min_rows_split)
    )


cdef inline double information(const Node* node, double weight) noexcept nogil:
    """Return one outcome's term of the split information."""
    if weight <= 0:
        return 0
    return weight / node.weight * log2(node.weight / weight if weight >= node.target.negligible else node.weight)


cdef void score_levels(Search* search, Scratch* scratch, Groups groups, Candidate* candidate) noexcept nogil:
    cdef const Node* node = &search.node
    cdef bint has_enough_rows, c45 = search.problem.learner == C45
    cdef Py_ssize_t i, k, n_large = 0, n = groups.n, width = node.target.bin_width
    cdef const double* cell
    cdef double* known = scratch.sums
    cdef double weight, fall, remaining = 0
    if n == 0:
        return
    candidate.has_missing = groups.codes[n - 1] == search.problem.columns[candidate.column].missing
    candidate.split_information = 0
    memset(known, 0, 8 * width)
    for i in range(n):
        cell = groups.bins + i * width
        weight = bin_weight(node, cell)
        candidate.split_information += information(node, weight)
        if i < n - candidate.has_missing:
            remaining += class_loss(node, cell)
            if c45:
                has_enough_rows = weight > node.min_rows - EPSILON
            else:
                has_enough_rows = bin_rows(node, cell) >= node.min_rows - FRACTION_SLACK
            if has_enough_rows and weight >= node.min_weight:
                n_large += 1
            for k in range(width):
                known[k] += cell[k]
    candidate.constant = n - candidate.has_missing < 2
    if n_large >= 2:
        fall = class_loss(node, known) - remaining
        if c45 and abs(fall * bin_weight(node, known) / node.weight) < EPSILON:
            fall = 0
        candidate.loss = max(node.loss - fall, 0.0)


cdef inline void add_up(const Node* node, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil:
    cdef double weight, ones, first = 0, second = 0
    cdef Py_ssize_t i
    if node.target.n_values == 2:  # sums in registers do not wait for one another's stores
        for i in range(n):
            weight = weight_of(node, <uint32_t>entries[i])
            ones = weight * <int32_t>(<uint32_t>entries[i] >> 31)
            first, second = first + (weight - ones), second + ones
        sums[0], sums[1] = first, second
        return
    memset(sums, 0, 8 * node.target.n_values)
    for i in range(n):
        add_row(node, <uint32_t>entries[i], sums)


cdef void view_known(
    const Node* node, Scratch* scratch, const Entry* entries, Py_ssize_t n_known, Node* known
) noexcept nogil:
    """Make `known` a view of the node's rows that have a value."""
    cdef double* sums = scratch.sums + 2 * node.target.n_values  # past what the scan uses
    cdef Py_ssize_t k
    cdef bint cancels = False
    known[0] = node[0]
    known.min_rows = 0
    known.rows = known.n = n_known
    if n_known < node.n:
        add_up(node, entries + n_known, node.n - n_known, sums)
        for k in range(node.target.n_values):
            sums[k] = node.sums[k] - sums[k]
            cancels |= sums[k] < 1e-2 * node.sums[k]
        if cancels:
            add_up(node, entries, n_known, sums)
        known.weight = bin_weight(node, sums)
        known.sums = sums
        known.derived = scratch.derived[1]
        prepare(known)
        known.loss = class_loss(known, sums)
        known.tolerance = node.tolerance


cdef Py_ssize_t rows_to_reach(
    Weights amounts, const Entry* entries, Py_ssize_t step, Py_ssize_t n, double least
) noexcept nogil:
    """How many entries, from one end, add up to `least`; more than n if they never do."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += amounts.values[<uint32_t>entries[i * step] & amounts.mask]
        if total >= least:
            return i + 1
    return n + 1


cdef Py_ssize_t count_close(const Column* column, const Entry* entries, const Cut* cut) noexcept nogil:
    """Count the cuts in range that lie between values too close for C4.5."""
    cdef Py_ssize_t i, n = 0
    cdef uint32_t skipped
    cdef const uint8_t* reach = column.reach
    if reach != NULL and column.close_codes < 255:
        for i in range(cut.first, cut.last + 1):  # a long step looks up code 0, which stays in cache
            skipped = key_of(entries[i]) - key_of(entries[i - 1]) - 1
            n += skipped < reach[key_of(entries[i]) & -<uint32_t>(skipped < column.close_codes)]
        return n
    for i in range(cut.first, cut.last + 1):
        n += are_close(column, key_of(entries[i - 1]), key_of(entries[i]))
    return n


cdef Py_ssize_t count_cuts(
    const Node* known, const Column* column, const Entry* entries, const Cut* cut, Scratch* scratch
) noexcept nogil:
    """Count the cuts that C4.5 may choose from; 0 if none gains enough to pay for that choice.

    Most columns cannot pay, and under that ceiling the scan passes over nearly every row.
    """
    cdef uint32_t n_close = 0
    cdef Py_ssize_t n = count_steps(entries + cut.first - 1, cut.last - cut.first + 2, column.close_codes, &n_close)
    cdef bint exact = 8 * n_close > 7 * n  # otherwise the cuts that are sure to count give a good enough ceiling
    cdef Cut trial = cut[0]
    if exact:
        n_close = <uint32_t>count_close(column, entries, cut)
    if n == n_close:
        return 0
    trial.first_only, trial.step = True, 0
    trial.ceiling = known.loss - log2(n - n_close) - 0.5 * cut.step
    scan_entries(known, entries, known.n, known.n, &trial, scratch)
    if trial.loss == INFINITY:
        return 0
    if n_close > 0 and not exact:
        n_close = <uint32_t>count_close(column, entries, cut)
    return n - n_close


cdef double snapped(const Column* column, uint32_t low, uint32_t high) noexcept nogil:
    """The largest value of the whole column that is not above the midpoint of two codes."""
    cdef double middle = column.values[low] / 2 + column.values[high] / 2
    cdef uint32_t probe
    if middle >= column.values[high]:
        middle = column.values[low]
    while high - low > 1:
        probe = low + (high - low) // 2
        if column.values[probe] - middle < EPSILON:
            low = probe
        else:
            high = probe
    return column.values[low]


cdef void score_threshold(Search* search, Scratch* scratch, const Entry* entries, Candidate* candidate) noexcept nogil:
    """Score a sorted entry for each of the node's rows."""
    cdef const Column* column = &search.problem.columns[candidate.column]
    cdef const Node* node = &search.node
    cdef bint c45 = search.problem.learner == C45
    cdef Py_ssize_t n_cuts = 1, n = count_known(column, entries, node.n)
    cdef Node known
    cdef Cut cut
    view_known(node, scratch, entries, n, &known)
    candidate.has_missing = n < node.n
    if n == 0 or key_of(entries[0]) == key_of(entries[n - 1]):
        candidate.constant = True
        return

    cdef Weights amounts = node.fractions
    cdef double fall, least = node.min_rows - FRACTION_SLACK
    start_cut(&cut, (search.enough if search.settling else scratch.best_loss + node.tolerance) - node.loss + known.loss)
    cut.first_only = search.settling
    if c45:
        least = 0.1 * known.weight / node.target.n_classes
        if least < node.min_rows + EPSILON:
            least = node.min_rows
        elif least - 25 > EPSILON:
            least = 25
        if n < 2 * least:
            return
        amounts, least = node.weights, least - EPSILON
        cut.step = EPSILON * node.weight
        cut.ceiling = known.loss - cut.step
    cut.first = rows_to_reach(amounts, entries, 1, n, least)
    cut.last = n - rows_to_reach(amounts, entries + n - 1, -1, n, least)
    if cut.first > cut.last:
        return
    if c45:
        cut.apart = column
        n_cuts = count_cuts(&known, column, entries, &cut, scratch)
        if n_cuts == 0:
            return
    scan_entries(&known, entries, n, n, &cut, scratch)
    if cut.loss == INFINITY:
        return

    fall = known.loss - cut.loss - log2(n_cuts)  # C4.5 pays for having had a choice of cuts
    note_neighbours(candidate, entries, cut.position)
    if c45 and fall / node.weight < EPSILON:
        return
    candidate.loss = max(node.loss - fall, 0.0)
    candidate.recheck = cut.close
    candidate.split_information = (
        information(node, cut.left_weight) + information(node, known.weight - cut.left_weight)
        + (information(node, node.weight - known.weight) if candidate.has_missing else 0)
    )


cdef inline bint has_many_levels(const Problem* problem, Py_ssize_t column) noexcept nogil:
    return (
        problem.columns[column].categorical
        and problem.columns[column].missing > 0.3 * problem.target.n_rows - EPSILON
    )


cdef Candidate* best_gain_ratio(Search* search) noexcept nogil:
    """C4.5's choice: the highest gain ratio among columns of at least average gain."""
    cdef const Node* node = &search.node
    cdef Candidate* candidate
    cdef Candidate* winner = NULL
    cdef Py_ssize_t i, n_averaged = 0
    cdef double gain, ratio, total = 0, best = 0
    cdef bint all_many = True
    for i in range(search.problem.n_columns):
        all_many &= has_many_levels(search.problem, i)
    for i in range(search.n_candidates):
        candidate = &search.candidates[i]
        if candidate.loss < INFINITY and (all_many or not has_many_levels(search.problem, candidate.column)):
            total += (node.loss - candidate.loss) / node.weight
            n_averaged += 1
    if n_averaged == 0:
        return NULL
    for i in range(search.n_candidates):
        candidate = &search.candidates[i]
        gain = (node.loss - candidate.loss) / node.weight
        if gain >= total / n_averaged - AVERAGE_SLACK and candidate.split_information * node.weight >= EPSILON:
            ratio = gain / candidate.split_information
            if ratio - best > EPSILON:
                best = ratio
                winner = candidate
    return winner


cdef bint find_multiway_split(Search* search, Split* split) noexcept nogil:
    """Fill in the node's best split, and say whether it gains enough."""
    cdef const Problem* problem = search.problem
    search.compete = problem.learner != C45
    list_columns(search)
    search_candidates(search)
    cdef Candidate* winner = best_gain_ratio(search) if problem.learner == C45 else first_best(search)
    if winner == NULL:
        return False
    split[0] = Split(winner.column, 2, BLEND, winner.low_key, NULL, NAN, max(search.node.loss - winner.loss, 0.0))
    if winner.has_missing:
        split.route |= SAW_MISSING
    if problem.columns[winner.column].categorical:
        split.route |= MULTIWAY
        split.n_branches = problem.columns[winner.column].missing
    elif problem.learner == C45:
        split.threshold = snapped(&problem.columns[winner.column], winner.low_key, winner.high_key)
    else:
        split.threshold = threshold_of(problem, winner)
    return split.gain + search.node.tolerance >= problem.limits.min_gain
