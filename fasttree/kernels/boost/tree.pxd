from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree.kernels.base.memory cimport Buffer
from fasttree.kernels.boost.units cimport Sums, Units

cdef struct Node:  # bounds and gains are in the units in which splits are chosen
    int32_t first_child  # -1 in a leaf
    int32_t depth
    int64_t n_rows
    double lower         # bounds on its step
    double upper
    uint64_t seed
    # The best split that was found, whether or not it is made:
    int32_t column       # -1 if there is none
    int32_t route
    uint32_t last_left   # the last bin on the left; or for levels, the place of their list in `subsets`
    double threshold
    double gain
    int64_t left_rows
    double middle_step   # between those of the two sides

cdef struct Damping:  # in the units of the gradients as floats
    double l2
    double floor

cdef class GrownTree:
    cdef Buffer nodes    # a node's children come after it
    cdef Buffer subsets
    cdef Buffer worths   # by node, in the units of the gradients as floats
    cdef double step_unit  # turns a bound into those units,
    cdef double gain_unit  # and a gain
    cdef readonly object values
    cdef int set_values(
        self, Sums* sums, Py_ssize_t n_outputs, Units search, Units exact, Damping damping, double value_unit
    ) except -1


cdef inline Py_ssize_t n_nodes_in(const Buffer* nodes) noexcept nogil:
    return nodes.size // sizeof(Node)
