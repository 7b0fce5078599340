"""A tree as if-then rules, with the figures to judge each by."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data import targets
from fasttree.data.pairing import warn_if_reordered
from fasttree.export import values
from fasttree.export.arguments import check_count, fitted_tree
from fasttree.export.conditions import Visit, walk
from fasttree.export.nodes import Nodes, as_plain, part_of
from fasttree.export.wording import MAX_LEVELS, LevelNames, Names, Wording, joined
from fasttree.kernels.tree import topology

if TYPE_CHECKING:
    import pyarrow as pa

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, repr=False)
class Rule:
    """One leaf. Its figures count rows, whatever their weights: the held-out rows if any were given.

    `id` is what `apply` gives for its rows. `support` rows meet the `conditions`; `correct` of them are
    of the predicted class, which is the share `confidence`, with the 95% Wilson `interval`. A regression
    rule has `rmse` instead. A figure that does not apply, or has no rows to rest on, is None.

    In training, a tree of a bootstrapped forest counts a row each time that it was drawn, and says so.
    """

    id: int
    conditions: tuple[str, ...]
    prediction: Any
    support: float
    confidence: float | None
    correct: float | None
    interval: tuple[float, float] | None
    rmse: float | None
    training_support: float
    training_confidence: float | None
    text: str

    def __repr__(self) -> str:
        return self.text


class Rules(Sequence[Rule]):
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules)

    def __len__(self) -> int:
        return len(self._rules)

    def __getitem__(self, index: Any) -> Any:
        return Rules(self._rules[index]) if isinstance(index, slice) else self._rules[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._rules == other._rules

    def __repr__(self) -> str:
        return "\n".join(rule.text for rule in self._rules)

    def to_arrow(self) -> "pa.Table":
        """A row for each rule, with the conditions joined by "and" and the interval in two columns."""
        import pyarrow as pa

        columns = {field.name: [getattr(rule, field.name) for rule in self] for field in fields(Rule)}
        table = {"id": columns["id"], "conditions": [joined(rule.conditions) for rule in self]}
        if len(self) and isinstance(self[0].prediction, tuple):
            table |= {
                f"prediction_{k}": list(output) for k, output in enumerate(zip(*columns["prediction"], strict=True))
            }
        else:
            table["prediction"] = columns["prediction"]
        table["support"] = columns["support"]
        for end, name in enumerate(("interval_low", "interval_high")):
            columns[name] = [interval and interval[end] for interval in columns["interval"]]
        for name in ("confidence", "correct", "interval_low", "interval_high", "rmse", "training_confidence"):
            table[name] = pa.array(columns[name], pa.float64())
        return pa.table({**table, "training_support": columns["training_support"]})


def wilson_interval(correct: float, rows: float) -> tuple[float, float]:
    centre = correct + _Z**2 / 2
    spread = _Z * math.sqrt(max(correct * (1 - correct / rows), 0) + _Z**2 / 4)
    low, high = (centre - spread) / (rows + _Z**2), (centre + spread) / (rows + _Z**2)
    return 0.0 if correct == 0 else max(low, 0.0), 1.0 if correct == rows else min(high, 1.0)


def _whole_if_so(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)


class Figures(NamedTuple):
    """By node."""

    rows: NDArray[np.float64]
    correct: NDArray[np.float64] | None = None
    mean_squared_error: NDArray[np.float64] | None = None
    distinct: NDArray[Any] | None = None  # where the others count draws, which add no evidence by repeating a row

    def confidence(self, node: int) -> float | None:
        return None if self.correct is None or not self.rows[node] else float(self.correct[node] / self.rows[node])

    def interval(self, node: int) -> tuple[float, float] | None:
        if self.correct is None or not self.rows[node]:
            return None
        rows = float((self.rows if self.distinct is None else self.distinct)[node])
        return wilson_interval(float(self.correct[node] / self.rows[node]) * rows, rows) if rows else None

    def rmse(self, node: int) -> float | None:
        errors = self.mean_squared_error
        return None if errors is None or not self.rows[node] else math.sqrt(max(errors[node], 0))

    def describe(self, node: int, wording: Wording) -> str:
        interval, rmse = self.interval(node), self.rmse(node)
        if interval is None or self.correct is None:
            rows = values.counted(self.rows[node], "row", "rows") if self.rows[node] else "no rows"
            return rows if rmse is None or wording.plain else f"{rows}, RMSE {wording.number(rmse)}"
        counts = part_of(self.correct[node], self.rows[node], self.distinct is not None)
        share, low, high = map(values.percent, (self.correct[node] / self.rows[node], *interval))
        return f"{counts}, {share}; {'likely' if wording.plain else '95% interval'} {low} to {high}"


def _training_figures(nodes: Nodes) -> Figures:
    tree = nodes.tree
    if len(nodes.model.classes) == 1:
        correct = nodes.counts[np.arange(tree.n_nodes), 0, nodes.decisions[:, 0]]
        return Figures(nodes.rows, correct, distinct=tree.rows if nodes.counts_draws else None)
    errors = tree.impurities() if tree.criterion == "squared_error" else None
    return Figures(tree.rows.astype(np.float64), None, errors)


def _held_out_figures(nodes: Nodes, ends: list[Visit], leaves: NDArray[np.int64], y: Any) -> Figures:
    model, tree = nodes.model, nodes.tree
    marks = np.full(tree.n_nodes, np.inf)
    marks[[end.node for end in ends]] = [end.node for end in ends]
    reached = topology.path_minimums(tree, marks)[leaves].astype(np.intp)  # the one end on each row's path
    rows = np.bincount(reached, minlength=tree.n_nodes).astype(np.float64)
    if y is None:
        return Figures(rows)
    columns, _ = targets.target_columns(y, len(leaves))
    if len(columns) != model.n_outputs:
        raise ValueError(f"y has {len(columns)} output(s), but the model has {model.n_outputs}.")
    if not len(leaves):
        return Figures(rows)
    if not model.classes:
        errors = np.square(targets.numeric_targets(columns) - tree.value[reached]).mean(axis=1)
        return Figures(rows, None, np.bincount(reached, errors, tree.n_nodes) / np.maximum(rows, 1))
    labels = np.stack(list(map(targets.known_labels, columns, model.classes)), axis=1)
    if labels.max() < 0:
        raise ValueError(f"y holds none of the model's classes, which are {model.classes[0][:20].tolist()}.")
    right = np.all(labels == nodes.decisions[reached], axis=1)
    return Figures(rows, np.bincount(reached[right], minlength=tree.n_nodes).astype(np.float64))


class Rulebook:
    """The rules of a tree that ends at `max_depth`, with their figures."""

    def __init__(
        self, estimator: Any, nodes: Nodes, max_depth: int | None, X: Any, y: Any, data_name: str | None
    ) -> None:
        check_count("max_depth", max_depth)
        if X is None and y is not None:
            raise ValueError("y was given without X. Pass both, to judge the rules on held-out rows.")
        self.nodes, self.data_name = nodes, None if data_name is None else values.printable(str(data_name))
        self.ends = [visit for visit in walk(nodes.tree, max_depth) if visit.is_end]
        warn_if_reordered(X, {"y": y})
        self.training = _training_figures(nodes)
        self.held_out = None if X is None else _held_out_figures(nodes, self.ends, estimator.apply(X), y)

    def _text(self, node: int, conditions: tuple[str, ...]) -> str:
        nodes, wording = self.nodes, self.nodes.wording
        figures = self.training.describe(node, wording)
        if self.held_out is not None:
            figures = f"{self.data_name or 'held out'}: {self.held_out.describe(node, wording)}. Training: {figures}"
        premise = f"if {joined(conditions)} then" if conditions else "always"
        left_out = f" [{nodes.left_out(node)}]" if nodes.tree.children(node) else ""
        return f"Rule {node}: {premise} {nodes.prediction(node)} ({figures}){left_out}"

    def rule(self, end: Visit) -> Rule:
        node, conditions = end.node, self.nodes.wording.conditions(end.path)
        figures = self.training if self.held_out is None else self.held_out
        return Rule(
            id=node,
            conditions=conditions,
            prediction=as_plain(self.nodes.model.node_labels[node]),
            support=_whole_if_so(figures.rows[node]),
            confidence=figures.confidence(node),
            correct=None if figures.correct is None else _whole_if_so(figures.correct[node]),
            interval=figures.interval(node),
            rmse=figures.rmse(node),
            training_support=_whole_if_so(self.training.rows[node]),
            training_confidence=self.training.confidence(node),
            text=self._text(node, conditions),
        )


def export_rules(
    model: Any,
    *,
    X: Any = None,
    y: Any = None,
    data_name: str | None = None,
    max_depth: int | None = None,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
) -> Rules:
    """One `Rule` for each leaf, with its conditions on each column merged.

    With `X` and `y`, the figures are those of these rows, which are called `data_name` or "held out".
    With `max_depth`, a rule ends after that many tests. The other arguments are as in `export_text`.
    """
    fitted = fitted_tree(model)
    wording = Wording(
        fitted,
        style=style,
        feature_names=feature_names,
        class_names=class_names,
        level_names=level_names,
        decimals=decimals,
        max_levels=max_levels,
    )
    book = Rulebook(model, Nodes(fitted, wording), max_depth, X, y, data_name)
    return Rules(map(book.rule, book.ends))
