"""Which columns a node searches, and which of them wins."""

from libc.math cimport rint
from libc.string cimport memmove

from fasttree.kernels.base.random cimport draw_below, scramble
from fasttree.kernels.base.types cimport OUT_OF_MEMORY, atomic_load, bit_at, put_bit
from fasttree.kernels.split.node cimport bin_rows, room, start_scratch, zeroed
from fasttree.kernels.table.source cimport read_cell
from fasttree.kernels.table.table cimport CODE16, Column, counted_form, n_bins


cdef bint equip(const Problem* problem, Scratch* scratch, Listing* listing, int64_t* status) noexcept nogil:
    """Allocate one thread's memory, which `release_scratch` frees even if this fails."""
    cdef Py_ssize_t c, n_codes = 0, n = problem.n_columns
    for c in range(n):
        if problem.columns[c].categorical or counted_form(&problem.columns[c]).storage <= CODE16:
            n_codes = max(n_codes, n_bins(counted_form(&problem.columns[c])))
    start_scratch(scratch, &problem.target, n_codes, status)
    listing.candidates = <Candidate*>zeroed(scratch, sizeof(Candidate) * n)
    listing.shuffled = <int32_t*>zeroed(scratch, 4 * n)
    listing.swaps = <int32_t*>zeroed(scratch, 4 * n)
    if listing.shuffled != NULL:
        for c in range(n):
            listing.shuffled[c] = <int32_t>c
    return not status[0] & OUT_OF_MEMORY


cdef void search_in_order(Search* search) noexcept nogil:
    cdef Py_ssize_t i
    search.scratch.best_loss = INFINITY
    for i in range(search.n_searched, search.n_candidates):
        search_one(search, search.scratch, &search.candidates[i])


cdef void start_search(
    Search* search, const Problem* problem, Scratch* scratch, Listing listing, uint64_t seed, uint32_t* constant
) noexcept nogil:
    """Fill in a search, all but `node` and `search_column`, which the caller sets."""
    search.problem = problem
    search.scratch = scratch
    search.listing = listing
    search.seed, search.constant = seed, constant
    search.search_listed = search_in_order
    search.candidates = listing.candidates
    search.n_candidates = search.n_searched = search.n_drawn = 0
    search.compete = True
    search.settling = False
    search.ceiling = NAN


cdef inline void list_column(Search* search, int32_t column) noexcept nogil:
    """List a column unless it is known to be constant. A branch on that would be mispredicted among drawn ones."""
    search.candidates[search.n_candidates].column = column
    search.n_candidates += not bit_at(search.constant, column)


cdef void list_columns(Search* search) noexcept nogil:
    """List as candidates all columns that are not known to be constant."""
    cdef const uint32_t* constant = search.constant
    cdef int32_t column = 0
    while column < search.problem.n_columns:
        if constant[column >> 5] == 0xFFFFFFFFU:
            column += 32
        else:
            list_column(search, column)
            column += 1


cdef bint draw_columns(Search* search, Py_ssize_t n) noexcept nogil:
    """Draw up to `n` more columns, and list those not known to be constant. False if none is left."""
    cdef int32_t* shuffled = search.listing.shuffled
    cdef Py_ssize_t i, j, n_columns = search.problem.n_columns, first = search.n_drawn
    cdef uint64_t state
    search.n_drawn = min(first + n, n_columns)
    for i in range(first, search.n_drawn):
        state = scramble(search.seed + 3 + i)
        j = i + draw_below(&state, n_columns - i)
        shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
        search.listing.swaps[i] = <int32_t>j
        list_column(search, shuffled[i])
    return search.n_drawn > first


cdef void return_drawn(Search* search) noexcept nogil:
    """Undo the shuffle, so that the next node's draw does not depend on who searched this one."""
    cdef int32_t* shuffled = search.listing.shuffled
    cdef Py_ssize_t i, j
    for i in range(search.n_drawn - 1, -1, -1):
        j = search.listing.swaps[i]
        shuffled[i], shuffled[j] = shuffled[j], shuffled[i]


cdef void search_candidates(Search* search) noexcept nogil:
    """Search the columns listed since the last call."""
    cdef Py_ssize_t i
    search.search_listed(search)
    if atomic_load(search.scratch.status) != 0:
        search.n_candidates = search.n_searched
    for i in range(search.n_searched, search.n_candidates):
        if search.candidates[i].constant:
            put_bit(search.constant, search.candidates[i].column, 1)
    search.n_searched = search.n_candidates


cdef Candidate* first_best(Search* search) noexcept nogil:
    """Return the first listed column within the tolerance of the best, at its first such split; or NULL."""
    cdef Candidate* winner = search.candidates
    cdef Candidate before
    cdef double best = INFINITY
    cdef Py_ssize_t i
    for i in range(search.n_candidates):
        best = min(best, search.candidates[i].loss)
    if best == INFINITY:
        return NULL
    search.enough = best + search.node.tolerance + 1e-300
    while winner.loss > search.enough:
        winner += 1
    if winner.recheck:
        before = winner[0]
        search.settling = True
        search.scratch.best_loss = INFINITY
        search_one(search, search.scratch, winner)
        if winner.loss == INFINITY:  # rounding put it on the very edge of the tolerance
            winner[0] = before
        winner.loss = before.loss  # what it competed on
    return winner if atomic_load(search.scratch.status) == 0 else NULL


cdef double midpoint(double low, double high) noexcept nogil:
    """A finite t with low <= t < high. Between 0.1 and 0.2 it is 0.15, not 0.15000000000000002."""
    cdef double rounded, middle = low / 2 + high / 2, size = max(abs(low), abs(high)), scale = 1
    if not low <= middle < high:
        return low
    if <float>low == low and <float>high == high:  # exact already, and rounding could cross a float
        return middle
    while size * scale < 1e11 and scale < 1e22:
        scale *= 10
    rounded = rint(middle * scale) / scale
    return rounded if abs(rounded - middle) <= 3e-16 * size and low <= rounded < high else middle


cdef double threshold_of(const Problem* problem, const Candidate* candidate) noexcept nogil:
    """The threshold of a numeric candidate; infinite if it splits missing from present."""
    cdef const Column* column = &problem.columns[candidate.column]
    cdef uint32_t row_mask = problem.target.row_mask
    if candidate.threshold == candidate.threshold:
        return candidate.threshold
    if candidate.high_key == column.missing:
        return INFINITY
    if column.values == NULL:
        return midpoint(
            read_cell(problem.cells, candidate.low_row & row_mask, candidate.column),
            read_cell(problem.cells, candidate.high_row & row_mask, candidate.column),
        )
    # The values of a bin start just above the upper end of the one before.
    return midpoint(column.values[candidate.low_key], column.values[candidate.high_key - column.binned])


cdef Groups groups_of_histogram(
    const Node* node, const double* bins, Py_ssize_t size, Scratch* scratch
) noexcept nogil:
    """The bins that hold rows; `bins` may be `scratch.groups` itself. None when memory runs out."""
    cdef Py_ssize_t i, n = 0, width = node.target.bin_width
    cdef uint32_t* codes = <uint32_t*>room(scratch, &scratch.group_codes, 4 * size)
    cdef double* groups = <double*>room(scratch, &scratch.groups, 8 * size * width)
    if codes == NULL or groups == NULL:
        return Groups(0, NULL, NULL)
    for i in range(size):
        if bin_rows(node, bins + i * width) > 0:
            codes[n] = <uint32_t>i
            memmove(groups + n * width, bins + i * width, 8 * width)
            n += 1
    return Groups(n, codes, groups)


def between(double low, double high):
    """The threshold between two neighbouring values."""
    return midpoint(low, high)
