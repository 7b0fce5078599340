# Which branch a value takes at a node. model/tree.py describes the arrays.

from libc.stdint cimport int32_t, uint8_t

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport BLEND, MISSING_LEFT, MULTIWAY, SUBSET, is_listed

cdef struct Routing:
    Py_ssize_t n_nodes
    int32_t* feature
    int32_t* first_child
    double* threshold
    uint8_t* route
    const int32_t* subsets


cdef inline int read_routing(Routing* routing, object tree) except -1:
    routing.n_nodes = len(tree.feature)
    routing.feature = <int32_t*>address(tree.feature, "int32", 1)
    routing.first_child = <int32_t*>address(tree.first_child, "int32", routing.n_nodes)
    routing.threshold = <double*>address(tree.threshold, "float64", routing.n_nodes)
    routing.route = <uint8_t*>address(tree.route, "uint8", routing.n_nodes)
    routing.subsets = <const int32_t*>address(tree.subsets, "int32", 0)
    return 0


cdef inline Py_ssize_t n_children(const Routing* routing, Py_ssize_t node) noexcept nogil:
    if routing.first_child[node] < 0:
        return 0
    return <Py_ssize_t>routing.threshold[node] if routing.route[node] & MULTIWAY else 2


cdef inline Py_ssize_t branch_of(const Routing* routing, Py_ssize_t node, double value) noexcept nogil:
    """The branch of an inner node that a value takes; -1 if it is divided among all."""
    cdef int route = routing.route[node]
    cdef double threshold = routing.threshold[node]
    if route & MULTIWAY:
        return <Py_ssize_t>value if 0 <= value < threshold else -1
    if value != value:
        return -1 if route & BLEND else not route & MISSING_LEFT
    if route & SUBSET:
        return is_listed(routing.subsets + <Py_ssize_t>threshold, value) == ((route & MISSING_LEFT) != 0)
    return value > threshold
