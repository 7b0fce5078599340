"""Counting classes in *flags*: columns of two values and no gaps, such as one-hot ones.

Besides their codes, 64 flags share one word for each row. One load then serves them all, only the rows
with a 1 are added up, and the rest of the node is the bin of 0.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from fasttree.kernels.base.team cimport Team, run
from fasttree.kernels.base.types cimport HAS_GAPS, lowest_bit, prefetch
from fasttree.kernels.histogram.batch cimport fits_31_bits
from fasttree.kernels.split.node cimport Target, add_to_bin, label_of, weight_of
from fasttree.kernels.table.table cimport CODE8, Table

cdef enum:
    BLOCK = 256
    AHEAD = 24
    OPEN_GROUPS = 16
    FEW_CLASSES = 32  # their counts fit on the stack

cdef struct Packing:
    const Column* columns
    FlagWords* groups
    Py_ssize_t n_flags
    Py_ssize_t n_rows


cdef void pack_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Packing* job = <const Packing*>context
    cdef Column column
    cdef uint64_t* words
    cdef Py_ssize_t j, row
    for j in range(job.n_flags):
        column = job.columns[job.groups[j >> 6].columns[j & 63]]
        words = job.groups[j >> 6].words
        for row in range(item * BLOCK, min((item + 1) * BLOCK, job.n_rows)):
            words[row] |= <uint64_t>column.codes[row * column.stride] << (j & 63)


def pack_flags(Table table not None, Team team not None):
    """Find the flags among the encoded columns, and make their words."""
    cdef Column* column
    cdef Py_ssize_t c, j
    found = []
    for c in range(table.n_columns):
        column = &table.columns[c]
        if column.storage == CODE8 and column.missing == 2 and not (column.cross_fitted or column.contents & HAS_GAPS):
            found.append(c)
    if len(found) < 3:  # counting their codes is as quick
        return
    cdef Py_ssize_t n_groups = (len(found) + 63) // 64
    cdef uint64_t* words = <uint64_t*>table.keep(np.zeros(n_groups * table.n_rows, dtype=np.uint64))
    cdef FlagWords* groups = <FlagWords*>table.keep(np.empty(n_groups * sizeof(FlagWords) // 8, dtype=np.uint64))
    for j, c in enumerate(found):
        groups[j >> 6].words = words + (j >> 6) * table.n_rows
        groups[j >> 6].number = j >> 6
        groups[j >> 6].n_flags = (j & 63) + 1
        groups[j >> 6].columns[j & 63] = <int32_t>c
        table.columns[c].flags = &groups[j >> 6]
        table.columns[c].flag_bit = j & 63
    cdef Packing job = Packing(table.columns, groups, len(found), table.n_rows)
    with nogil:
        run(&team.threads, pack_rows, &job, (table.n_rows - 1) // BLOCK + 1)
    team.check()


cdef void mark_constant_flags(const FlagWords* group, const Node* node, uint32_t* constant) noexcept nogil:
    """Set the bits in `constant` of all the group's flags that have one value in the node, in one pass."""
    cdef const uint64_t* words = group.words
    cdef const uint32_t* packed_rows = node.packed_rows
    cdef uint32_t row_mask = node.target.row_mask
    cdef uint64_t varying = 0, first = words[packed_rows[0] & row_mask]
    cdef Py_ssize_t i
    cdef uint32_t column
    for i in range(1, node.n):
        varying |= words[packed_rows[i] & row_mask] ^ first
    for i in range(group.n_flags):  # without a branch, which would be mispredicted
        column = group.columns[i]
        constant[column >> 5] |= <uint32_t>(~varying >> i & 1) << (column & 31)


cdef inline void unpack_bin(const Target* target, const int64_t* counts, double* cell) noexcept nogil:
    cdef int64_t rows = 0
    cdef int k
    for k in range(target.n_classes):
        cell[k] = <int32_t>counts[k]
        rows += counts[k] >> 32
    if target.counts_rows:
        cell[target.bin_width - 1] = rows


cdef void count_ones(
    const Problem* problem, const Node* shared, const FlagWords* group, uint64_t wanted, double* bins
) noexcept nogil:
    """Add each row to the bin of 1 of each `wanted` flag that it has, in one group of 64."""
    cdef Target target = shared.target[0]  # copies, which the compiler can see that the bins do not overlap
    cdef Node node = shared[0]
    cdef const uint64_t* words = group.words
    cdef uint32_t packed_rows[BLOCK + 1]
    cdef uint64_t ones[BLOCK + 1]
    cdef double* cells[64]
    cdef int64_t counts[64][FEW_CLASSES]  # a weight, with a count of rows above it. Integers add faster.
    cdef bint in_integers = target.n_outputs == 1 and target.n_classes <= FEW_CLASSES and fits_31_bits(shared)
    cdef Py_ssize_t i, n, n_left, start = 0, last = node.n - 1
    cdef uint64_t word = wanted
    node.target = &target
    while word:
        cells[lowest_bit(word)] = bins + problem.bin_start[group.columns[lowest_bit(word)]] + target.bin_width
        if in_integers:
            memset(counts[lowest_bit(word)], 0, 8 * target.n_classes)
        word &= word - 1
    while start < node.n:
        n = 0
        for i in range(start, min(start + BLOCK, node.n)):
            prefetch(words + (node.packed_rows[min(i + AHEAD, last)] & target.row_mask))
            packed_rows[n] = node.packed_rows[i]
            ones[n] = word = words[node.packed_rows[i] & target.row_mask] & wanted
            n += word != 0
        while n > 0:  # one flag of each row at a time, since a loop over a row's flags would be mispredicted
            n_left = 0
            for i in range(n):
                if in_integers:
                    counts[lowest_bit(ones[i])][label_of(&target, packed_rows[i])] += (
                        <int64_t>weight_of(&node, packed_rows[i]) + (1LL << 32)
                    )
                else:
                    add_to_bin(&node, packed_rows[i], cells[lowest_bit(ones[i])])
                packed_rows[n_left] = packed_rows[i]
                ones[n_left] = word = ones[i] & (ones[i] - 1)
                n_left += word != 0
            n = n_left
        start += BLOCK
    if in_integers:
        while wanted:
            unpack_bin(&target, counts[lowest_bit(wanted)], cells[lowest_bit(wanted)])
            wanted &= wanted - 1


cdef void count_flags(
    const Problem* problem, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins
) noexcept nogil:
    """Count the ones in those of the columns that are flags."""
    cdef const FlagWords* groups[OPEN_GROUPS]
    cdef uint64_t wanted[OPEN_GROUPS]
    cdef const Column* column
    cdef Py_ssize_t j, slot, width = node.target.bin_width
    cdef uint32_t open_slots = 0
    for j in range(n_columns):
        column = &problem.columns[columns[j]]
        if is_flag(node, column):
            memset(bins + problem.bin_start[columns[j]], 0, 8 * 3 * width)
            slot = column.flags.number % OPEN_GROUPS
            if not open_slots >> slot & 1:
                wanted[slot] = 0
            elif groups[slot] != column.flags:
                count_ones(problem, node, groups[slot], wanted[slot], bins)
                wanted[slot] = 0
            open_slots |= 1 << slot
            groups[slot] = column.flags
            wanted[slot] |= 1ULL << column.flag_bit
    while open_slots:
        count_ones(problem, node, groups[lowest_bit(open_slots)], wanted[lowest_bit(open_slots)], bins)
        open_slots &= open_slots - 1


cdef void count_zeros(
    const Problem* problem, const Node* node, const int32_t* columns, Py_ssize_t n_columns, double* bins
) noexcept nogil:
    """Give each flag's bin of 0 whatever of the node is not in its bin of 1."""
    cdef Py_ssize_t j, k, width = node.target.bin_width, n_values = node.target.n_values
    cdef double* cell
    for j in range(n_columns):
        if is_flag(node, &problem.columns[columns[j]]):
            cell = bins + problem.bin_start[columns[j]]
            for k in range(n_values):
                cell[k] = node.sums[k] - cell[width + k]
            if node.target.counts_rows:
                cell[width - 1] = node.n - cell[2 * width - 1]
