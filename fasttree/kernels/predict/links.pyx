"""From the raw scores of summed trees, a matrix of doubles, to predictions. Every result is finite."""

import numpy as np

from fasttree.kernels.base cimport exponential
from fasttree.kernels.base.memory cimport address

LARGEST_EXPONENT = exponential.LARGEST_EXPONENT


def exp(raw):
    cdef Py_ssize_t i, n = raw.size
    cdef const double* scores = <const double*>address(raw, "float64", n)
    predictions = np.empty(raw.shape)
    cdef double* out = <double*>address(predictions, "float64", n)
    with nogil:
        for i in range(n):
            out[i] = exponential.exp(scores[i])
    return predictions


def logistic(raw):
    """Two columns from one: the softmax of 0 and the score."""
    cdef Py_ssize_t i, n = len(raw)
    cdef const double* scores = <const double*>address(raw, "float64", n)
    predictions = np.empty((n, 2))
    cdef double* out = <double*>address(predictions, "float64", 2 * n)
    cdef double odds
    with nogil:
        for i in range(n):
            odds = exponential.exp(-abs(scores[i]))
            out[2 * i] = (odds if scores[i] > 0 else 1) / (1 + odds)
            out[2 * i + 1] = (1 if scores[i] > 0 else odds) / (1 + odds)
    return predictions


def softmax(raw):
    cdef Py_ssize_t _, k, n = len(raw), width = raw.shape[1]
    cdef const double* scores = <const double*>address(raw, "float64", n * width)
    predictions = np.empty((n, width))
    cdef double* out = <double*>address(predictions, "float64", n * width)
    cdef double highest, total
    if width == 0:
        return predictions
    with nogil:
        for _ in range(n):
            highest, total = scores[0], 0
            for k in range(width):
                highest = max(highest, scores[k])
            for k in range(width):
                out[k] = exponential.exp(scores[k] - highest)
            for k in range(width):
                total += out[k]
            for k in range(width):
                out[k] /= total
            scores += width
            out += width
    return predictions
