"""Which columns a node searches, on which threads, and which of them wins."""

from libc.math cimport INFINITY, NAN, rint
from libc.stdint cimport int32_t, uint32_t, uint64_t

from fasttree.kernels.base.team cimport run, stopped
from fasttree.kernels.base.types cimport draw_below, prefetch, scramble
from fasttree.kernels.grow.growth cimport bit_at, constant_bits, put_bit
from fasttree.kernels.table.sort cimport float_of
from fasttree.kernels.table.source cimport read_cell
from fasttree.kernels.table.table cimport Column

cdef enum:
    ROWS_BETWEEN_POLLS = 1 << 16


cdef void start_search(
    Search* search, Growth* growth, Worker* owner, OpenNode* open_node, ColumnSearch search_column
) noexcept nogil:
    search.growth = growth
    search.owner = owner
    search.open_node = open_node
    search.bins = NULL
    search.search_column = search_column
    search.candidates = owner.candidates
    search.n_candidates = search.n_searched = search.n_drawn = 0
    search.compete = True
    search.settling = False


cdef inline void list_column(Search* search, int32_t column) noexcept nogil:
    if not bit_at(constant_bits(search.open_node), column):
        search.candidates[search.n_candidates].column = column
        search.n_candidates += 1


cdef void list_columns(Search* search) noexcept nogil:
    cdef const uint32_t* constant = constant_bits(search.open_node)
    cdef int32_t column = 0
    while column < search.growth.n_columns:
        if constant[column >> 5] == 0xFFFFFFFFU:
            column += 32
        else:
            list_column(search, column)
            column += 1


cdef bint draw_columns(Search* search, Py_ssize_t n) noexcept nogil:
    """List up to `n` more columns at random; a constant one uses up a draw. False if none is left."""
    cdef int32_t* shuffled = search.owner.shuffled
    cdef Py_ssize_t i, j, n_columns = search.growth.n_columns, first = search.n_drawn
    cdef uint64_t state
    search.n_drawn = min(first + n, n_columns)
    for i in range(first, search.n_drawn):
        state = scramble(search.open_node.seed + 3 + i)
        j = i + draw_below(&state, n_columns - i)
        shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
        search.owner.swaps[i] = <int32_t>j
        list_column(search, shuffled[i])
    return search.n_drawn > first


cdef void return_drawn(Search* search) noexcept nogil:
    """Undo the shuffle, so that the next node's draw does not depend on who searched this one."""
    cdef int32_t* shuffled = search.owner.shuffled
    cdef Py_ssize_t i, j
    for i in range(search.n_drawn - 1, -1, -1):
        j = search.owner.swaps[i]
        shuffled[i], shuffled[j] = shuffled[j], shuffled[i]


cdef inline void search_one(Search* search, Worker* worker, Candidate* candidate) noexcept nogil:
    candidate.loss = INFINITY
    candidate.threshold = NAN
    candidate.constant = candidate.recheck = candidate.has_missing = candidate.missing_left = False
    # Only an earlier column's loss is a ceiling: a tie goes to it, and nothing is below 0.
    if worker.best_loss > 0:
        search.search_column(search, worker, candidate)
        if search.compete:
            worker.best_loss = min(worker.best_loss, candidate.loss)


cdef inline void fetch_ahead(const Search* search, Py_ssize_t i) noexcept nogil:
    """A sparse table's columns are many and short, so searching one is mostly waiting for it."""
    cdef const Column* column
    cdef Py_ssize_t k
    if i + 8 < search.n_candidates:
        column = &search.growth.columns[search.candidates[i + 8].column]
        prefetch(column)
        prefetch(&column.facts)
        column = &search.growth.columns[search.candidates[i + 4].column]
        for k in range(0, min(column.n_entries, 32) + 8, 8):
            prefetch(column.entries + k)
            prefetch(column.values + k * search.growth.limits.random_splits)


cdef struct Shares:
    Search* search
    Py_ssize_t size


cdef void search_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Shares* shares = <Shares*>context
    cdef Search* search = shares.search
    cdef Py_ssize_t i, first = search.n_searched + item * shares.size
    for i in range(first, min(first + shares.size, search.n_candidates)):
        search_one(search, &search.growth.workers[worker], &search.candidates[i])


cdef void search_listed(Search* search, bint parallel) noexcept nogil:
    """Search the columns listed since the last call."""
    cdef Growth* growth = search.growth
    cdef Worker* owner = search.owner
    cdef Py_ssize_t i, n = search.n_candidates - search.n_searched
    cdef Shares shares = Shares(search, 1 + n // (32 * growth.threads.size))
    if parallel:
        for i in range(growth.threads.size):
            growth.workers[i].best_loss = INFINITY
        run(growth.threads, search_share, &shares, (n + shares.size - 1) // shares.size)
    else:
        owner.best_loss = INFINITY
        for i in range(search.n_searched, search.n_candidates):
            if growth.has_sparse:
                fetch_ahead(search, i)
            search_one(search, owner, &search.candidates[i])
            owner.work += search.node.n + 16
            if owner.work > ROWS_BETWEEN_POLLS:
                owner.work = 0
                if stopped(growth.threads, owner.number):
                    break
    if growth.threads.status != 0:
        search.n_candidates = search.n_searched
    for i in range(search.n_searched, search.n_candidates):
        if search.candidates[i].constant:
            put_bit(constant_bits(search.open_node), search.candidates[i].column, 1)
    search.n_searched = search.n_candidates


cdef Candidate* first_best(Search* search) noexcept nogil:
    """The first listed column within the tolerance of the best, at its first such split."""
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
        search.owner.best_loss = INFINITY
        search_one(search, search.owner, winner)
        if winner.loss == INFINITY:  # rounding put it on the very edge of the tolerance
            winner[0] = before
        winner.loss = before.loss  # what it competed on
    return winner if search.growth.threads.status == 0 else NULL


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


cdef double threshold_of(const Growth* growth, const Candidate* candidate) noexcept nogil:
    """The threshold of a numeric candidate; infinite if it splits missing from present."""
    cdef const Column* column = &growth.columns[candidate.column]
    cdef uint32_t row_mask = growth.target.row_mask
    if candidate.threshold == candidate.threshold:
        return candidate.threshold
    if candidate.high_key == column.missing:
        return INFINITY
    if column.float_keys:
        return midpoint(float_of(candidate.low_key), float_of(candidate.high_key))
    if column.values == NULL:
        return midpoint(
            read_cell(growth.cells, candidate.low_tag & row_mask, candidate.column),
            read_cell(growth.cells, candidate.high_tag & row_mask, candidate.column),
        )
    # The values of a bin start just above the upper end of the one before.
    return midpoint(column.values[candidate.low_key], column.values[candidate.high_key - column.binned])
