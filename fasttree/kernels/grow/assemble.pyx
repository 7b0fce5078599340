"""Records, scattered over the workers' arenas, as flat arrays.

Children are numbered, side by side, when a depth-first walk reaches their parent. Node numbers
therefore depend on the tree alone, and a parent's is below its children's.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from fasttree.kernels.base.memory cimport address
from fasttree.kernels.base.types cimport MULTIWAY, SUBSET
from fasttree.kernels.grow.growth cimport nth_record
from fasttree.kernels.split.node cimport Summary, Target, extra_of, sums_of, value_of

cdef struct TreeArrays:
    int32_t* feature
    int32_t* first_child
    double* threshold
    uint8_t* route
    int32_t* subsets
    Py_ssize_t subsets_size
    double* value
    double* class_rows
    double* rows
    double* weight
    double* loss
    double* gain

cdef struct PendingNode:
    const Record* record
    Py_ssize_t node


cdef void write_statistics(
    const Target* target, const Summary* summary, Py_ssize_t node, TreeArrays* out
) noexcept nogil:
    cdef Py_ssize_t k, n_values = target.n_values
    out.rows[node] = summary.rows
    out.weight[node] = summary.weight
    out.loss[node] = summary.loss
    for k in range(n_values):
        out.value[node * n_values + k] = sums_of(summary)[k] if target.n_classes else value_of(target, summary, k)
        if out.class_rows != NULL:
            out.class_rows[node * n_values + k] = extra_of(target, summary)[k]


cdef void write_nodes(const Growth* growth, const Record* root, PendingNode* stack, TreeArrays* out) noexcept nogil:
    cdef Py_ssize_t node, branch, height = 1, n_nodes = 1
    cdef const Record* record
    stack[0] = PendingNode(root, 0)
    while height > 0:
        height -= 1
        record, node = stack[height].record, stack[height].node
        write_statistics(&growth.problem.target, &record.summary, node, out)
        if record.children == NULL:
            out.feature[node] = out.first_child[node] = -1
            out.threshold[node] = out.gain[node] = out.route[node] = 0
            continue
        out.feature[node] = record.split.column
        out.first_child[node] = <int32_t>n_nodes
        out.route[node] = <uint8_t>record.split.route
        out.gain[node] = record.split.gain
        out.threshold[node] = record.split.threshold
        if record.split.route & MULTIWAY:
            out.threshold[node] = record.split.n_branches
        elif record.split.route & SUBSET:
            out.threshold[node] = out.subsets_size
            memcpy(out.subsets + out.subsets_size, record.split.levels, 4 * (1 + record.split.levels[0]))
            out.subsets_size += 1 + record.split.levels[0]
        for branch in range(record.split.n_branches - 1, -1, -1):
            stack[height] = PendingNode(nth_record(growth, record.children, branch), n_nodes + branch)
            height += 1
        n_nodes += record.split.n_branches


cdef void* add_array(dict arrays, str name, object shape, str dtype) except? NULL:
    arrays[name] = np.empty(shape, dtype=dtype)
    return address(arrays[name], dtype, 0)


cdef dict assemble(Growth* growth, const Record* root):
    """Return the tree below `root` as a dictionary of arrays, which model/tree.py describes."""
    cdef int64_t n = 0, n_levels = 0
    cdef int i
    cdef TreeArrays out
    for i in range(growth.threads.size):
        n += growth.workers[i].n_records
        n_levels += growth.workers[i].n_levels
    if n >= 2 ** 31:
        raise ValueError("the tree has more than 2**31 nodes; limit it with max_depth or min_samples_leaf")
    cdef dict arrays = {"class_rows": None}
    out.feature = <int32_t*>add_array(arrays, "feature", n, "int32")
    out.first_child = <int32_t*>add_array(arrays, "first_child", n, "int32")
    out.threshold = <double*>add_array(arrays, "threshold", n, "float64")
    out.route = <uint8_t*>add_array(arrays, "route", n, "uint8")
    out.subsets = <int32_t*>add_array(arrays, "subsets", n_levels, "int32")
    out.subsets_size = 0
    out.value = <double*>add_array(arrays, "value", (n, growth.problem.target.n_values), "float64")
    out.class_rows = NULL
    if growth.problem.target.has_extra and growth.problem.target.n_classes:
        out.class_rows = <double*>add_array(arrays, "class_rows", (n, growth.problem.target.n_values), "float64")
    out.rows = <double*>add_array(arrays, "rows", n, "float64")
    out.weight = <double*>add_array(arrays, "weight", n, "float64")
    out.loss = <double*>add_array(arrays, "loss", n, "float64")
    out.gain = <double*>add_array(arrays, "gain", n, "float64")
    stack = np.empty(2 * n, dtype=np.int64)
    cdef PendingNode* visits = <PendingNode*>address(stack, "int64", 0)
    with nogil:
        write_nodes(growth, root, visits, &out)
    arrays["subsets"] = arrays["subsets"][:out.subsets_size].copy()
    return arrays
