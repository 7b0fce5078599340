"""The part of an ONNX graph that finds each row's leaf in each tree. It knows nothing of how trees combine.

TreeEnsemble (ai.onnx.ml opset 5) is not used. Releases of onnxruntime load it and then answer wrongly: 1.21
and 1.22 on a set of levels, and others on a root whose two children have one number as leaf and as split.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.export.code.onnx_graph import ML, Graph
from fasttree.kernels.base.constants import MISSING_LEFT, SUBSET
from fasttree.model.tree import Tree

_EXACT_IN_FLOAT32 = 2**24


def _joined(trees: Sequence[Tree], field: str) -> NDArray[Any]:
    return np.concatenate([getattr(tree, field) for tree in trees])


def _by_operator(graph: Graph, trees: Sequence[Tree], table: str, roots: NDArray[np.int64]) -> str:
    """Find the nodes with ONNX's tree operator, which takes only thresholds. Each tree predicts its node's number."""
    leaf, left = _joined(trees, "is_leaf"), _joined(trees, "first_child")
    tree_ids = np.repeat(np.arange(len(trees)), [tree.n_nodes for tree in trees])
    node_ids = np.arange(len(leaf)) - roots[tree_ids]
    nodes = graph.add(
        "TreeEnsembleRegressor",
        table,
        domain=ML,
        n_targets=len(trees),
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=np.where(leaf, 0, _joined(trees, "feature")).tolist(),
        nodes_values_as_tensor=_joined(trees, "threshold"),
        nodes_truenodeids=np.where(leaf, 0, left).tolist(),
        nodes_falsenodeids=np.where(leaf, 0, left + 1).tolist(),
        nodes_missing_value_tracks_true=np.where(_joined(trees, "route") & MISSING_LEFT, 1, 0).tolist(),
        target_treeids=tree_ids[leaf].tolist(),
        target_nodeids=node_ids[leaf].tolist(),
        target_ids=tree_ids[leaf].tolist(),
        target_weights=node_ids[leaf].astype(float).tolist(),
    )
    return graph.add("Add", graph.cast(nodes, np.int64), graph.constant(roots))


def _by_loop(graph: Graph, trees: Sequence[Tree], table: str, roots: NDArray[np.int64]) -> str:
    """All rows go down all trees, a level at a time: the way of a gap, unless a test turns them the other way.

    A test that a node does not make has NaN as its operand, and so fails. A leaf leads to itself.
    """
    leaf, route, threshold = (_joined(trees, field) for field in ("is_leaf", "route", "threshold"))
    subset, gap_left = route & SUBSET > 0, route & MISSING_LEFT > 0
    left = _joined(trees, "first_child") + np.repeat(roots, [tree.n_nodes for tree in trees])
    listed = [tree.listed_levels(int(node)) for tree in trees for node in np.flatnonzero(tree.route & SUBSET)]
    first_key = np.full(len(leaf), np.nan)
    first_key[subset] = np.arange(len(listed)) * float(_EXACT_IN_FLOAT32)  # no column has more levels
    keys = np.concatenate([[-1.0], *map(np.add, first_key[subset], listed)])  # the list may not be empty
    threshold = np.where(leaf | subset, np.nan, threshold)
    above, at_most, key = (
        graph.constant(operand, np.float64)
        for operand in (np.where(gap_left, threshold, np.nan), np.where(gap_left, np.nan, threshold), first_key)
    )
    feature = graph.constant(np.where(leaf, 0, _joined(trees, "feature")))
    gap_way = graph.constant(np.where(leaf, np.arange(len(leaf)), left + ~gap_left))
    other_way = graph.constant(left + gap_left)

    def step(nodes: str) -> tuple[str, str]:
        def of_node(field: str) -> str:
            return graph.add("Gather", field, nodes)

        cell = graph.add("GatherElements", table, of_node(feature), axis=1)
        is_listed = graph.add(
            "LabelEncoder",
            graph.add("Add", of_node(key), cell),
            domain=ML,
            keys_tensor=keys,
            values_tensor=np.ones(len(keys)),
            default_tensor=np.zeros(1),
        )
        passes = graph.add("Greater", cell, of_node(above)), graph.add("LessOrEqual", cell, of_node(at_most))
        turns = graph.add("Or", graph.add("Or", *passes), graph.cast(is_listed, bool))
        children = graph.add("Where", turns, of_node(other_way), of_node(gap_way))
        moved = graph.add("ReduceSum", graph.add("Sub", children, nodes), keepdims=0)  # children have higher numbers
        return graph.cast(moved, bool), children

    shape = graph.add("Concat", graph.add("Shape", table, end=1), graph.constant([len(trees)]), axis=0)
    depth = max(tree.max_depth for tree in trees)
    return graph.loop(graph.add("Expand", graph.constant(roots), shape), depth, step)


def find_leaves(graph: Graph, trees: Sequence[Tree], table: str) -> str:
    """(rows, trees): leaves, numbered through all the trees. `table` holds doubles, with levels as their positions."""
    sizes = [tree.n_nodes for tree in trees]
    fits_operator = max(sizes) <= _EXACT_IN_FLOAT32 and not np.any(_joined(trees, "route") & SUBSET)
    find_nodes = _by_operator if fits_operator else _by_loop
    nodes = find_nodes(graph, trees, table, roots=np.cumsum([0, *sizes[:-1]]))
    return graph.add("Gather", graph.constant(np.cumsum(_joined(trees, "is_leaf")) - 1), nodes)
