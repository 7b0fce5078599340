"""Scratch memory, and what every criterion derives from a node's sums. See node.pxd for the terms."""

from libc.string cimport memset

from fasttree.kernels.base.memory cimport carve, release, release_arena
from fasttree.kernels.base.types cimport CHECKED

cdef double TIE = 1e-11  # relative to the node's loss: well above rounding, and below any difference that matters
cdef double ONE = 1

cdef enum:
    CACHE_LINE = 64


cdef void* zeroed(Scratch* scratch, size_t size) noexcept nogil:
    """A block that lasts as long as the scratch, off other threads' cache lines."""
    cdef void* block = carve(&scratch.arena, size + (0 if CHECKED else CACHE_LINE))
    if block == NULL:
        fetch_or(scratch.status, OUT_OF_MEMORY)
        return NULL
    return memset(block, 0, size)


cdef bint start_scratch(Scratch* scratch, const Target* target, Py_ssize_t n_codes, int64_t* status) noexcept nogil:
    cdef int i
    scratch.status = status
    scratch.sums = <double*>zeroed(scratch, 8 * SCRATCH_BINS * target.bin_width)
    for i in range(2):
        scratch.derived[i] = Derived(
            <int32_t*>zeroed(scratch, 4 * target.n_values), <int32_t*>zeroed(scratch, 4 * target.n_outputs),
            <double*>zeroed(scratch, 8 * target.n_values), <double*>zeroed(scratch, 8 * target.n_values),
        )
    scratch.side_of_code = <uint8_t*>zeroed(scratch, n_codes)
    scratch.slot_of_code = <int32_t*>zeroed(scratch, 4 * n_codes)
    if scratch.slot_of_code != NULL:
        memset(scratch.slot_of_code, 0xFF, 4 * n_codes)
    return not status[0] & OUT_OF_MEMORY


cdef void release_scratch(Scratch* scratch) noexcept nogil:
    cdef Buffer* buffer = &scratch.entries
    release_arena(&scratch.arena)
    while buffer <= &scratch.subset:
        release(buffer)
        buffer += 1


cdef Weights no_weights() noexcept nogil:
    return Weights(&ONE, 0, 0, True)


cdef void prepare(Node* node) noexcept nogil:
    """Fill in `node.derived` and the tolerance from the node's sums."""
    cdef const Target* target = node.target
    cdef int output, k, n = 0, width = max(target.n_classes, 1)
    for output in range(target.n_outputs):
        for k in range(output * width, (output + 1) * width):
            if target.n_classes == 0 or node.sums[k] > 0:
                node.derived.present[n] = k
                n += 1
                node.derived.means[k] = node.sums[k] / node.weight
                node.derived.scales[k] = 1
                if target.criterion.scale != NULL:
                    node.derived.scales[k] = target.criterion.scale(node.derived.means[k])
        node.derived.ends[output] = n
    node.n_present = n
    node.tolerance = TIE * abs(node.loss)


cdef void weigh_classes(const Node* node, Summary* summary) noexcept nogil:
    """Fill in a summary, all but its rows, from its sums. Overwrites what `prepare` derived."""
    cdef Node view = node[0]
    cdef const double* sums = sums_of(summary)
    cdef int k
    summary.weight = 0
    for k in range(node.target.n_classes):
        summary.weight += sums[k]
    view.sums = sums
    view.weight = summary.weight
    prepare(&view)
    summary.loss = class_loss(&view, sums)
    summary.pure = view.n_present <= node.target.n_outputs


cdef void add_zeros(const Node* node, const double* bins, Py_ssize_t n_bins, double* zeros) noexcept nogil:
    """Put in `zeros` whatever of the node is not in the bins."""
    cdef Py_ssize_t i, width = node.target.bin_width
    cdef int j, k
    for j in range(node.n_present):
        zeros[node.derived.present[j]] = node.sums[node.derived.present[j]]
    if node.target.n_classes == 0:
        zeros[node.target.n_values] = node.weight
    if node.target.weighted:
        zeros[width - 1] = node.rows
    for i in range(n_bins):
        for k in range(width):
            zeros[k] -= bins[i * width + k]
