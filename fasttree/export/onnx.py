"""A CART tree or forest as an ONNX model.

TreeEnsemble only finds each row's leaves. Their values are then added in the order of the trees, which
a runtime's own sum does not promise, and on which a tie between classes can rest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fasttree
from fasttree.data.schema import Column
from fasttree.export.arguments import fitted_model, optional_package, refuses_unknowns
from fasttree.export.decisions import cost_tolerance
from fasttree.kernels.base.constants import MISSING_LEFT, SUBSET
from fasttree.model.model import Model
from fasttree.model.tree import Tree

_ML = "ai.onnx.ml"
_OPSETS = {"": 18, _ML: 5}
_IR_VERSION = 10
_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's modes
_OUTPUTS = ("label", "probabilities", "value")


class _Graph:
    def __init__(self, names: list[str]) -> None:
        self.onnx = optional_package("onnx", "onnx")
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._prefix = "_"  # for inner values, which share a namespace with the columns
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "_"

    def add(self, operator: str, *inputs: str, domain: str = "", name: str | None = None, **attributes: Any) -> str:
        name = name or f"{self._prefix}{len(self.nodes)}"
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self.onnx.numpy_helper.from_array(value)
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        return self.add("Constant", value=np.array(value, dtype=dtype))

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def _type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def input(self, name: str, dtype: Any, *widths: int) -> str:
        self.inputs.append(self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *widths]))
        return name

    def output(self, name: str, value: str, dtype: Any, *widths: int) -> None:
        self.add("Identity", value, name=name)
        self.outputs.append(self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *widths]))

    def serialised(self) -> bytes:
        helper = self.onnx.helper
        return helper.make_model(
            helper.make_graph(self.nodes, "fasttree", self.inputs, self.outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="fasttree",
            producer_version=fasttree.__version__,
        ).SerializeToString()


def _read_column(graph: _Graph, column: Column) -> str:
    """As doubles. A level becomes its position; any other value becomes NaN, as a gap is."""
    if not column.name or column.name in _OUTPUTS:
        raise ValueError(f"An ONNX input cannot be named {column.name!r}. Rename the column.")
    if column.kind != "category" or not column.levels:
        return graph.input(column.name, np.float64)
    texts = [isinstance(level, str) for level in column.levels]
    if not all(texts) and (any(texts) or any(float(level) != level for level in column.levels)):
        raise ValueError(
            f"An ONNX input holds text or doubles, and neither can hold all levels of column {column.name!r}. "
            "Convert the column to text, and fit again."
        )
    dtype = object if all(texts) else np.float64
    return graph.add(
        "LabelEncoder",
        graph.input(column.name, dtype),
        domain=_ML,
        keys_tensor=np.array(column.levels, dtype=dtype),
        values_tensor=np.arange(len(column.levels), dtype=np.float64),
        default_tensor=np.array([np.nan]),
    )


def _read_table(graph: _Graph, model: Model) -> str:
    columns = model.schema.columns
    if model.schema.is_numeric:
        return graph.input("X", np.float64, len(columns))
    axis = graph.constant([1])
    return graph.add("Concat", *(graph.add("Unsqueeze", _read_column(graph, c), axis) for c in columns), axis=1)


def _splits(tree: Tree, first_split: int, first_leaf: int) -> dict[str, NDArray[Any]]:
    """One tree's part of TreeEnsemble's attributes, which number splits and leaves apart."""
    is_leaf = tree.is_leaf
    numbers = np.where(is_leaf, first_leaf + np.cumsum(is_leaf), first_split + np.cumsum(~is_leaf)) - 1
    inner = np.flatnonzero(~is_leaf) if tree.n_nodes > 1 else np.zeros(1, dtype=np.intp)  # a root must be a split
    subset, gap_left = ((tree.route[inner] & bit) > 0 for bit in (SUBSET, MISSING_LEFT))
    swapped = subset & gap_left  # the listed levels take the true branch, and they go where gaps do not
    true, false = (np.where(is_leaf[inner], 0, tree.first_child[inner] + side) for side in (swapped, ~swapped))
    members = [np.append(tree.listed_levels(node), np.nan) for node in inner[subset]]
    return {
        "nodes_featureids": np.maximum(tree.feature[inner], 0),
        "nodes_modes": np.where(subset, _MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(subset, 0.0, tree.threshold[inner]),
        "nodes_missing_value_tracks_true": gap_left & ~subset,
        "nodes_truenodeids": numbers[true],
        "nodes_trueleafs": is_leaf[true],
        "nodes_falsenodeids": numbers[false],
        "nodes_falseleafs": is_leaf[false],
        "membership_values": np.concatenate([np.empty(0), *members]),
    }


def _find_leaves(graph: _Graph, model: Model, table: str) -> str:
    """(rows, trees): leaves, numbered through the whole forest."""
    n_leaves = [tree.n_leaves for tree in model.trees]
    first_leaves, roots = np.cumsum([0, *n_leaves]), np.cumsum([0, *(max(n - 1, 1) for n in n_leaves)])
    parts = list(map(_splits, model.trees, roots, first_leaves))
    attributes: dict[str, Any] = {}
    for name in parts[0]:
        array = np.concatenate([part[name] for part in parts])
        is_tensor = name in ("nodes_modes", "nodes_splits", "membership_values")
        if len(array):
            attributes[name] = array if is_tensor else array.astype(np.int64).tolist()
    leaves = graph.add(
        "TreeEnsemble",
        table,
        domain=_ML,
        n_targets=len(model.trees),
        tree_roots=roots[:-1].tolist(),
        leaf_targetids=np.repeat(np.arange(len(model.trees)), n_leaves).tolist(),
        leaf_weights=np.arange(first_leaves[-1], dtype=np.float64),
        **attributes,
    )
    return graph.cast(leaves, np.int64)


def _sum_in_order(graph: _Graph, terms: str) -> str:
    """Over the middle one of three axes."""
    return graph.add("Gather", graph.add("CumSum", terms, graph.constant(1)), graph.constant(-1), axis=1)


def _decide(graph: _Graph, model: Model, shares: str) -> str:
    """As `Model.decide` does."""
    if model.costs is not None:
        by_actual = graph.add("Unsqueeze", shares, graph.constant([2]))
        expected = _sum_in_order(graph, graph.add("Mul", by_actual, graph.constant(model.costs, np.float64)))
        least = graph.add("ReduceMin", expected, graph.constant([1]))
        most = graph.add("Add", least, graph.constant(cost_tolerance(model), np.float64))
        shares = graph.cast(graph.add("LessOrEqual", expected, most), np.float32)
    return graph.add("ArgMax", shares, axis=1, keepdims=0)


def _labels(classes: NDArray[Any]) -> NDArray[Any]:
    if classes.dtype.kind in "MmO" and not all(isinstance(label, str) for label in classes):
        raise ValueError(f"ONNX has no type for classes such as {classes[0]!r}. Convert y to text, and fit again.")
    return classes.astype(object) if classes.dtype.kind in "USO" else classes


def _build(model: Model) -> _Graph:
    graph = _Graph(model.schema.names)
    leaves = _find_leaves(graph, model, _read_table(graph, model))
    table = model.settle_ties(np.concatenate([tree.predictions()[tree.is_leaf] for tree in model.trees]))
    total = _sum_in_order(graph, graph.add("Gather", graph.constant(table, np.float64), leaves))
    mean = graph.add("Div", total, graph.constant(len(model.trees), np.float64))
    if model.classes:
        labels = _labels(model.classes[0])
        chosen = graph.add("Gather", graph.constant(labels, labels.dtype), _decide(graph, model, mean))
        graph.output("label", chosen, labels.dtype)
        graph.output("probabilities", mean, np.float64, len(labels))
    elif model.n_outputs > 1:
        graph.output("value", mean, np.float64, model.n_outputs)
    else:
        graph.output("value", graph.add("Squeeze", mean, graph.constant([1])), np.float64)
    return graph


def export_onnx(model: Any, *, on_unknown: str | None = None) -> bytes:
    """A CART tree or forest for ONNX runtimes (ai.onnx.ml opset 5), computing in doubles.

    If every column is numeric, the input is one matrix "X"; otherwise each column is an input under its
    own name. The outputs are "label" and "probabilities", or "value". An ONNX graph cannot refuse a row,
    so an estimator with `on_unknown="error"` needs `on_unknown="route"` here.
    """
    fitted = fitted_model(model)
    if model._learner != "cart":
        raise ValueError(
            "ONNX cannot divide a row among branches, as ID3 and C4.5 do. Use export_python or export_sql."
        )
    if len(fitted.classes) > 1:
        raise ValueError("export_onnx cannot take a classifier with several outputs. Use export_python.")
    if refuses_unknowns(model, on_unknown, ("route",)):
        raise ValueError("ONNX cannot refuse a row, as on_unknown='error' does. Pass on_unknown='route' to export it.")
    try:
        return _build(fitted).serialised()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"ONNX cannot hold the text {error.object!r}, which is not valid Unicode. Rename it."
        ) from None
