"""Which splits a tree with a limit on leaves makes: that of the highest gain first, and the oldest on a tie.

Of two children, the one with fewer rows is offered first; the right one if they have as many.
"""

import numpy as np

from fasttree.kernels.base.memory cimport append, release


cdef BestFirst start_best_first(int64_t max_leaves) noexcept nogil:
    return BestFirst(Buffer(NULL, 0, 0), 0, max_leaves - 1)


cdef inline bint precedes(const Offer* a, const Offer* b) noexcept nogil:
    return a.gain > b.gain or (a.gain == b.gain and a.age < b.age)


cdef bint offer_split(BestFirst* queue, double gain, int64_t n_branches, void* node) noexcept nogil:
    """Put a node's split in the queue. False when memory runs out."""
    cdef Offer offer = Offer(gain, queue.n_offers, n_branches, node)
    cdef Py_ssize_t i = queue.heap.size // sizeof(Offer)
    if append(&queue.heap, sizeof(Offer)) == NULL:
        return False
    cdef Offer* offers = <Offer*>queue.heap.data
    while i > 0 and precedes(&offer, &offers[(i - 1) // 2]):
        offers[i] = offers[(i - 1) // 2]
        i = (i - 1) // 2
    offers[i] = offer
    queue.n_offers += 1
    return True


cdef void* take_best(BestFirst* queue, bint* fits) noexcept nogil:
    """Remove the best offer, which must exist, and return its node. If its branches fit, they count as made."""
    cdef Offer* offers = <Offer*>queue.heap.data
    cdef Offer best = offers[0]
    queue.heap.size -= sizeof(Offer)
    cdef Py_ssize_t child, i = 0, n = queue.heap.size // sizeof(Offer)
    while 2 * i + 1 < n:
        child = 2 * i + 1
        if child + 1 < n and precedes(&offers[child + 1], &offers[child]):
            child += 1
        if not precedes(&offers[child], &offers[n]):
            break
        offers[i] = offers[child]
        i = child
    offers[i] = offers[n]
    fits[0] = best.n_branches - 1 <= queue.leaves_left
    if fits[0]:
        queue.leaves_left -= best.n_branches - 1
    return best.node


def splits_taken(gains, children, Py_ssize_t n_roots, int64_t max_leaves):
    """Which nodes are split, in the trees of the first `n_roots`. A node that offers no split has children of -1."""
    taken = np.zeros(len(gains), dtype=bool)
    cdef BestFirst queue
    cdef bint fits = True
    cdef Py_ssize_t root, node
    for root in range(n_roots):
        queue, opened = start_best_first(max_leaves), [root]
        try:
            while queue.leaves_left > 0:
                for node in opened:
                    if children[node, 0] >= 0 and not offer_split(&queue, gains[node], 2, <void*>node):
                        raise MemoryError()
                if queue.heap.size == 0:
                    break
                node = <Py_ssize_t>take_best(&queue, &fits)
                taken[node] = True
                opened = [children[node, 0], children[node, 1]]
        finally:
            release(&queue.heap)
    return taken
