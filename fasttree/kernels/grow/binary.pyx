"""CART on one machine: where the search gets a column's statistics, and what a node's two children are."""

from libc.math cimport NAN, isnan
from libc.stdint cimport uint32_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fasttree.kernels.base.memory cimport reserve
from fasttree.kernels.base.random cimport child_seed
from fasttree.kernels.base.team cimport fail
from fasttree.kernels.base.types cimport CHECKED, OUT_OF_MEMORY, Entry, atomic_load, fetch_add, fills_mask, mask_size
from fasttree.kernels.grow.gather cimport gather_fine, gather_groups, gather_nonzero, gather_sorted
from fasttree.kernels.grow.growth cimport add_children, keep_levels, nth_record, push_open
from fasttree.kernels.grow.kept_histograms cimport counts_column, hand_down_histograms, keeps_histograms
from fasttree.kernels.grow.node_search cimport growth_of, owner_of, search_columns, start_node_search
from fasttree.kernels.grow.partition cimport partition_node
from fasttree.kernels.grow.presort cimport drop_block, presort, sorted_entries, split_block
from fasttree.kernels.grow.random_split cimport draw_threshold, list_amounts
from fasttree.kernels.grow.random_together cimport can_draw_together, draw_together
from fasttree.kernels.grow.verify cimport verify_gain, verify_sides
from fasttree.kernels.histogram.count cimport Histograms, count_columns, counts_coarse, is_counted
from fasttree.kernels.histogram.flag_columns cimport mark_constant_flags
from fasttree.kernels.split.bounds cimport COARSE_CODES, Fine, ceiling_for_bounds, mark_live, nonzero_lose, search_fine
from fasttree.kernels.split.cart cimport (
    Bounds, add_side, can_split_in_two, child_bounds, clip, find_binary_split, search_histogram,
)
from fasttree.kernels.split.node cimport (
    Criterion, Node, Scratch, Summary, adds_exactly, adds_up, extra_of, statistics_size, sums_of, weigh_classes,
)
from fasttree.kernels.split.problem cimport Limits, Problem, view_rows
from fasttree.kernels.split.search cimport Candidate, Search, Split
from fasttree.kernels.split.subsets cimport search_subsets
from fasttree.kernels.split.thresholds cimport search_entries, search_nonzero
from fasttree.kernels.table.sort cimport sort_entries
from fasttree.kernels.table.table cimport RAW, SPARSE, Column


cdef void search_sorted(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    cdef const Entry* entries = gather_sorted(search, scratch, candidate.column)
    if entries != NULL:
        search_entries(search, scratch, entries, candidate)


cdef void search_by_bounds(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    """Search a column by its coarse histogram and the values in its live bins (split/bounds.pyx)."""
    cdef uint8_t live[COARSE_CODES]
    cdef Fine fine
    scratch.best_loss = min(scratch.best_loss, search.ceiling)
    cdef double ceiling = search.enough if search.settling else scratch.best_loss
    cdef Py_ssize_t n = mark_live(search, scratch, candidate.column, ceiling, live)
    if n < 0:
        return
    fetch_add(&(<NodeSearch*>search).n_fetched, n)
    if 2 * n > search.node.n:
        search_sorted(search, scratch, candidate)
        return
    fine = gather_fine(search.problem, <Worker*>scratch, &search.node, candidate.column, live, n)
    if fine.n >= 0:
        search_fine(search, scratch, fine, candidate)


cdef void search_column(Search* search, Scratch* scratch, Candidate* candidate) noexcept nogil:
    """Find a column's best split, by whichever method suits its storage and the node's size."""
    cdef const Column* column = &search.problem.columns[candidate.column]
    cdef Py_ssize_t n = search.node.n
    cdef Entry* entries = sorted_entries(growth_of(search), (<NodeSearch*>search).open_node, candidate.column)
    if entries != NULL:
        search_entries(search, scratch, entries, candidate)
    elif column.storage != SPARSE and is_counted(search.problem, candidate.column, n):
        if column.coarse != NULL and not isnan(search.ceiling):
            search_by_bounds(search, scratch, candidate)
        else:
            search_histogram(search, scratch, candidate)
    elif column.categorical:
        search_subsets(search, scratch, gather_groups(scratch, &search.node, column), candidate)
    elif search.problem.limits.random_splits:
        draw_threshold(search, scratch, candidate)
    elif column.storage == SPARSE and adds_up(search.node.target):
        entries = gather_nonzero(search, scratch, column, &n)
        candidate.constant = entries != NULL and n == 0
        if entries != NULL and n > 0 and not nonzero_lose(search, scratch, entries, n):
            search_nonzero(search, scratch, sort_entries(entries, entries + n, n), n, candidate)
    else:
        search_sorted(search, scratch, candidate)


cdef void count_and_search(Search* search) noexcept nogil:
    """Count the listed columns unless the node has its histograms, and then search them."""
    cdef Growth* growth = growth_of(search)
    cdef OpenNode* open_node = (<NodeSearch*>search).open_node
    cdef Worker* owner = owner_of(search)
    cdef Py_ssize_t i, n = 0
    cdef double* bins = open_node.bins
    if bins == NULL and growth.histograms.n_columns > 0:
        for i in range(search.n_searched, search.n_candidates):
            owner.counted[n] = search.candidates[i].column
            n += counts_column(growth, open_node, owner.counted[n])  # no branch: drawn columns come in no order
        if keeps_histograms(growth, open_node.n):
            bins = open_node.bins = <double*>malloc(8 * search.problem.bins_size)
            open_node.counted_loss = search.node.loss
            open_node.counted_weight = search.node.weight
        else:
            bins = <double*>reserve(&owner.bins, 8 * search.problem.bins_size)
        if bins == NULL:
            fail(growth.threads, OUT_OF_MEMORY)
            return
        count_columns(&growth.histograms, &search.node, owner.counted, n, bins, (<NodeSearch*>search).parallel)
    search.bins, search.ceiling = bins, NAN
    if (<NodeSearch*>search).draws_together:
        draw_together(search)
    search_columns(search)
    if growth.has_coarse and open_node.block == NULL and atomic_load(&growth.threads.status) == 0:
        search.ceiling = ceiling_for_bounds(search)
        search_columns(search)


cdef void mark_members(const Search* search, uint32_t value) noexcept nogil:
    """Set the bits of the node's rows to `value`, for SPARSE columns.

    Rows rise, so each word is built in a register.
    """
    cdef const uint32_t* packed_rows = search.node.packed_rows
    cdef uint32_t* members = owner_of(search).members
    cdef uint32_t row, before = 0, word = 0, row_mask = search.problem.target.row_mask
    cdef Py_ssize_t i, n = search.node.n
    if not growth_of(search).storages & SPARSE:
        return
    if value == 0 and fills_mask(n, search.problem.target.n_rows):
        memset(members, 0, mask_size(search.problem.target.n_rows))
        return
    for i in range(n):
        row = packed_rows[i] & row_mask
        word = (word & -<uint32_t>((row ^ before) < 32)) | (value << (row & 31))
        members[row >> 5] = word
        before = row


cdef bint presorting_pays(const Growth* growth, const OpenNode* open_node) noexcept nogil:
    """Whether this node should sort its columns for its whole subtree.

    Sorting costs as much as a few levels of the search by bounds, and saves on each level below.
    """
    cdef const Limits* limits = &growth.problem.limits
    if open_node.block != NULL or growth.n_sortable == 0:
        return False
    if open_node.n > limits.presort_rows:
        return open_node.unbounded
    if not growth.has_coarse or not counts_coarse(&growth.problem, open_node.n):
        return True
    cdef bint gets_few_leaves = 0 < limits.max_leaves * open_node.n < 16 * growth.problem.target.n_rows
    return limits.max_depth - open_node.depth >= 4 and not gets_few_leaves


cdef bint start_binary_search(
    NodeSearch* job, Growth* growth, Worker* worker, OpenNode* open_node, bint parallel
) noexcept nogil:
    """Make `job` ready to search the open node. False when memory runs out."""
    cdef const Criterion* criterion = growth.problem.target.criterion
    cdef Search* search = &job.search
    view_rows(&growth.problem, &worker.scratch, growth.packed_rows + open_node.start, open_node.n, &search.node)
    start_node_search(job, growth, worker, open_node, parallel)
    search.search_column = search_column
    search.search_listed = count_and_search
    return criterion.order_targets == NULL or criterion.order_targets(&search.node, &worker.scratch)


cdef void rule_out_flags(Search* search) noexcept nogil:
    """Before columns are drawn, find the constant flags. Each that was drawn would cost a pass over the rows."""
    cdef const Histograms* plan = &growth_of(search).histograms
    cdef const Limits* limits = &search.problem.limits
    cdef Py_ssize_t group
    if plan.n_flag_groups <= limits.max_features < search.problem.n_columns:
        for group in range(plan.n_flag_groups):
            mark_constant_flags(&plan.flags[group], &search.node, search.constant)


cdef bint find_split(Growth* growth, Worker* worker, OpenNode* open_node, bint parallel) noexcept nogil:
    """Put the node's best split in its record, and say whether it is good enough to make."""
    cdef Split* split = &open_node.record.split
    cdef NodeSearch job
    cdef Search* search = &job.search
    worker.drawn = NULL  # a new node may have the address of one that is gone
    if not start_binary_search(&job, growth, worker, open_node, parallel):
        return False
    if growth.storages & RAW and growth.problem.limits.random_splits:
        job.draws_together = growth.floats_stride != 0 and not parallel and can_draw_together(&search.node)
        if not job.draws_together and not list_amounts(search):
            return False
    if presorting_pays(growth, open_node) and not presort(growth, worker, open_node, &search.node, parallel):
        return False
    rule_out_flags(search)
    mark_members(search, 1)
    cdef bint found = find_binary_split(search, split)
    mark_members(search, 0)
    open_node.unbounded = 4 * job.n_fetched > open_node.n * growth.n_sortable
    if not keeps_histograms(growth, open_node.n):
        free(open_node.bins)
        open_node.bins = NULL
    return found and (split.levels == NULL or keep_levels(growth, worker, split))


cdef void summarise_rest(const Node* rows, const Summary* parent, const Summary* sibling, Summary* rest) noexcept nogil:
    """Summarise a child as its parent less its sibling. The sums must be exact."""
    cdef Py_ssize_t k
    for k in range(<Py_ssize_t>statistics_size(rows.target) // 8):
        sums_of(rest)[k] = sums_of(parent)[k] - sums_of(sibling)[k]
    rest.rows = rows.n
    rest.weight = parent.weight - sibling.weight
    weigh_classes(rows, rest)


cdef void divide(Growth* growth, Worker* worker, OpenNode* parent, bint parallel) noexcept nogil:
    """Partition the node's rows by its split, summarise the children, and push those that may be split."""
    cdef const Problem* problem = &growth.problem
    cdef const Split* split = &parent.record.split
    cdef Py_ssize_t n_left = partition_node(growth, worker, parent, parallel)
    if n_left < 0 or not add_children(growth, worker, parent.record):
        return
    cdef Node rows[2]
    cdef OpenNode* opened[2]
    cdef Summary* summaries[2]
    cdef Bounds bounds[2]
    cdef int i, side, large = 2 * n_left < parent.n, small = 1 - large
    cdef Py_ssize_t starts[2]
    cdef Py_ssize_t sizes[2]
    cdef bint in_bins = (  # then the rows need not be read; the checked build reads them, to compare
        not CHECKED and parent.bins != NULL and parent.n > 4096 and counts_column(growth, parent, split.column)
        and problem.columns[split.column].coarse == NULL and problem.weights.whole
        and not problem.target.has_extra
    )
    starts[0] = parent.start
    sizes[0] = n_left
    starts[1] = parent.start + n_left
    sizes[1] = parent.n - n_left
    for i in range(2):
        side = small if i == 0 else large
        summaries[side] = &nth_record(growth, parent.record.children, side).summary
        view_rows(problem, &worker.scratch, growth.packed_rows + starts[side], sizes[side], &rows[side])
        if in_bins:
            add_side(problem, parent.bins, split, side, summaries[side])
            weigh_classes(&rows[side], summaries[side])
        elif side == large and adds_exactly(&rows[side]):
            summarise_rest(&rows[side], &parent.record.summary, summaries[small], summaries[side])
        elif not problem.target.criterion.summarise(&rows[side], &worker.scratch, summaries[side]):
            return
    if CHECKED:
        verify_sides(growth, split, rows)
        verify_gain(growth, parent.record)
    for side in range(2):
        bounds[side] = child_bounds(problem, split.column, parent.bounds, summaries[0], summaries[1], side)

    for i in range(2):  # the smaller child is pushed last and grown first, which keeps the stack short
        side = large if i == 0 else small
        opened[side] = NULL
        if can_split_in_two(problem, summaries[side], parent.depth + 1):
            opened[side] = push_open(growth, worker, parent, nth_record(growth, parent.record.children, side))
        if opened[side] == NULL:
            worker.settled += rows[side].n
            clip(problem, summaries[side], bounds[side])
            continue
        opened[side].start = starts[side]
        opened[side].n = rows[side].n
        opened[side].seed = child_seed(parent.seed, side)
        opened[side].bounds = bounds[side]
    if parent.block != NULL:
        split_block(growth, worker, parent, n_left, opened, parallel)
    if opened[large] != NULL:
        rows[small].sums = sums_of(summaries[small])
        rows[small].centre = extra_of(&problem.target, summaries[small])
        rows[small].weight = summaries[small].weight
        hand_down_histograms(growth, worker, parent, opened[large], opened[small], &rows[small], parallel)


cdef void close_node(Growth* growth, OpenNode* open_node) noexcept nogil:
    clip(&growth.problem, &open_node.record.summary, open_node.bounds)
    drop_block(open_node)
    free(open_node.bins)
    free(open_node)


cdef Steps binary_steps() noexcept nogil:
    return Steps(can_split_in_two, find_split, divide, close_node)
