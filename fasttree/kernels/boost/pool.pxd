from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t

from fasttree.kernels.base.memory cimport Buffer

cdef enum:  # bits of a column's `uses`
    COUNTED = 1
    SEARCHED = 2  # in the first of two nodes; the next bit is for the second

cdef struct Choice:  # of columns
    Py_ssize_t n_columns
    const int32_t* usable   # all that a tree may split
    Py_ssize_t n_usable
    Py_ssize_t n_drawn      # for a node,
    Py_ssize_t n_pooled     # from so many that are drawn for its tree
    int max_path_columns    # the most different ones from the root to a leaf; 0 sets no limit
    const uint32_t* groups  # masks of columns, one of which holds all those on a path; or NULL
    Py_ssize_t n_groups
    int32_t* pool           # room for `n_usable`,
    int32_t* shuffled       # likewise
    uint32_t* allowed       # a mask
    uint8_t* uses           # by column
    Buffer paths            # by node, a mask of the columns that its ancestors split

cdef bint start_choice(Choice* choice, uint64_t seed) noexcept nogil
cdef bint follow_split(Choice* choice, int32_t parent, int32_t left, int32_t column) noexcept nogil
cdef void choose_searched(Choice* choice, int place, uint64_t seed) noexcept nogil


cdef inline bint limits_interactions(const Choice* choice) noexcept nogil:
    return choice.groups != NULL or choice.max_path_columns > 0
