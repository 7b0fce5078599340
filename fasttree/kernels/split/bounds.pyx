"""The exact search by bounds: the best threshold of a column, from its coarse histogram and few of its values.

1. The best cut between bins, over all columns, gives a ceiling on the loss.
2. A criterion's `least_loss` bounds every cut that sends left the bins before a bin and any part of it, none or
   all included. A bin is *live* if that bound does not clear the ceiling by more than rounding could.
3. The caller fetches the values in live bins. These are spliced into the histogram, which is scanned as any other.

A cut that wins or ties lies in a live bin, or between two: so it is seen, and so are the values on both sides
that its threshold comes from. docs/architecture.md says why each bound holds.
"""

from libc.math cimport INFINITY, NAN, nextafter, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fasttree.kernels.base.types cimport unlikely
from fasttree.kernels.split.node cimport Node, add_row, bin_rows, bin_squares, room
from fasttree.kernels.split.search cimport midpoint
from fasttree.kernels.split.thresholds cimport search_bins
from fasttree.kernels.table.sort cimport missing_key
from fasttree.kernels.table.table cimport Column


cdef inline double rounding_margin(const Node* node) noexcept nogil:
    return 8 * node.tolerance + 1e-9 * (node.loss + (node.weight if node.target.n_classes else 0))


cdef double ceiling_for_bounds(const Search* search) noexcept nogil:
    """Return a loss above all that tie with the best candidate's, in whatever order they are added up."""
    cdef double best = INFINITY
    cdef Py_ssize_t i
    for i in range(search.n_candidates):
        best = min(best, search.candidates[i].loss)
    return best + rounding_margin(&search.node) + 1e-300


cdef bint nonzero_lose(const Search* search, Scratch* scratch, const Entry* entries, Py_ssize_t n) noexcept nogil:
    """Whether a SPARSE column cannot win, in whatever order its entries come: the side without the zeros is a part of
    them, as if of one bin."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, width = node.target.bin_width
    cdef double ceiling = search.enough if search.settling else scratch.best_loss
    if node.target.n_classes == 0 or n == node.n or ceiling == INFINITY:
        return False
    memset(scratch.sums, 0, 16 * width)
    for i in range(n):
        add_row(node, <uint32_t>entries[i], scratch.sums + width)
    return node.target.criterion.least_loss(node, scratch.sums, scratch.sums + width) > ceiling + rounding_margin(node)


cdef inline bint holds_one_value(const Column* coarse, Py_ssize_t code) noexcept nogil:
    """Whether a coarse bin is so narrow that only one double lies in it."""
    if not 0 < code < coarse.missing - 1:
        return False
    cdef double low = coarse.values[code - 1], high = coarse.values[code]
    return high - low <= 3e-16 * abs(high) + 1e-300 and nextafter(low, INFINITY) == high  # the first test is quick


cdef inline bint is_live(const Node* node, const double* left, const double* cell, double ceiling) noexcept nogil:
    cdef double before = bin_rows(node, left), rows = bin_rows(node, cell)
    return (
        rows > 0 and min(before + rows, node.rows - before) >= node.min_rows
        and not node.target.criterion.least_loss(node, left, cell) > ceiling
    )


cdef inline bint mark_any(
    const Node* node, const double* bins, Py_ssize_t n, double* left, double ceiling, uint8_t* live
) noexcept nogil:
    """Mark the live bins among `n`, given the sums `left` of them, and say whether there is one."""
    cdef Py_ssize_t code, k, width = node.target.bin_width
    cdef bint found = False
    for code in range(n):
        if is_live(node, left, bins, ceiling):
            live[code] = found = True
        for k in range(width):
            left[k] += bins[k]
        bins += width
    return found


cdef inline bint mark_two(
    const Node* node, const double* bins, Py_ssize_t n, double* left, double ceiling, uint8_t* live, bint classes
) noexcept nogil:
    """`mark_any` for two classes or one number. The scan's bound by the deviation passes over most bins unseen."""
    cdef Py_ssize_t code, width = node.target.bin_width
    cdef int rare = node.sums[0] > node.sums[1] if classes else 0  # so that the other is not lost in rounding
    cdef double mean = node.derived.means[rare], span = node.weight * (1 - 1e-12)
    cdef double scale = node.derived.scales[0] + (node.derived.scales[1] if classes else 0)
    cdef double bar = max(node.loss - ceiling, 0.0) * (1 - 1e-9) / (scale * node.weight)
    cdef double first = left[0], second = left[1], rows = left[width - 1]
    cdef double weight = first + second if classes else second
    cdef double widest, deviation = left[rare] - weight * mean, product = weight * (span - weight), product_before
    cdef bint found = False
    for code in range(n):
        if classes:
            widest = max(deviation + bins[rare] * (1 - mean), bins[1 - rare] * mean - deviation)
            deviation += bins[rare] * (1 - mean) - bins[1 - rare] * mean
            weight += bins[0] + bins[1]
        else:
            widest = abs(deviation)
            deviation += bins[0] - bins[1] * mean
            widest = max(widest, abs(deviation)) + sqrt(max(bins[1], 0.0) * bin_squares(node, bins)) / 2
            weight += bins[1]
        product_before = product
        product = weight * (span - weight)
        if unlikely(widest * widest >= bar * min(product_before, product)):
            left[width - 1] = rows
            left[0], left[1] = first, second
            if is_live(node, left, bins, ceiling):
                live[code] = found = True
        first = first + bins[0]
        second = second + bins[1]
        rows = rows + bins[width - 1]
        bins += width
    return found


cdef Py_ssize_t mark_live(
    const Search* search, Scratch* scratch, Py_ssize_t column, double ceiling, uint8_t* live
) noexcept nogil:
    """Mark the bins whose values must be fetched, and count their rows; -1 if the column cannot win."""
    cdef const Node* node = &search.node
    cdef const Column* coarse = search.problem.columns[column].coarse
    cdef const double* bins = search.bins + search.problem.bin_start[column]
    cdef Py_ssize_t code, n_rows = 0, first = 0, n = coarse.missing, width = node.target.bin_width
    cdef const double* gaps = bins + n * width
    cdef double* left = scratch.sums
    cdef int missing_left
    memset(live, 0, COARSE_CODES)
    while first < n and bin_rows(node, bins + first * width) == 0:
        first += 1
    while first < n and bin_rows(node, bins + (n - 1) * width) == 0:
        n -= 1
    cdef bint found = n - first <= 1  # only its values tell whether the column is constant
    live[first] = n - first == 1
    bins, n = bins + first * width, n - first
    ceiling += rounding_margin(node)
    cdef int n_sides = 2 if bin_rows(node, gaps) > 0 else 1  # that the missing values are tried on
    for missing_left in range(n_sides):
        for code in range(width):
            left[code] = gaps[code] if missing_left else 0
        if node.target.n_classes == node.target.n_values == node.n_present == 2:
            found |= mark_two(node, bins, n, left, ceiling, live + first, True)
        elif node.target.has_squares and node.target.n_values == 1:
            found |= mark_two(node, bins, n, left, ceiling, live + first, False)
        else:
            found |= mark_any(node, bins, n, left, ceiling, live + first)
    if not found:
        return -1
    for code in range(n):
        if live[first + code] and holds_one_value(coarse, first + code):
            live[first + code] = False
        if live[first + code]:
            n_rows += <Py_ssize_t>bin_rows(node, bins + code * width)
    return n_rows


cdef Fine splice(const Search* search, Scratch* scratch, Py_ssize_t column, Fine fine) noexcept nogil:
    """The column's histogram with the fine bins in place of theirs, and then the bin of gaps.

    Each run of the other bins becomes one, whose value is NaN. Its `n` is -1 when memory runs out.
    """
    cdef const Node* node = &search.node
    cdef const Column* coarse = search.problem.columns[column].coarse
    cdef const double* cell = search.bins + search.problem.bin_start[column]
    cdef Py_ssize_t code, k, first, n = 0, end = 0, width = node.target.bin_width, most = fine.n + COARSE_CODES
    cdef double* bins = <double*>room(scratch, &scratch.groups, 8 * most * (width + 1))
    if bins == NULL:
        return Fine(-1, NULL, NULL)
    cdef double* values = bins + most * width
    cdef bint in_run = False, single
    for code in range(coarse.missing):
        first = end
        while end < fine.n and (fine.values[end] <= coarse.values[code] or code == coarse.missing - 1):
            end += 1
        if end > first:
            memcpy(bins + n * width, fine.bins + first * width, 8 * width * (end - first))
            memcpy(values + n, fine.values + first, 8 * (end - first))
            n, in_run = n + end - first, False
        elif bin_rows(node, cell) > 0:
            single = holds_one_value(coarse, code)
            if single or not in_run:
                memset(bins + n * width, 0, 8 * width)
                values[n] = coarse.values[code] if single else NAN
                n, in_run = n + 1, not single
            for k in range(width):
                bins[(n - 1) * width + k] += cell[k]
        cell += width
    memcpy(bins + n * width, cell, 8 * width)
    return Fine(n, values, bins)


cdef void search_fine(Search* search, Scratch* scratch, Fine fine, Candidate* candidate) noexcept nogil:
    """Search a column's coarse histogram with the `fine` bins spliced in."""
    fine = splice(search, scratch, candidate.column, fine)
    if fine.n < 0:
        return
    search_bins(search, scratch, fine.bins, fine.n, candidate)
    candidate.constant &= fine.n == 0 or fine.values[0] == fine.values[0]
    if candidate.loss < INFINITY:
        candidate.threshold = INFINITY
        if candidate.high_key < fine.n:
            candidate.threshold = midpoint(fine.values[candidate.low_key], fine.values[candidate.high_key])
        candidate.low_key = missing_key()
