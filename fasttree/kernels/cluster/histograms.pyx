"""Adding and subtracting the histograms of many nodes. See histograms.pxd for the terms."""

from libc.stdint cimport uint32_t

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport lowest_bit

SCOPES = {"none": NO_COLUMNS, "drawn": DRAWN_COLUMNS, "all": ALL_COLUMNS, "by_subtraction": BY_SUBTRACTION}
OUTCOMES = {"leaf": LEAF, "again": AGAIN, "split": SPLIT}
N_FIGURES = SUMS

cdef struct Term:
    const int64_t* first  # for each node of the result, its entries in this term
    const int64_t* end
    const uint32_t* places
    const double* bins
    double sign


cdef inline void spread(
    const Term* term, Py_ssize_t node, Py_ssize_t width, double* dense, uint32_t* touched
) noexcept nogil:
    cdef Py_ssize_t i, k, place, word = 0
    cdef uint32_t bits = 0
    cdef double sign = term.sign
    for i in range(term.first[node], term.end[node]):
        place = term.places[i]
        if place >> 5 != word:
            touched[word] |= bits
            word, bits = place >> 5, 0
        bits |= 1U << (place & 31)
        for k in range(width):
            dense[place * width + k] += sign * term.bins[i * width + k]
    touched[word] |= bits


cdef inline Py_ssize_t sweep_up(
    double* dense, uint32_t* touched, Py_ssize_t n_words, Py_ssize_t width, uint32_t* places, double* bins
) noexcept nogil:
    """Move the bins that are not empty into entries, which leaves `dense` and `touched` at 0."""
    cdef Py_ssize_t word, k, place, n = 0
    cdef uint32_t bits
    cdef bint filled
    for word in range(n_words):
        bits = touched[word]
        touched[word] = 0
        while bits:
            place = 32 * word + lowest_bit(bits)
            bits &= bits - 1
            filled = False
            for k in range(width):
                bins[n * width + k] = dense[place * width + k]
                filled |= dense[place * width + k] != 0
                dense[place * width + k] = 0
            places[n] = <uint32_t>place
            n += filled
    return n


def add_histograms(terms, Py_ssize_t n_places):
    """The (starts, places, bins) of a sum, with each node's entries in order. Terms are added in order.

    A term is (histograms, nodes, sign): node i of the sum takes node `nodes[i]` of it, or none for -1.
    """
    cdef Py_ssize_t node, t, n = 0, n_terms = len(terms), n_words = n_places // 32 + 1
    cdef Py_ssize_t n_nodes = len(terms[0][1]), width = terms[0][0].bins.shape[1]
    held = [np.empty(n_terms * sizeof(Term), dtype=np.uint8), np.zeros(n_places * width), np.zeros(n_words, np.uint32)]
    cdef Term* term = <Term*>address(held[0], "uint8", 0)
    cdef double* dense = <double*>address(held[1], "float64", 0)
    cdef uint32_t* touched = <uint32_t*>address(held[2], "uint32", 0)
    sizes = np.zeros(n_nodes, dtype=np.int64)
    for t, (histograms, nodes, sign) in enumerate(terms):
        first, end = np.where(nodes < 0, 0, histograms.starts[[nodes, nodes + 1]])
        held += [first, end]
        sizes += end - first
        term[t].first = <const int64_t*>address(first, "int64", n_nodes)
        term[t].end = <const int64_t*>address(end, "int64", n_nodes)
        term[t].places = <const uint32_t*>address(histograms.places, "uint32", histograms.starts.max())
        term[t].bins = <const double*>address(histograms.bins, "float64", histograms.starts.max() * width)
        term[t].sign = sign

    most = np.minimum(sizes, n_places).sum()
    starts = np.zeros(n_nodes + 1, dtype=np.int64)
    places = np.empty(most, np.uint32)
    bins = np.empty((most, width))
    cdef int64_t* start = <int64_t*>address(starts, "int64", 0)
    cdef uint32_t* out_places = <uint32_t*>address(places, "uint32", 0)
    cdef double* out_bins = <double*>address(bins, "float64", 0)
    with nogil:
        for node in range(n_nodes):
            if width == 2:  # a constant, for the compiler to unroll by
                for t in range(n_terms):
                    spread(&term[t], node, 2, dense, touched)
                n += sweep_up(dense, touched, n_words, 2, out_places + n, out_bins + n * 2)
            else:
                for t in range(n_terms):
                    spread(&term[t], node, width, dense, touched)
                n += sweep_up(dense, touched, n_words, width, out_places + n, out_bins + n * width)
            start[node + 1] = n
    return starts, places[:n], bins[:n]
