"""A *round* is the work of one split, shared among threads: partition the parent's rows, count those of one child,
subtract to get the other's histogram, and search both.

It has two jobs. In the first, threads take segments of rows, and partition them. In the second they take lanes, and
finish and search their columns. Counting belongs to the first where the lanes are few and the rows many, since each
row is then fetched once; otherwise it belongs to the second, whose cells stay near the core.

Where other processes have more of the rows, all run the same round. They add up the counted histogram before it is
subtracted and searched, which is then a third job; so all find the same splits.
"""

from libc.string cimport memcpy, memset

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.team cimport Team, run, stopped
from fasttree.kernels.base.types cimport add_integers, atomic_load
from fasttree.kernels.boost.binned cimport PANEL_LANES, BinnedColumn, Lane
from fasttree.kernels.boost.pool cimport COUNTED, SEARCHED
from fasttree.kernels.boost.count cimport accumulate, column_in, count_lanes, n_cells, sum_cells, unfold
from fasttree.kernels.boost.growth cimport Worker, node_at
from fasttree.kernels.boost.search cimport forget_candidates, search_column
from fasttree.kernels.boost.segments cimport divide_segment, ranges_of
from fasttree.kernels.boost.tree cimport Node
from fasttree.kernels.boost.units cimport Sums

cdef extern from "gradients.h" nogil:
    int subtract "ft_subtract"(int64_t* sums, const int64_t* others, Py_ssize_t n)

cdef enum:  # work is in about the time that counting a cell takes
    WORK_FOR_THREADS = 12_000  # less is done before another thread could take any
    WORK_A_ROW = 2             # of partitioning
    WORK_A_BIN = 4
    SHARED_ROWS = 2048         # so many repay a thread's own cells
    ROWS_AN_ITEM = 1 << 15


cdef bint is_counted(const Growth* growth, const Lane* lane) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(lane.n_columns):
        if growth.choice.uses[lane.columns[j]] & COUNTED:
            return True
    return False


cdef void list_lanes(Growth* growth) noexcept nogil:
    """List the lanes of the columns that are counted, and cut the list into the items of the second job."""
    cdef const Lane* lanes = growth.layout.lanes
    cdef const Lane* lane
    cdef const Lane* before
    cdef Py_ssize_t j, n = 0, n_outputs = growth.rules.n_outputs
    growth.cell_starts[0] = growth.n_sums = 0
    for j in range(growth.layout.n_lanes):
        if is_counted(growth, &lanes[j]):
            growth.lanes[n] = <int32_t>j
            growth.cell_starts[n + 1] = growth.cell_starts[n] + n_cells(&lanes[j], n_outputs)
            growth.n_sums += lanes[j].n_codes * n_outputs
            n += 1
    cdef Py_ssize_t widest = min(lanes_an_item(n_outputs), (n - 1) // growth.threads.size + 1)
    growth.n_lanes, growth.n_items = n, 0
    for j in range(n):
        lane, before = &lanes[growth.lanes[j]], &lanes[growth.lanes[max(j - 1, 0)]]
        if (
            j == 0 or j - growth.item_starts[growth.n_items - 1] == widest or max(lane.code_size, before.code_size) > 1
            or (n > PANEL_LANES and lane.panel != before.panel)
        ):
            growth.item_starts[growth.n_items] = <int32_t>j
            growth.n_items += 1
    growth.item_starts[growth.n_items] = <int32_t>n


cdef void share(Growth* growth, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil:
    """Run a job on all threads, or if it is little work on the calling one."""
    cdef Py_ssize_t item
    if work >= WORK_FOR_THREADS:
        run(growth.threads, job, context, n_items)
    elif atomic_load(&growth.threads.status) == 0:
        for item in range(n_items):
            job(context, item, 0)


cdef void call_add_up(Growth* growth, int64_t* sums, Py_ssize_t n) noexcept with gil:
    try:
        own = np.empty(n, dtype=np.int64)
        memcpy(address(own, "int64", n), sums, 8 * n)
        total = (<object>growth.add_up)(own)
        memcpy(sums, address(total, "int64", n), 8 * n)
    except BaseException as error:
        (<Team>growth.threads.team).note_error(error)


cdef void add_across(Growth* growth, int64_t* sums, Py_ssize_t n) noexcept nogil:
    """Replace some sums by those of all the processes that grow the tree. An error stops the team."""
    if growth.add_up != NULL and atomic_load(&growth.threads.status) == 0:
        call_add_up(growth, sums, n)


cdef void divide_and_count(void* context, Py_ssize_t item, int number) noexcept nogil:
    cdef const Round* round = <const Round*>context
    cdef Growth* growth = round.growth
    cdef Worker* worker = &growth.workers[number]
    cdef Py_ssize_t segment, n_counted = growth.segments.n_counted
    cdef Py_ssize_t first = n_counted * item // round.n_row_items, end = n_counted * (item + 1) // round.n_row_items
    cdef const Node* parent
    cdef const Lane* lane
    if round.divided >= 0:
        parent = node_at(growth, round.divided)
        lane = &growth.layout.lanes[growth.layout.columns[parent.column].lane]
        for segment in range(growth.segments.n_segments):
            if first <= segment % n_counted < end:  # the segments that are not counted are shared out alike
                divide_segment(
                    &growth.segments, segment, round.divided, parent.first_child, lane, growth.goes_left, worker.spare
                )
    if round.shares_rows:
        worker.has_cells = True
        count_lanes(
            &growth.counting, growth.lanes, growth.n_lanes, ranges_of(&growth.segments, round.nodes[0]) + first,
            end - first, &worker.counter, worker.counter.cells,
        )


cdef Sums* merged_cells(const Growth* growth, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """Move all workers' cells of some lanes into those of one, and return these."""
    cdef Py_ssize_t i, start = growth.cell_starts[first], n = growth.cell_starts[end] - start
    cdef Sums* merged = NULL
    cdef Sums* cells
    cdef int number
    for number in range(growth.threads.size):
        if not growth.workers[number].has_cells:
            continue
        cells = growth.workers[number].counter.cells + start
        if merged == NULL:
            merged = cells
            continue
        for i in range(n):
            add_integers(&merged[i].neg_gradient, cells[i].neg_gradient, cells[i].packed)
        memset(cells, 0, n * sizeof(Sums))
    return merged


cdef inline void subtract_and_search(const Round* round, Worker* worker, int32_t column) noexcept nogil:
    cdef const Growth* growth = round.growth
    cdef const BinnedColumn* own = &growth.layout.columns[column]
    cdef Py_ssize_t n_outputs = growth.rules.n_outputs
    cdef int64_t* counted = column_in(round.histograms[0], own, n_outputs)
    cdef int place
    if round.nodes[1] >= 0:
        subtract(column_in(round.histograms[1], own, n_outputs), counted, 2 * own.n_bins * n_outputs)
    for place in range(2):
        if round.searched[place] and growth.choice.uses[column] & SEARCHED << place:
            search_column(growth, worker, place, round.nodes[place], column, round.histograms[place])


cdef void finish_column(const Round* round, Worker* worker, int32_t column, Sums* cells) noexcept nogil:
    cdef const BinnedColumn* own = &round.growth.layout.columns[column]
    cdef Py_ssize_t n_outputs = round.growth.rules.n_outputs
    accumulate(cells, own.n_bins, n_outputs, column_in(round.histograms[0], own, n_outputs))
    if round.growth.add_up == NULL:
        subtract_and_search(round, worker, column)


cdef void search_added_column(void* context, Py_ssize_t column, int number) noexcept nogil:
    cdef const Round* round = <const Round*>context
    if round.growth.choice.uses[column] & COUNTED:
        subtract_and_search(round, &round.growth.workers[number], <int32_t>column)


cdef void finish_bundle(const Round* round, Worker* worker, const Lane* lane, Sums* cells) noexcept nogil:
    cdef const Growth* growth = round.growth
    cdef Py_ssize_t j, n_outputs = growth.rules.n_outputs
    cdef Sums* total = worker.counter.unfolded + 256 * n_outputs
    sum_cells(lane, n_outputs, cells, total)
    for j in range(lane.n_columns):
        if growth.choice.uses[lane.columns[j]] & COUNTED:
            unfold(&growth.layout.columns[lane.columns[j]], n_outputs, cells, total, worker.counter.unfolded)
            finish_column(round, worker, lane.columns[j], worker.counter.unfolded)
    memset(cells, 0, lane.n_codes * n_outputs * sizeof(Sums))


cdef void count_and_search(void* context, Py_ssize_t item, int number) noexcept nogil:
    cdef const Round* round = <const Round*>context
    cdef const Growth* growth = round.growth
    cdef Worker* worker = &growth.workers[number]
    cdef Py_ssize_t j, first = growth.item_starts[item], end = growth.item_starts[item + 1]
    cdef Sums* cells = worker.counter.cells
    cdef const Lane* lane
    if round.shares_rows:
        cells = merged_cells(growth, first, end)
    else:
        count_lanes(
            &growth.counting, growth.lanes + first, end - first, ranges_of(&growth.segments, round.nodes[0]),
            growth.segments.n_counted, &worker.counter, cells,
        )
    for j in range(first, end):
        lane = &growth.layout.lanes[growth.lanes[j]]
        if lane.n_columns > 1:
            finish_bundle(round, worker, lane, cells)
        else:
            finish_column(round, worker, lane.columns[0], cells)
        cells += n_cells(lane, growth.rules.n_outputs)


cdef void run_round(Round* round) noexcept nogil:
    """The caller has set all but the last two fields. Afterwards the workers hold their candidates."""
    cdef Growth* growth = round.growth
    cdef int64_t n_counted = node_at(growth, round.nodes[0]).n_rows if round.nodes[0] >= 0 else 0
    cdef double work = WORK_A_ROW * <double>node_at(growth, round.divided).n_rows if round.divided >= 0 else 0
    cdef double counting = <double>n_counted * growth.n_lanes * growth.rules.n_outputs
    cdef int number, n_threads = growth.threads.size
    round.shares_rows = (
        can_share_rows(growth) and n_counted >= n_threads * SHARED_ROWS and growth.segments.n_counted >= n_threads
    )
    round.n_row_items = growth.segments.n_counted
    if round.shares_rows:
        round.n_row_items = min(round.n_row_items, (n_counted // (n_threads * ROWS_AN_ITEM) + 1) * n_threads)
        work, counting = work + counting, 0
    if work > 0:
        share(growth, divide_and_count, round, round.n_row_items, work)
    if round.nodes[0] >= 0:
        forget_candidates(growth)
        if growth.add_up != NULL and round.histograms[0] != NULL:  # columns that are not counted are sent too
            memset(round.histograms[0], 0, growth.store.size)
        share(growth, count_and_search, round, growth.n_items, counting + WORK_A_BIN * growth.n_sums)
        if growth.add_up != NULL:
            add_across(growth, round.histograms[0], growth.store.size // 8)
            share(growth, search_added_column, round, growth.layout.n_columns, WORK_A_BIN * growth.n_sums)
    for number in range(n_threads):
        growth.workers[number].has_cells = False
    stopped(growth.threads, 0)
