"""Workers' memory, and the making of records and open nodes. See growth.pxd for the terms."""

from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from fasttree.kernels.base.memory cimport append, carve, release, release_arena, reserve
from fasttree.kernels.base.team cimport OUT_OF_MEMORY, REFUSED, fail
from fasttree.kernels.base.types cimport fetch_add, fetch_or
from fasttree.kernels.split.criteria cimport prepare
from fasttree.kernels.table.table cimport n_bins

cdef double ONE = 1


cdef void* zeroed(Worker* worker, size_t size, bint* ok) noexcept nogil:
    cdef void* block = carve(&worker.arena, size + 64)  # keeps threads off each other's cache lines
    if block == NULL:
        ok[0] = False
    else:
        memset(block, 0, size)
    return block


cdef bint equip(const Growth* growth, Worker* worker, Py_ssize_t n_codes) noexcept nogil:
    cdef Py_ssize_t i, n_values = growth.target.n_values, n_columns = growth.n_columns
    cdef size_t mask_size = 4 * (growth.cells.n_rows // 32 + 1)
    cdef Node* space
    cdef bint ok = True
    worker.scratch = <double*>zeroed(worker, 8 * 16 * (n_values + 2), &ok)
    for i in range(2):
        space = &worker.spaces[i]
        space.present = <int32_t*>zeroed(worker, 4 * n_values, &ok)
        space.ends = <int32_t*>zeroed(worker, 4 * growth.target.n_outputs, &ok)
        space.means = <double*>zeroed(worker, 8 * n_values, &ok)
        space.scales = <double*>zeroed(worker, 8 * n_values, &ok)
    worker.candidates = <Candidate*>zeroed(worker, sizeof(Candidate) * n_columns, &ok)
    worker.shuffled = <int32_t*>zeroed(worker, 4 * n_columns, &ok)
    worker.swaps = <int32_t*>zeroed(worker, 4 * n_columns, &ok)
    worker.counted = <int32_t*>zeroed(worker, 4 * n_columns, &ok)
    worker.slot_of_code = <int32_t*>zeroed(worker, 4 * n_codes, &ok)
    worker.side_of_code = <uint8_t*>zeroed(worker, n_codes, &ok)
    worker.goes_left = <uint32_t*>zeroed(worker, mask_size, &ok)
    worker.members = <uint32_t*>zeroed(worker, mask_size if growth.has_sparse else 0, &ok)
    if ok:
        memset(worker.slot_of_code, 0xFF, 4 * n_codes)
        for i in range(n_columns):
            worker.shuffled[i] = <int32_t>i
    return ok


cdef bint equip_workers(Growth* growth) noexcept nogil:
    cdef Py_ssize_t i, n_codes = 0
    for i in range(growth.n_columns):
        if growth.columns[i].categorical:
            n_codes = max(n_codes, n_bins(&growth.columns[i]))
    growth.workers = <Worker*>calloc(growth.threads.size, sizeof(Worker))
    if growth.workers == NULL:
        return False
    for i in range(growth.threads.size):
        growth.workers[i].number = <int>i
        if not equip(growth, &growth.workers[i], n_codes):
            return False
    return True


cdef void release_workers(Growth* growth) noexcept nogil:
    cdef Worker* worker
    cdef Buffer* buffer
    cdef int i
    if growth.workers == NULL:
        return
    for i in range(growth.threads.size):
        worker = &growth.workers[i]
        release_arena(&worker.arena)
        buffer = &worker.stack
        while buffer <= &worker.row_values:  # the buffers are adjacent fields
            release(buffer)
            buffer += 1
    free(growth.workers)
    growth.workers = NULL


cdef void* room(const Growth* growth, Buffer* buffer, size_t size) noexcept nogil:
    """`reserve`, which stops the threads if it fails."""
    cdef void* data = reserve(buffer, size)
    if data == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
    return data


cdef Record* new_records(Growth* growth, Worker* worker, Py_ssize_t n) noexcept nogil:
    cdef Record* records = <Record*>carve(&worker.arena, n * growth.record_size)
    if records == NULL:
        fail(growth.threads, OUT_OF_MEMORY)
        return NULL
    memset(records, 0, n * growth.record_size)
    worker.n_records += n
    return records


cdef void refuse(Growth* growth, int32_t column) noexcept nogil:
    """Stop, because a split of this column would pass a limit."""
    if fetch_or(&growth.threads.status, REFUSED) == 0:
        growth.refused_column = column


cdef bint add_children(Growth* growth, Worker* worker, Record* parent) noexcept nogil:
    cdef int64_t n = parent.split.n_branches
    if growth.limits.max_nodes > 0 and fetch_add(&growth.n_nodes, n) + n > growth.limits.max_nodes:
        refuse(growth, parent.split.column)
        return False
    parent.children = new_records(growth, worker, n)
    return parent.children != NULL


cdef OpenNode* push_open(Growth* growth, Worker* worker, const OpenNode* parent, Record* record) noexcept nogil:
    """Put a node on the worker's stack, with what it inherits from `parent` (NULL for the root)."""
    cdef size_t size = sizeof(OpenNode) + 4 * (growth.n_columns // 32 + 1)
    cdef OpenNode* child = <OpenNode*>malloc(size)
    cdef OpenNode** top = <OpenNode**>append(&worker.stack, sizeof(OpenNode*)) if child != NULL else NULL
    if top == NULL:
        free(child)
        fail(growth.threads, OUT_OF_MEMORY)
        return NULL
    top[0] = child
    if parent == NULL:
        memset(child, 0, size)
        child.lower = -INFINITY
        child.upper = INFINITY
    else:
        memcpy(child, parent, size)
        child.depth += 1
        child.bins = NULL
        child.division = NULL
    child.record = record
    return child


cdef void view_rows(
    const Growth* growth, const Worker* worker, const uint32_t* tags, Py_ssize_t n, Node* node
) noexcept nogil:
    """Enough of a Node to add up these rows."""
    node[0] = worker.spaces[0]
    node.target = &growth.target
    node.tags = tags
    node.n = n
    node.weights = growth.weights if growth.weights != NULL else <const double*>&ONE
    node.weight_mask = growth.weight_mask
    node.weight_shift = growth.weight_shift
    node.fractions = &ONE
    node.fraction_mask = 0
    node.whole = growth.whole


cdef void view_record(const Growth* growth, const OpenNode* open_node, Node* node) noexcept nogil:
    """Complete a Node from `view_rows`, for searching."""
    cdef const Record* record = open_node.record
    node.rows = record.summary.rows
    node.weight = record.summary.weight
    node.loss = record.summary.loss
    node.sums = sums_of(record)
    node.centre = extra_of(growth, record)
    node.min_rows = growth.limits.min_rows_leaf
    node.min_weight = growth.limits.min_weight_leaf
    node.lower = open_node.lower
    node.upper = open_node.upper
    prepare(node)
