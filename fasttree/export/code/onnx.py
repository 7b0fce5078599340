"""A model of CART trees as an ONNX model.

The leaves' values are added in the order of the trees, which a runtime's own sum does not promise, and on
which a tie between classes can rest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import calendar_part
from fasttree.data.schema import MICROSECONDS_A_DAY, Column
from fasttree.export.code.decisions import cost_tolerance, needed_levels, required_offset, spellings
from fasttree.export.code.onnx_graph import ML, Graph
from fasttree.export.code.onnx_leaves import find_leaves
from fasttree.export.given import refuses_unknowns
from fasttree.kernels.predict.links import LARGEST_EXPONENT
from fasttree.model.combination import Link
from fasttree.model.fitted import as_fitted
from fasttree.model.model import Model
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL

_OUTPUTS = ("label", "probabilities", "value")
_DAYS_IN_400_YEARS = 146_097


def _read_column(graph: Graph, model: Model, position: int, needed: list[int]) -> str:
    """Add an input, and return it as doubles. A `needed` level becomes its position, and any other level NaN."""
    column = model.schema.columns[position]
    if not column.name or column.name in _OUTPUTS:
        raise ValueError(f"An ONNX input cannot be named {column.name!r}. Rename the column.")
    texts = [isinstance(level, str) for level in column.levels]
    has_text = any(texts) or model.withheld.get(position) == "text"
    if not (column.levels or has_text):
        return graph.input(column.name, np.float64)
    if needed and not all(texts) and (has_text or any(float(level) != level for level in column.levels)):
        raise ValueError(
            f"An ONNX input holds text or doubles, and neither can hold all levels of column {column.name!r}. "
            "Convert the column to text, and fit again."
        )
    dtype, known = object if has_text else np.float64, spellings(model.schema, position)
    places: dict[Any, float] = {key: place for place in needed for key in known[place]}
    if not places:  # the operator must have a key
        places = {"" if has_text else 0: np.nan}
    return graph.add(
        "LabelEncoder",
        graph.input(column.name, dtype),
        domain=ML,
        keys_tensor=np.array(list(places), dtype=dtype),
        values_tensor=np.array(list(places.values()), dtype=np.float64),
        default_tensor=np.array([np.nan]),
    )


def _calendar_part(graph: Graph, part: str, column: Column, microseconds: str) -> str:
    """Look a part of a date up in a table of its whole cycle. The calendar repeats after 400 years."""
    unit = MICROSECONDS_A_DAY // 24 if part == "hour" else MICROSECONDS_A_DAY
    cycle = {"hour": 24, "weekday": 7}.get(part, _DAYS_IN_400_YEARS)
    table = graph.constant(calendar_part(part, unit * np.arange(cycle, dtype=np.float64), None), np.uint8)
    is_gap = graph.add("IsNaN", microseconds)
    local = graph.add("Add", microseconds, graph.constant(required_offset(part, column, "ONNX") * 1e6, np.float64))
    units = graph.add("Floor", graph.add("Div", local, graph.constant(unit, np.float64)))
    units = graph.cast(graph.add("Where", is_gap, graph.constant(0, np.float64), units), np.int64)
    found = graph.cast(graph.add("Gather", table, graph.add("Mod", units, graph.constant(cycle))), np.float64)
    return graph.add("Where", is_gap, microseconds, found)


def _derived_from_pair(graph: Graph, operation: str, first: str, second: str) -> str:
    if operation == "greater":
        value = graph.cast(graph.add("Greater", first, second), np.float64)
        is_gap = graph.add("Or", graph.add("IsNaN", first), graph.add("IsNaN", second))
    else:
        value = graph.add("Div" if operation == "ratio" else "Sub", first, second)
        is_gap = graph.add("IsNaN", graph.add("Sub", value, value))  # true of infinity too
    return graph.add("Where", is_gap, graph.constant(np.nan, np.float64), value)


def _read_table(graph: Graph, model: Model) -> str:
    schema = model.schema
    if schema.inputs.is_numeric:
        table = graph.input("X", np.float64, schema.n_inputs)
    else:
        axis, needed = graph.constant([1]), needed_levels(model, strict=False)
        cells = (_read_column(graph, model, c, needed.get(c, [])) for c in range(schema.n_inputs))
        table = graph.add("Concat", *(graph.add("Unsqueeze", column, axis) for column in cells), axis=1)
    derived = []
    for position, (operation, sources) in enumerate(schema.derived, schema.n_inputs):
        operands = [graph.add("Gather", table, graph.constant([c]), axis=1) for c in sources]
        if position not in model.tested_columns:
            derived.append(operands[0])  # only to fill its place
        elif len(sources) == 1:
            derived.append(_calendar_part(graph, operation, schema.columns[sources[0]], *operands))
        else:
            derived.append(_derived_from_pair(graph, operation, *operands))
    return graph.add("Concat", table, *derived, axis=1) if derived else table


def _sum_in_order(graph: Graph, terms: str) -> str:
    """Add up the middle one of three axes, from first to last."""
    return graph.add("Gather", graph.add("CumSum", terms, graph.constant(1)), graph.constant(-1), axis=1)


def _decide(graph: Graph, model: Model, shares: str) -> str:
    """Return the position of each row's class, as `Model.decide` chooses it."""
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


def _raw_scores(graph: Graph, model: Model, leaves: str) -> str:
    combination, tables = model.combination, [tree.predictions()[tree.is_leaf] for tree in model.trees]
    for t, start in enumerate(np.reshape(combination.start, (-1, tables[0].shape[1]))):  # each sum's first addition
        tables[t] = start + tables[t]
    terms = graph.add("Gather", graph.constant(model.settle_ties(np.concatenate(tables)), np.float64), leaves)
    shape = [0, len(tables) // combination.n_groups, combination.n_groups * tables[0].shape[1]]  # 0 keeps the rows
    total = _sum_in_order(graph, graph.add("Reshape", terms, graph.constant(shape)))
    return graph.add("Div", total, graph.constant(combination.divisor(len(tables)), np.float64))


def _with_offset(graph: Graph, model: Model, table: str, raw: str) -> str:
    """Add the model's offset, if it has one. A row without it fails the run, as it fails `predict`."""
    position = model.combination.offset
    if position is None:
        return raw
    offset = graph.add("Gather", table, graph.constant([position]), axis=1)
    is_gap = graph.add("IsNaN", graph.add("Sub", offset, offset))  # true of infinity too
    return graph.add("Add", raw, graph.required(is_gap, offset, "The offset is missing or infinite in some row"))


def _linked(graph: Graph, link: Link, raw: str) -> str:
    if link == "exp":
        ends = (graph.constant(end, np.float64) for end in (-LARGEST_EXPONENT, LARGEST_EXPONENT))
        return graph.add("Exp", graph.add("Clip", raw, *ends))
    if link == "logistic":
        raw = graph.add("Mul", raw, graph.constant([0, 1], np.float64))
    return raw if link == "identity" else graph.add("Softmax", raw, axis=1)


def _build(model: Model) -> Graph:
    graph = Graph(model.schema.names)
    table = _read_table(graph, model)
    raw = _raw_scores(graph, model, find_leaves(graph, model.trees, table))
    predictions = _linked(graph, model.combination.link, _with_offset(graph, model, table, raw))
    if model.classes:
        labels = _labels(model.classes[0])
        chosen = graph.add("Gather", graph.constant(labels, labels.dtype), _decide(graph, model, predictions))
        graph.output("label", chosen, labels.dtype)
        graph.output("probabilities", predictions, np.float64, len(labels))
    elif model.n_outputs > 1:
        graph.output("value", predictions, np.float64, model.n_outputs)
    else:
        graph.output("value", graph.add("Squeeze", predictions, graph.constant([1])), np.float64)
    return graph


@documented(ANY_MODEL)
def export_onnx(model: Any, *, on_unknown: str | None = None) -> bytes:
    """A CART tree, a forest or boosting for ONNX runtimes (ai.onnx.ml opset 4), computing in doubles.

    If every column is numeric, the input is one matrix "X"; otherwise each column is an input under its
    own name. The outputs are "label" and "probabilities", or "value". A row without its offset fails the run.

    Parameters
    ----------
    on_unknown : "route" or None
        A graph cannot refuse a row, so an estimator with ``on_unknown="error"`` needs "route" here.

    Returns
    -------
    bytes

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> import onnxruntime
    >>> onnxruntime.InferenceSession(fasttree.export_onnx(tree)).run(["label"], {"X": [[70.0]]})[0].tolist()
    ['yes']
    """
    fitted = as_fitted(model)
    model = fitted.model
    if fitted.kind.algorithm != "cart":
        raise ValueError(
            "ONNX cannot divide a row among branches, as ID3 and C4.5 do. Use export_python or export_sql."
        )
    if len(model.classes) > 1:
        raise ValueError("export_onnx cannot take a classifier with several outputs. Use export_python.")
    if refuses_unknowns(fitted, on_unknown, ("route",)):
        raise ValueError("ONNX cannot refuse a row, as on_unknown='error' does. Pass on_unknown='route' to export it.")
    try:
        return _build(model).serialised()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"ONNX cannot hold the text {error.object!r}, which is not valid Unicode. Rename it."
        ) from None
