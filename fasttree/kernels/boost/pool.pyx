"""Which columns a node counts, and which of those it searches.

A tree draws a *pool* of columns, and each node draws from that. Every column has the same chance at a node as if it
were drawn from all, but only the pool is counted, and a histogram can still be had by subtraction.
"""

from libc.string cimport memcpy, memset

from fasttree.kernels.base.memory cimport reserve
from fasttree.kernels.base.random cimport draw_below
from fasttree.kernels.base.types cimport bit_at, mask_size, put_bit


cdef void draw_to_front(int32_t* columns, Py_ssize_t n, Py_ssize_t n_drawn, uint64_t seed) noexcept nogil:
    cdef Py_ssize_t i, j
    if n_drawn >= n:
        return
    for i in range(n_drawn):
        j = i + draw_below(&seed, n - i)
        columns[i], columns[j] = columns[j], columns[i]


cdef bint start_choice(Choice* choice, uint64_t seed) noexcept nogil:
    """Draw a tree's pool, all of which its root counts. False when memory runs out."""
    cdef Py_ssize_t i
    memcpy(choice.pool, choice.usable, 4 * choice.n_usable)
    draw_to_front(choice.pool, choice.n_usable, choice.n_pooled, seed)
    memset(choice.uses, 0, choice.n_columns)
    for i in range(choice.n_pooled):
        choice.uses[choice.pool[i]] = COUNTED
    if reserve(&choice.paths, mask_size(choice.n_columns)) == NULL:
        return False
    memset(choice.paths.data, 0, mask_size(choice.n_columns))
    return True


cdef inline bint is_within(const uint32_t* bits, const uint32_t* others, Py_ssize_t n_words) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(n_words):
        if bits[word] & ~others[word]:
            return False
    return True


cdef void find_allowed(Choice* choice, const uint32_t* path) noexcept nogil:
    cdef Py_ssize_t g, word, n_used = 0, n_words = mask_size(choice.n_columns) // 4
    cdef const uint32_t* group
    cdef uint32_t bits
    for word in range(n_words):
        bits = path[word]
        while bits:
            bits &= bits - 1
            n_used += 1
    if choice.groups == NULL and n_used < choice.max_path_columns:
        memset(choice.allowed, 0xFF, 4 * n_words)
        return
    memcpy(choice.allowed, path, 4 * n_words)
    for g in range(choice.n_groups):
        group = choice.groups + g * n_words
        if is_within(path, group, n_words):
            for word in range(n_words):
                choice.allowed[word] |= group[word]


cdef bint follow_split(Choice* choice, int32_t parent, int32_t left, int32_t column) noexcept nogil:
    """Where interactions are limited: count only what the two children may split. False when memory runs out."""
    cdef size_t size = mask_size(choice.n_columns)
    cdef char* paths = <char*>reserve(&choice.paths, (left + 2) * size)
    cdef Py_ssize_t i
    if paths == NULL:
        return False
    cdef uint32_t* path = <uint32_t*>memcpy(paths + left * size, paths + parent * size, size)
    put_bit(path, column, 1)
    memcpy(paths + (left + 1) * size, path, size)
    find_allowed(choice, path)
    for i in range(choice.n_pooled):
        choice.uses[choice.pool[i]] = COUNTED if bit_at(choice.allowed, choice.pool[i]) else 0
    return True


cdef void choose_searched(Choice* choice, int place, uint64_t seed) noexcept nogil:
    """Draw the columns of the node in this place, 0 or 1."""
    cdef uint8_t searched = SEARCHED << place
    cdef Py_ssize_t i
    memcpy(choice.shuffled, choice.pool, 4 * choice.n_pooled)
    draw_to_front(choice.shuffled, choice.n_pooled, choice.n_drawn, seed)
    for i in range(choice.n_drawn):
        choice.uses[choice.shuffled[i]] |= searched
    for i in range(choice.n_drawn, choice.n_pooled):
        choice.uses[choice.shuffled[i]] &= ~searched
