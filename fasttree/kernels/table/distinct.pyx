"""A column of Python objects as its distinct values."""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.memory cimport address


def distinct_objects(list items):
    """The values in the order in which they first come, and each item's place among them.

    Rows often share the very objects, which are then neither hashed nor compared.
    """
    cdef const void* recent[1024]
    cdef int32_t recent_places[1024]
    cdef dict known = {}
    cdef Py_ssize_t row
    cdef uint64_t slot
    places = np.empty(len(items), np.int32)
    cdef int32_t* out = <int32_t*>address(places, "int32", 0)
    memset(recent, 0, sizeof(recent))
    for row in range(len(places)):
        item = items[row]
        slot = <uint64_t><size_t><void*>item * 0x9E3779B97F4A7C15ULL >> 54
        if recent[slot] != <void*>item:
            place = known.get(item)
            if place is None:
                place = known[item] = len(known)
            recent[slot], recent_places[slot] = <void*>item, place
        out[row] = recent_places[slot]
    return list(known), places
