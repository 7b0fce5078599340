"""A tree as if-then rules, with the figures to judge each by."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.pairing import check_row_labels
from fasttree.export.conditions import Visit, walk
from fasttree.export.given import check_count
from fasttree.export.plot.notebook import table_html
from fasttree.export.tables.node_figures import class_of_interest, held_out_figures, training_figures
from fasttree.export.text import printed_values
from fasttree.export.text.expressions import Expression, expressions
from fasttree.export.text.node_words import Nodes, as_plain
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording
from fasttree.learn.training_rows import are_training_rows
from fasttree.model.file.atomic import write_atomically
from fasttree.model.fitted import FittedModel, as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import HELD_OUT, WORDING

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, repr=False)
class Rule:
    """One leaf. Its figures count rows, whatever their weights: the held-out rows if any were given.

    A figure that does not apply, or has no rows to rest on, is None. In training, a tree of a bootstrapped forest
    counts a row each time that it was drawn, and says so.

    Attributes
    ----------
    id : int
        What `apply` gives for its rows.
    conditions : tuple of str
        One for each column that its path tests.
    prediction : label or float
        What `predict` gives for its rows.
    support, correct, confidence : float
        The rows that meet the conditions, those of the predicted class, and their share.
    interval : (float, float)
        The 95% Wilson interval of `confidence`.
    rmse : float
        For a regression rule, in place of `correct`, `confidence` and `interval`.
    training_support, training_confidence : float
        The training figures, always.
    text : str
        The rule in words.
    rate, lift : float
        The share of its rows that are of the class of interest, or their mean; and that over the rate in all rows.
    rate_interval : (float, float)
        The 95% interval of `rate`.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> rule = fasttree.export_rules(tree)[0]
    >>> rule.id, rule.support, rule.confidence
    (1, 2, 1.0)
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
    rate: float | None = None
    rate_interval: tuple[float, float] | None = None
    lift: float | None = None

    def __repr__(self) -> str:
        return self.text


class Rules(Sequence[Rule]):
    """What `export_rules` returns: the rules, which print one to a line."""

    def __init__(self, rules: Iterable[Rule], book: "Rulebook") -> None:
        self._rules, self._book = tuple(rules), book

    def __len__(self) -> int:
        return len(self._rules)

    def __getitem__(self, index: Any) -> Any:
        return Rules(self._rules[index], self._book) if isinstance(index, slice) else self._rules[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._rules == other._rules

    def __repr__(self) -> str:
        return "\n".join(rule.text for rule in self._rules)

    def _repr_html_(self) -> str:
        headings, nodes = ["rule_heading", "if_heading", "then_heading", "figures_heading"], self._book.nodes
        rows = (
            [
                str(rule.id),
                nodes.wording.premise(rule.conditions),
                nodes.prediction(rule.id),
                self._book.figures(rule.id),
            ]
            for rule in self
        )
        return table_html(headings, rows, len(self), nodes.say)

    def to_arrow(self) -> "pa.Table":
        """A row for each rule, with the conditions joined by "and" and the interval in two columns."""
        import pyarrow as pa

        columns = {field.name: [getattr(rule, field.name) for rule in self] for field in fields(Rule)}
        table = {"id": columns["id"], "conditions": list(map(self._book.nodes.wording.joined, columns["conditions"]))}
        if len(self) and isinstance(self[0].prediction, tuple):
            table |= {
                f"prediction_{k}": list(output) for k, output in enumerate(zip(*columns["prediction"], strict=True))
            }
        else:
            table["prediction"] = columns["prediction"]
        table["support"] = columns["support"]
        for end, name in enumerate(("interval_low", "interval_high")):
            columns[name] = [interval[end] if interval else None for interval in columns["interval"]]
        for name in ("confidence", "correct", "interval_low", "interval_high", "rmse", "training_confidence"):
            table[name] = pa.array(columns[name], pa.float64())
        table["training_support"] = columns["training_support"]
        return pa.table(table | {name: pa.array(columns[name], pa.float64()) for name in ("rate", "lift")})

    def by_class(self) -> dict[Any, Expression]:
        """For each class, a shortened "or" of "and"s that is true of exactly the rows that the tree gives it."""
        return expressions(self._book.nodes, self._book.max_depth, len(self._book.ends))

    def by_lift(self) -> "Rules":
        """The same rules, the highest lift first; then, where lift ties or is None, by rate and by support."""

        def standing(rule: Rule) -> tuple[float, ...]:
            return tuple(-math.inf if figure is None else figure for figure in (rule.lift, rule.rate, rule.support))

        return Rules(sorted(self, key=standing, reverse=True), self._book)

    def to_sheet(self) -> "pa.Table":
        """The table that `save` writes: for readers, in their labels and language, and sorted by lift."""
        import pyarrow as pa

        nodes, rules = self._book.nodes, self.by_lift()

        def prediction(rule: Rule) -> float | str:
            is_quantity = type(rule.prediction) is float and not nodes.model.classes
            return rule.prediction if is_quantity else nodes.prediction(rule.id)

        table: dict[str, Any] = {
            "rule": [rule.id for rule in rules],
            "conditions": [nodes.wording.premise(rule.conditions) for rule in rules],
            "prediction": [prediction(rule) for rule in rules],
            "rows": [rule.support for rule in rules],
        }
        if self._book.of_interest is not None:
            table["rate_of"] = [nodes.wording.classes[0][self._book.of_interest[rule.id]] for rule in rules]
        figures = {"rate" if nodes.model.classes else "mean": [rule.rate for rule in rules]}
        figures["lift"] = [rule.lift for rule in rules]
        for end, name in enumerate(("interval_low", "interval_high")):
            figures[name] = [rule.rate_interval[end] if rule.rate_interval else None for rule in rules]
        table |= {name: pa.array(column, pa.float64()) for name, column in figures.items()}
        return pa.table({nodes.say.term(name): column for name, column in table.items()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rules, sorted by lift, as .csv, .xlsx or .parquet. No cell runs as a formula."""
        from fasttree.files.writing import encoded

        write_atomically(path, encoded(iter([self.to_sheet()]), os.fspath(path)))


def _int_if_whole(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)


class JudgingRows(NamedTuple):
    """Rows that the user gave to judge the rules on."""

    leaves: NDArray[np.int64]
    y: Any
    name: str | None = None
    are_training_rows: bool = False  # known to be those that the model was fitted on


def rows_to_judge_on(fitted: FittedModel, X: Any, y: Any, data_name: str | None) -> JudgingRows | None:
    """Send X down the tree; return None if there is no X."""
    if X is None:
        if y is not None:
            raise ValueError("y was given without X. Pass both, to judge the rules on held-out rows.")
        return None
    check_row_labels(X, {"y": y})
    leaves = fitted.apply(X)
    name = None if data_name is None else printed_values.printable(str(data_name))
    return JudgingRows(leaves, y, name, y is not None and are_training_rows(fitted.model, fitted.attributes, X, y))


class Rulebook:
    """The rules of a tree that ends at `max_depth`, with their figures in training and on any `rows`."""

    def __init__(self, nodes: Nodes, max_depth: int | None, rows: JudgingRows | None, positive: Any = None) -> None:
        check_count("max_depth", max_depth)
        self.nodes, self.max_depth = nodes, max_depth
        self.data_name = None if rows is None else rows.name
        self.on_training_rows = rows is not None and rows.are_training_rows
        self.ends = [visit for visit in walk(nodes.tree, max_depth) if visit.is_end]
        classes = nodes.model.class_levels() if len(nodes.model.classes) == 1 else []
        self.positive = class_of_interest(positive, classes, nodes.counts[0, 0] if classes else np.empty(0))
        self.of_interest = nodes.decisions[:, 0] if classes else None  # by node, the class whose rate is given
        if self.positive is not None:
            self.of_interest = np.full(nodes.tree.n_nodes, self.positive)
        self.training = training_figures(nodes, self.of_interest)
        self.held_out = None
        if rows is not None:
            self.held_out = held_out_figures(nodes, self.of_interest, self.ends, rows.leaves, rows.y)

    def rules(self) -> Rules:
        return Rules(map(self.rule, self.ends), self)

    def figures(self, node: int) -> str:
        wording, say = self.nodes.wording, self.nodes.say
        training = self.training.describe(node, wording)
        if self.held_out is None:
            return training
        name = self.data_name or say("training_heading" if self.on_training_rows else "held_out")
        held_out = self.held_out.describe(node, wording)
        return say("both_figures", name=name, held_out=held_out, training=training)

    def _text(self, node: int, conditions: tuple[str, ...]) -> str:
        nodes, wording, say, figures = self.nodes, self.nodes.wording, self.nodes.say, self.figures(node)
        parts = {"conditions": wording.joined(conditions), "prediction": nodes.prediction(node), "figures": figures}
        left_out = f" [{nodes.left_out(node)}]" if nodes.tree.children(node) else ""
        return say("rule" if conditions else "rule_for_all", id=node, **parts) + left_out

    def rule(self, end: Visit) -> Rule:
        node, conditions = end.node, self.nodes.wording.conditions(end.path)
        figures = self.training if self.held_out is None else self.held_out
        return Rule(
            id=node,
            conditions=conditions,
            prediction=as_plain(self.nodes.model.node_labels[node]),
            support=_int_if_whole(figures.rows[node]),
            confidence=figures.confidence(node),
            correct=None if figures.correct is None else _int_if_whole(figures.correct[node]),
            interval=figures.interval(node),
            rmse=figures.rmse(node),
            training_support=_int_if_whole(self.training.rows[node]),
            training_confidence=self.training.confidence(node),
            text=self._text(node, conditions),
            rate=figures.rate(node),
            rate_interval=figures.rate_interval(node, float(self.nodes.tree.value[node, 0])),
            lift=figures.lift(node),
        )


@documented(WORDING, HELD_OUT)
def export_rules(
    model: Any,
    *,
    X: Any = None,
    y: Any = None,
    data_name: str | None = None,
    positive: Any = None,
    max_depth: int | None = None,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> Rules:
    """One `Rule` for each leaf, with its conditions on each column merged.

    Parameters
    ----------
    positive : label or None
        The class whose rate and lift are given: by default the rarer of two, or else each rule's own.

    Returns
    -------
    sequence of Rule
        With `by_class()`, `by_lift()`, `to_arrow()`, `to_sheet()` and `save(path)`.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> [(rule.conditions, rule.prediction) for rule in fasttree.export_rules(tree)]
    [(('age <= 45',), 'no'), (('age > 45',), 'yes')]
    """
    fitted = as_fitted_tree(model)
    wording = Wording(fitted.model, style, feature_names, class_names, level_names, decimals, max_levels, language)
    rows = rows_to_judge_on(fitted, X, y, data_name)
    return Rulebook(Nodes(fitted.model, wording), max_depth, rows, positive).rules()
