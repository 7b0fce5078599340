"""The table of criteria. To add one, fill in a `Criterion` (node.pxd) in a file of its own, and list it here."""

from libc.stdint cimport int32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.split.absolute cimport absolute_error
from fasttree.kernels.split.deviance cimport poisson, squared_error
from fasttree.kernels.split.impurity cimport entropy, gini
from fasttree.kernels.split.node cimport Node, Target, class_loss

cdef Criterion criteria[5]
criteria[:] = [gini(), entropy(), squared_error(), poisson(), absolute_error()]
cdef list names = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]


cdef const Criterion* criterion_named(str name) except NULL:
    return &criteria[<int>names.index(name)]


def traits(str name):
    """Return what Python must know of a criterion. `Criterion` in node.pxd explains the names."""
    cdef const Criterion* criterion = criterion_named(name)
    return {
        "adds_up": criterion.sweep == NULL, "degree": criterion.degree, "needs_sum": criterion.needs_sum,
        "bounds_by_squares": criterion.bounds_by_squares,
    }


def class_impurity(weights, str criterion):
    """The impurity of each row of a matrix of class weights."""
    cdef Py_ssize_t i, n = weights.shape[0]
    cdef int k, n_classes = weights.shape[1]
    cdef Target target
    cdef Node node
    cdef double weight
    impurity = np.zeros(n)
    classes = np.arange(n_classes, dtype=np.int32)
    cdef const double* sums = <const double*>address(weights, "float64", n * n_classes)
    cdef double* out = <double*>address(impurity, "float64", n)
    target.criterion = criterion_named(criterion)
    target.n_outputs = 1
    target.negligible = 0
    node.target = &target
    node.weights.whole = False
    node.derived.present = <int32_t*>address(classes, "int32", n_classes)
    node.derived.ends = <int32_t*>&n_classes
    with nogil:
        for i in range(n):
            weight = 0
            for k in range(n_classes):
                weight += sums[i * n_classes + k]
            if weight > 0:
                out[i] = class_loss(&node, sums + i * n_classes) / weight
    return impurity
