"""Rows of a tile down one tree.

One row's walk is a chain of dependent loads, so many rows take each step together, without branches,
and ask for their next node well before they need it.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fasttree.kernels.base.memory cimport reserve
from fasttree.kernels.base.types cimport BLEND, MISSING_LEFT, MULTIWAY, SUBSET, prefetch, unlikely
from fasttree.kernels.tree.routing cimport branch_of, n_children

cdef enum:
    TOGETHER = 128     # rows at most,
    NEAR = 1 << 14     # and about this many bytes, which stay in the first-level cache
    SMALL_TREE = 2048  # nodes that stay there too
    ROUND = 4          # steps between two looks for rows that have arrived

cdef enum:  # bits of a step's manner
    GAP_GOES_RIGHT = 1
    BY_MASK = 2
    BY_ROUTING = 4  # a step cannot say it

ctypedef fused Cell:
    float
    double

# What a walk must be ready for; each is compiled apart.
cdef struct OnlyNumbers:
    char unused

cdef struct WithGaps:
    char unused

cdef struct WithLevels:
    char unused

cdef struct Anything:
    char unused

ctypedef fused Kind:
    OnlyNumbers
    WithGaps
    WithLevels
    Anything


cdef uint64_t right_levels(const Routing* routing, Py_ssize_t node) noexcept nogil:
    """The mask of a subset split; 0 if its levels do not fit one."""
    cdef const int32_t* subset = routing.subsets + <Py_ssize_t>routing.threshold[node]
    cdef uint64_t mask = 0
    cdef int32_t i
    for i in range(1, subset[0] + 1):
        if not 0 <= subset[i] < 63:
            return 0
        mask |= 1ULL << subset[i]
    return mask if routing.route[node] & MISSING_LEFT else ~mask


cdef void lay_out(TreeSteps* layout, const double* rows_in_node) noexcept nogil:
    cdef const Routing* routing = &layout.routing
    cdef Py_ssize_t node
    cdef Step* step
    cdef double passes = 0
    layout.numeric = layout.by_steps = True
    layout.blends = False
    for node in range(routing.n_nodes):
        step = &layout.steps[node]
        if routing.first_child[node] < 0:
            step.test.threshold = INFINITY
            step.child = <uint32_t>node
            step.column = step.page = step.manner = 0
            continue
        step.test.threshold = routing.threshold[node]
        step.child = routing.first_child[node]
        step.column = <uint16_t>routing.feature[node]
        step.page = <uint8_t>(routing.feature[node] >> 16)
        step.manner = 0 if routing.route[node] & MISSING_LEFT else GAP_GOES_RIGHT
        if routing.route[node] & SUBSET:
            step.test.right_levels = right_levels(routing, node)
            step.manner = BY_MASK if step.test.right_levels else BY_ROUTING
        if routing.route[node] & (BLEND | MULTIWAY):
            step.manner = BY_ROUTING
        layout.numeric &= not routing.route[node] & (SUBSET | MULTIWAY) and step.page == 0
        layout.by_steps &= step.manner != BY_ROUTING and step.page == 0
        layout.blends |= (routing.route[node] & BLEND) != 0
        passes += rows_in_node[node]
    passes /= rows_in_node[0]  # the mean depth of a training row
    layout.first_steps = <int>(min(passes, 64.0) + 0.2) if passes > 0 else 0


cdef inline uint64_t level_bit(double value) noexcept nogil:
    """A level below 63, or else 63. Comparing doubles would compile to a branch, which is often mispredicted."""
    cdef uint64_t bits = 0
    value += 4503599627370496.0  # 2 ** 52, which leaves a whole number in the low bits
    memcpy(&bits, &value, 8)
    return min(bits - 0x4330000000000000ULL, 63ULL)


cdef inline uint32_t advance(
    Kind* _kind, const TreeSteps* layout, const Step* steps, uint32_t node, const Cell* row
) noexcept nogil:
    """The next node; the same one in a leaf, or where the row is divided."""
    cdef const Step* step = steps + node
    cdef double value
    cdef Py_ssize_t branch
    cdef uint32_t right, by_mask
    if Kind is OnlyNumbers:
        return step.child + (row[step.column] > step.test.threshold)
    elif Kind is WithGaps:
        value = row[step.column]
        return step.child + ((value > step.test.threshold) | ((value != value) & step.manner))
    else:
        if Kind is WithLevels:
            value = row[step.column]
        else:
            value = row[step.column | (step.page << 16)]
            if unlikely(step.manner & BY_ROUTING):
                branch = branch_of(&layout.routing, node, value)
                return node if branch < 0 else step.child + <uint32_t>branch
        by_mask = step.manner >> 1
        right = (value > step.test.threshold) | ((value != value) & step.manner)
        return step.child + ((by_mask & <uint32_t>(step.test.right_levels >> level_bit(value))) | (right & ~by_mask))


cdef inline void set_out(
    Kind* kind, const TreeSteps* layout, const Cell* rows, Py_ssize_t width, Py_ssize_t n, uint32_t* nodes
) noexcept nogil:
    """Take the rows as far down as most of them go, without looking for those that have arrived."""
    cdef const Step* steps = layout.steps
    cdef const Cell* row
    cdef uint32_t node
    cdef Py_ssize_t i, ahead = n * width * sizeof(Cell)
    cdef int _, depth = 2
    for i in range(n):  # the first passes also fetch the rows that come next
        row = rows + i * width
        prefetch(<const char*>row + ahead)
        nodes[i] = advance(kind, layout, steps, advance(kind, layout, steps, 0, row), row)
    while depth + 1 < layout.first_steps and (depth < 8 or layout.routing.n_nodes <= SMALL_TREE):
        for i in range(n):
            row = rows + i * width
            prefetch(<const char*>row + ahead + 64)
            nodes[i] = advance(kind, layout, steps, advance(kind, layout, steps, nodes[i], row), row)
        depth += 2
    for _ in range(depth, layout.first_steps):
        for i in range(n):
            nodes[i] = node = advance(kind, layout, steps, nodes[i], rows + i * width)
            prefetch(steps + node)


cdef inline void walk_together(
    Kind* kind, const TreeSteps* layout, const RowTile* tile, const Cell* rows, Py_ssize_t n, uint32_t* nodes
) noexcept nogil:
    cdef const Step* steps = layout.steps
    cdef const Cell* active_rows[TOGETHER]
    cdef uint32_t at[TOGETHER]
    cdef uint32_t places[TOGETHER]
    cdef uint32_t node
    cdef Py_ssize_t i, n_left, n_active = 0, width = tile.width
    cdef int _
    if not tile.started:
        set_out(kind, layout, rows, width, n, nodes)
    for i in range(n):
        places[n_active] = <uint32_t>i
        n_active += steps[nodes[i]].child != nodes[i]
    for i in range(n_active):
        at[i] = nodes[places[i]]
        active_rows[i] = rows + places[i] * width
    while n_active > 0:
        for _ in range(ROUND):
            for i in range(n_active):
                at[i] = node = advance(kind, layout, steps, at[i], active_rows[i])
                prefetch(steps + node)
        n_left = 0
        for i in range(n_active):
            node = at[i]
            places[n_left] = places[i]
            at[n_left] = node
            active_rows[n_left] = active_rows[i]
            if Kind is Anything:  # a divided row stops short of a leaf
                n_left += (steps[node].child != node) & (nodes[places[i]] != node)
            else:
                n_left += steps[node].child != node
            nodes[places[i]] = node
        n_active = n_left


cdef void walk_tile(const TreeSteps* layout, const RowTile* tile, const Cell* rows, uint32_t* nodes) noexcept nogil:
    cdef Py_ssize_t n, start = 0, width = tile.width
    cdef Py_ssize_t together = min(max(NEAR // (width * <Py_ssize_t>sizeof(Cell)), 32), <Py_ssize_t>TOGETHER)
    while start < tile.n:
        n = min(tile.n - start, together)
        if layout.numeric and tile.finite:
            walk_together(<OnlyNumbers*>NULL, layout, tile, rows + start * width, n, nodes + start)
        elif layout.numeric and not layout.blends:
            walk_together(<WithGaps*>NULL, layout, tile, rows + start * width, n, nodes + start)
        elif layout.by_steps:
            walk_together(<WithLevels*>NULL, layout, tile, rows + start * width, n, nodes + start)
        else:
            walk_together(<Anything*>NULL, layout, tile, rows + start * width, n, nodes + start)
        start += n


cdef void walk(const TreeSteps* layout, const RowTile* tile, uint32_t* nodes) noexcept nogil:
    """Leave in `nodes` each row's leaf, or the first node that divides it."""
    if tile.single:
        walk_tile(layout, tile, <const float*>tile.data, nodes)
    else:
        walk_tile(layout, tile, <const double*>tile.data, nodes)


cdef inline Py_ssize_t put_aside(
    uint32_t* out, Py_ssize_t back, Py_ssize_t last, uint32_t row, Py_ssize_t goes_right
) noexcept nogil:
    """Write a row at both ends of the free places, `last + back` and `last`, and return the new `last`."""
    out[last + back] = out[last] = row
    return last - goes_right


cdef void send_down(
    const TreeSteps* layout, const double* columns, Py_ssize_t stride, uint32_t node, uint32_t* rows, uint32_t* spare,
    Py_ssize_t n, uint32_t* nodes,
) noexcept nogil:
    """Partition some rows at each node, from `rows` into `spare`: those that go right fill it from the end."""
    cdef Step step = layout.steps[node]
    cdef const double* cells
    cdef Py_ssize_t i, last
    cdef uint32_t row
    while n > 0 and step.child != node:
        cells = columns + (step.column | (step.page << 16)) * stride
        last = n - 1
        if step.manner == 0:
            for i in range(n):
                row = rows[i]
                last = put_aside(spare, i - n + 1, last, row, cells[row] > step.test.threshold)
        elif step.manner == GAP_GOES_RIGHT:
            for i in range(n):
                row = rows[i]
                last = put_aside(spare, i - n + 1, last, row, not cells[row] <= step.test.threshold)
        elif step.manner == BY_MASK:
            for i in range(n):
                row = rows[i]
                last = put_aside(spare, i - n + 1, last, row, step.test.right_levels >> level_bit(cells[row]) & 1)
        else:
            for i in range(n):
                row = rows[i]
                last = put_aside(spare, i - n + 1, last, row, branch_of(&layout.routing, node, cells[row]))
        i = last + 1  # went left. Only the smaller side is a call, which bounds the depth of calls
        if 2 * i < n:
            send_down(layout, columns, stride, step.child, spare, rows, i, nodes)
            rows, spare = spare + i, rows + i
            node, n = step.child + 1, n - i
        else:
            send_down(layout, columns, stride, step.child + 1, spare + i, rows + i, n - i, nodes)
            rows, spare = spare, rows
            node, n = step.child, i
        step = layout.steps[node]
    for i in range(n):
        nodes[rows[i]] = node


cdef void walk_columns(
    const TreeSteps* layout, const double* columns, Py_ssize_t stride, Py_ssize_t n, uint32_t* nodes
) noexcept nogil:
    """As `walk`, for a tile that is held column by column and a tree that divides no row. `nodes` has room for 3 n."""
    cdef Py_ssize_t i
    for i in range(n):
        nodes[n + i] = <uint32_t>i
    send_down(layout, columns, stride, 0, nodes + n, nodes + 2 * n, n, nodes)


cdef Py_ssize_t spread(
    const TreeSteps* layout, const double* row, Py_ssize_t node, Buffer* parts
) noexcept nogil:
    """Put in `parts` the leaves that a row reaches from a node, and count them; -1 without memory."""
    cdef const Routing* routing = &layout.routing
    cdef Py_ssize_t child, branch, first, i = 0, n = 1
    cdef Part* found = <Part*>reserve(parts, sizeof(Part))
    cdef Part part
    if found == NULL:
        return -1
    found[0] = Part(node, 1)
    while i < n:
        part = found[i]
        first = routing.first_child[part.node]
        if first < 0:
            i += 1
            continue
        branch = branch_of(routing, part.node, row[routing.feature[part.node]])
        if branch >= 0:
            found[i].node = first + branch
            continue
        found = <Part*>reserve(parts, (n + n_children(routing, part.node)) * sizeof(Part))
        if found == NULL:
            return -1
        n -= 1
        found[i] = found[n]
        for child in range(first, first + n_children(routing, part.node)):
            if layout.shares[child] > 0:
                found[n] = Part(child, part.share * layout.shares[child])
                n += 1
    return n
