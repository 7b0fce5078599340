"""CART's split of a numeric column: the best threshold."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memset

from fasttree.kernels.base.types cimport HAS_GAPS, key_of
from fasttree.kernels.split.node cimport Cut, Node, add_to_bin, add_zeros, bin_rows, room
from fasttree.kernels.split.scan cimport scan_bins, scan_entries
from fasttree.kernels.split.search cimport aim, note_neighbours


cdef inline bint found(const Cut* cut, Candidate* candidate) noexcept nogil:
    """Copy a cut into the candidate, and say whether there was one."""
    if cut.loss == INFINITY:
        return False
    candidate.loss = cut.loss
    candidate.left_rows = cut.left_rows
    candidate.missing_left = cut.missing_left
    candidate.recheck = cut.close or candidate.has_missing
    return True


cdef Py_ssize_t count_known(const Column* column, const Entry* entries, Py_ssize_t n) noexcept nogil:
    """How many sorted entries come before the missing ones."""
    cdef Py_ssize_t step, low = 0
    if not column.contents & HAS_GAPS or n == 0 or key_of(entries[n - 1]) != column.missing:
        return n
    while n > 1:
        step = n >> 1
        low += step & -<Py_ssize_t>(key_of(entries[low + step - 1]) != column.missing)
        n -= step
    return low


cdef void search_entries(Search* search, Scratch* scratch, const Entry* entries, Candidate* candidate) noexcept nogil:
    """Search a sorted entry for each of the node's rows."""
    cdef const Column* column = &search.problem.columns[candidate.column]
    cdef const Node* node = &search.node
    cdef Cut cut
    if key_of(entries[0]) == key_of(entries[node.n - 1]):
        candidate.constant = True
        return
    cdef Py_ssize_t n_known = count_known(column, entries, node.n)
    candidate.has_missing = n_known < node.n
    aim(search, scratch, candidate.column, &cut)
    scan_entries(node, entries, n_known, node.n, &cut, scratch)
    if found(&cut, candidate):
        note_neighbours(candidate, entries, cut.position)


cdef void search_bins(
    Search* search, Scratch* scratch, const double* bins, Py_ssize_t n_codes, Candidate* candidate
) noexcept nogil:
    """Search a bin for each of `n_codes` codes, followed by the bin of missing values."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t width = node.target.bin_width, first = 0, end = n_codes
    cdef Cut cut
    while first < end and bin_rows(node, bins + first * width) == 0:
        first += 1
    while first < end and bin_rows(node, bins + (end - 1) * width) == 0:
        end -= 1
    candidate.has_missing = bin_rows(node, bins + n_codes * width) > 0
    if end - first + candidate.has_missing < 2:
        candidate.constant = True
        return
    aim(search, scratch, candidate.column, &cut)
    scan_bins(
        node, bins + first * width, end - first, bins + n_codes * width if candidate.has_missing else NULL,
        &cut, scratch,
    )
    if found(&cut, candidate):
        first += cut.position
        candidate.low_key = <uint32_t>first - 1
        while first < n_codes and bin_rows(node, bins + first * width) == 0:
            first += 1
        candidate.high_key = <uint32_t>first


cdef void search_nonzero(
    Search* search, Scratch* scratch, const Entry* entries, Py_ssize_t n, Candidate* candidate
) noexcept nogil:
    """Search `n` sorted entries of a SPARSE column, as a bin for each value. That of zero is the rest of the node."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, n_codes = 0, zero_bin = -1, width = node.target.bin_width
    cdef const Column* column = &search.problem.columns[candidate.column]
    cdef Py_ssize_t most = min(n, <Py_ssize_t>column.missing) + 3  # with zero, the gaps, and a spare one
    cdef uint32_t* codes = <uint32_t*>room(scratch, &scratch.group_codes, 4 * most)
    cdef double* bins = <double*>room(scratch, &scratch.groups, 8 * most * width)
    if codes == NULL or bins == NULL:
        return
    memset(bins, 0, 8 * most * width)
    for i in range(n + 1):
        if zero_bin < 0 and n < node.n and (i == n or key_of(entries[i]) > column.zero):
            zero_bin = n_codes
            codes[n_codes] = column.zero
            n_codes += 1
        if i < n:
            if n_codes == 0 or codes[n_codes - 1] != key_of(entries[i]):
                codes[n_codes] = key_of(entries[i])
                n_codes += 1
            add_to_bin(node, <uint32_t>entries[i], bins + (n_codes - 1) * width)
    if zero_bin >= 0:
        add_zeros(node, bins, n_codes, bins + (most - 1) * width)
        for i in range(width):
            bins[zero_bin * width + i] = bins[(most - 1) * width + i]
    if codes[n_codes - 1] == column.missing:
        n_codes -= 1
    codes[n_codes] = column.missing
    search_bins(search, scratch, bins, n_codes, candidate)
    if candidate.loss < INFINITY:
        candidate.low_key = codes[candidate.low_key]
        candidate.high_key = codes[candidate.high_key]
