"""Rows of a tile down one tree.

One row's walk is a chain of dependent loads, so many rows take each step together, without branches,
and ask for their next node well before they need it.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from fasttree.kernels.common cimport BLEND, MISSING_LEFT, MULTIWAY, SUBSET, prefetch, unlikely
from fasttree.kernels.memory cimport reserve
from fasttree.kernels.routing cimport branch_of, n_children

cdef enum:
    TOGETHER = 128  # rows; few enough for their values to stay in the first-level cache
    SMALL_TREE = 2048  # nodes that stay there too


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


cdef void lay_out(Layout* layout, const double* rows_in_node) noexcept nogil:
    cdef const Routing* routing = &layout.routing
    cdef Py_ssize_t node
    cdef Step* step
    cdef double passes = 0
    layout.numeric = True
    layout.blends = False
    for node in range(routing.n_nodes):
        step = &layout.steps[node]
        if routing.first_child[node] < 0:
            step.test.threshold = INFINITY
            step.feature = 0
            step.child = <uint32_t>node
            continue
        step.test.threshold = routing.threshold[node]
        step.feature = routing.feature[node]
        step.child = routing.first_child[node]
        if routing.route[node] & SUBSET:
            step.test.right_levels = right_levels(routing, node)
        layout.numeric &= not routing.route[node] & (SUBSET | MULTIWAY)
        layout.blends |= (routing.route[node] & BLEND) != 0
        passes += rows_in_node[node]
    passes /= rows_in_node[0]  # the mean depth of a training row
    layout.first_steps = <int>(min(passes, 64.0) + 0.2) if passes > 0 else 0


cdef inline uint32_t numeric_step(const Step* steps, uint32_t node, const double* row) noexcept nogil:
    return steps[node].child + (row[steps[node].feature] > steps[node].test.threshold)


cdef inline void walk_numeric(
    const Layout* layout, const double* tile, Py_ssize_t width, Py_ssize_t n, uint32_t* nodes,
    uint32_t* active,
) noexcept nogil:
    cdef const Step* steps = layout.steps
    cdef uint32_t node, row
    cdef Py_ssize_t i, n_left, n_active = 0
    cdef int depth = 2
    cdef const double* values
    for i in range(n):
        nodes[i] = numeric_step(steps, numeric_step(steps, 0, tile + i * width), tile + i * width)
    while depth + 1 < layout.first_steps and (depth < 8 or layout.routing.n_nodes <= SMALL_TREE):
        for i in range(n):
            values = tile + i * width
            nodes[i] = numeric_step(steps, numeric_step(steps, nodes[i], values), values)
        depth += 2
    while depth < layout.first_steps:
        for i in range(n):
            nodes[i] = numeric_step(steps, nodes[i], tile + i * width)
            prefetch(steps + nodes[i])
        depth += 1
    for i in range(n):
        active[n_active] = <uint32_t>i
        n_active += steps[nodes[i]].child != nodes[i]
    while n_active > 0:
        n_left = 0
        for i in range(n_active):
            row = active[i]
            node = numeric_step(steps, nodes[row], tile + row * width)
            prefetch(steps + node)
            active[n_left] = row
            n_left += node != nodes[row]
            nodes[row] = node
        n_active = n_left


cdef inline uint32_t any_step(const Layout* layout, uint32_t node, const double* row) noexcept nogil:
    """The next node; the same one in a leaf, or where the row is divided."""
    cdef const Step* step = &layout.steps[node]
    cdef double value = row[step.feature]
    cdef uint8_t route = layout.routing.route[node]
    cdef Py_ssize_t branch
    cdef bint subset = route & SUBSET
    if unlikely((route & BLEND) | (subset & (step.test.right_levels == 0))):
        branch = branch_of(&layout.routing, node, value)
        return node if branch < 0 else step.child + <uint32_t>branch
    cdef double level = value if value < 63 else 63
    cdef uint32_t by_level = (step.test.right_levels >> <int>(level if level > 0 else 0)) & 1
    cdef uint32_t by_threshold = (value > step.test.threshold) | (
        (value != value) & (step.child != node) & ((route & MISSING_LEFT) == 0)
    )
    return step.child + ((by_level & subset) | (by_threshold & ~subset))


cdef void walk(
    const Layout* layout, const double* tile, Py_ssize_t width, Py_ssize_t n, bint finite,
    uint32_t* nodes, uint32_t* active,
) noexcept nogil:
    """Leave in `nodes` each row's leaf, or the first node that divides it. `active` is scratch."""
    cdef Py_ssize_t i, n_left, n_active = n
    cdef uint32_t row, node
    if finite and layout.numeric:
        i = 0
        while i < n:
            walk_numeric(layout, tile + i * width, width, min(n - i, <Py_ssize_t>TOGETHER), nodes + i, active)
            i += TOGETHER
        return
    for i in range(n):
        nodes[i] = 0
        active[i] = <uint32_t>i
    while n_active > 0:
        n_left = 0
        for i in range(n_active):
            row = active[i]
            node = any_step(layout, nodes[row], tile + row * width)
            active[n_left] = row
            prefetch(layout.steps + node)
            n_left += node != nodes[row]
            nodes[row] = node
        n_active = n_left


cdef Py_ssize_t spread(
    const Layout* layout, const double* row, Py_ssize_t node, Buffer* parts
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
