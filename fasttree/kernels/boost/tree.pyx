"""A boosted tree as it was grown. It becomes flat arrays only if it is kept, as most of a search's are not."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.memory cimport address, release, reserve
from fasttree.kernels.base.types cimport SUBSET

LARGEST_VALUE = 1e302  # so that a million of them have a finite sum


cdef class GrownTree:
    """`values` is (nodes, outputs): what each node would add to the raw scores. The caller may change it."""

    def __dealloc__(self):
        release(&self.nodes)
        release(&self.subsets)
        release(&self.worths)

    cdef int set_values(
        self, Sums* sums, Py_ssize_t n_outputs, Units search, Units exact, Damping damping, double value_unit
    ) except -1:
        """`sums` has those of the leaves, in `exact` units. A value is a step times `value_unit`."""
        cdef const Node* nodes = <const Node*>self.nodes.data
        cdef Py_ssize_t k, node, left, n_nodes = n_nodes_in(&self.nodes)
        cdef double neg_gradient, divisor, step, largest = LARGEST_VALUE
        cdef Sums* own
        self.values = np.empty((n_nodes, n_outputs))
        cdef double* values = <double*>address(self.values, "float64", 0)
        cdef double* worths = <double*>reserve(&self.worths, 8 * n_nodes)
        if worths == NULL:
            raise MemoryError()
        self.step_unit = search.hessian_factor / search.gradient_factor
        self.gain_unit = self.step_unit / search.gradient_factor
        for node in range(n_nodes - 1, -1, -1):
            left, worths[node] = nodes[node].first_child, 0
            for k in range(n_outputs):
                own = sums + node * n_outputs + k
                if left >= 0:
                    own[0] = sums[left * n_outputs + k]
                    own.neg_gradient += sums[(left + 1) * n_outputs + k].neg_gradient
                    own.packed += sums[(left + 1) * n_outputs + k].packed
                neg_gradient = own.neg_gradient / exact.gradient_factor
                divisor = max(own.packed / exact.hessian_factor + damping.l2, damping.floor, 1 / exact.hessian_factor)
                step = max(neg_gradient / divisor, nodes[node].lower * self.step_unit)
                step = min(step, nodes[node].upper * self.step_unit)
                worths[node] += neg_gradient * neg_gradient / divisor
                values[node * n_outputs + k] = min(max(step * value_unit, -largest), largest)
        return 0

    def arrays(self, double worth_unit):
        """The arrays of a model/tree.py `Tree`, with `worth_unit` for turning a worth into the loss's own units."""
        cdef const Node* nodes = <const Node*>self.nodes.data
        cdef const int32_t* lists = <const int32_t*>self.subsets.data
        cdef const double* worths = <const double*>self.worths.data
        cdef Py_ssize_t i, size, n_listed = 0, n = n_nodes_in(&self.nodes)
        cdef double fall, gain
        cdef bint any_scale = False
        arrays = {
            "feature": np.full(n, -1, np.int32), "first_child": np.empty(n, np.int32), "threshold": np.zeros(n),
            "route": np.zeros(n, np.uint8), "subsets": np.empty(self.subsets.size // 4, np.int32),
            "rows": np.empty(n, np.uint32), "stored_impurity": np.empty(n), "gain_scale": np.ones(n),
        }
        cdef int32_t* feature = <int32_t*>address(arrays["feature"], "int32", n)
        cdef int32_t* first_child = <int32_t*>address(arrays["first_child"], "int32", n)
        cdef double* threshold = <double*>address(arrays["threshold"], "float64", n)
        cdef uint8_t* route = <uint8_t*>address(arrays["route"], "uint8", n)
        cdef int32_t* subsets = <int32_t*>address(arrays["subsets"], "int32", 0)
        cdef uint32_t* rows = <uint32_t*>address(arrays["rows"], "uint32", n)
        cdef double* impurity = <double*>address(arrays["stored_impurity"], "float64", n)
        cdef double* gain_scale = <double*>address(arrays["gain_scale"], "float64", n)
        for i in range(n):
            first_child[i], rows[i] = nodes[i].first_child, <uint32_t>nodes[i].n_rows
            impurity[i] = max(-worths[i] / nodes[i].n_rows * worth_unit, -1e280)
            if first_child[i] < 0:
                continue
            feature[i], route[i], threshold[i] = nodes[i].column, <uint8_t>nodes[i].route, nodes[i].threshold
            if route[i] & SUBSET:
                size = 1 + lists[nodes[i].last_left]
                memcpy(subsets + n_listed, lists + nodes[i].last_left, 4 * size)
                threshold[i] = n_listed
                n_listed += size
            fall, gain = worths[first_child[i]] + worths[first_child[i] + 1] - worths[i], nodes[i].gain * self.gain_unit
            if 0 < gain < 0.99 * fall:  # it was cross-fitted or clipped
                gain_scale[i], any_scale = gain / fall, True
        arrays["subsets"], arrays["value"] = arrays["subsets"][:n_listed].copy(), self.values
        if not any_scale:
            arrays["gain_scale"] = None
        return arrays
