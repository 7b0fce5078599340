"""Why a model gave each row its prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasttree.data.matching import as_rows
from fasttree.data.tables import InputTable
from fasttree.export.conditions import Condition, walk
from fasttree.export.given import check_count
from fasttree.export.plot.notebook import table_html
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.node_words import as_plain, bracketed
from fasttree.export.text.reasons import Reason, explained_rows
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.model.model import Model
from fasttree.model.short_thresholds import misplaced_rows
from fasttree.model.unknown import gaps_among_levels
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL, ROWS, WORDING

_CELLS_A_BLOCK = 2**20


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a model gave one row its prediction.

    Attributes
    ----------
    conditions : tuple of str
        What the row met on its way, one for each column. For a forest or boosting, the value of each reason.
    prediction : label or float
        What `predict` gives.
    rule_id : int or None
        Its leaf, in a single tree.
    divided : bool
        Whether ID3 or C4.5 divided it at a gap. The leaf is then the one with the largest part of it, and the
        prediction is still the blend of all parts.
    text : str
        The explanation in words.
    reasons : tuple
        For a forest or boosting, the columns that moved the prediction most, largest first. Each has its `column`,
        its `value`, and its signed `contribution` as `shap_values` gives it: to the second of two classes, or else
        to the predicted one. A single tree has none.
    grounds : str
        The part of `text` that says why.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.explain(tree, {"age": 70})[0].conditions
    ('age > 45',)
    """

    conditions: tuple[str, ...]
    prediction: Any
    rule_id: int | None
    divided: bool
    text: str
    reasons: tuple[Reason, ...] = ()
    grounds: str = ""
    _label: str = field(default="", compare=False)  # the prediction, as it is shown
    _language: str = field(default="en", compare=False)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return _as_table([self], numbered=False)


def _as_table(explanations: list[Explanation], numbered: bool) -> str:
    say = Phrasebook(explanations[0]._language if explanations else "en")

    def cells(each: Explanation) -> list[str]:
        texts = [each._label, each.grounds + (say("blended") if each.divided else "")]
        return texts if each.rule_id is None else [*texts, str(each.rule_id)]

    headings = ["prediction_heading", "reason_heading"]
    if explanations and explanations[0].rule_id is not None:
        headings.append("rule_heading")
    if not numbered:
        return table_html(headings, map(cells, explanations), len(explanations), say)
    rows = ([str(row), *cells(each)] for row, each in enumerate(explanations))
    return table_html(["row_heading", *headings], rows, len(explanations), say)


class Explanations(list[Explanation]):
    """A list that prints one to a line, since each has commas of its own."""

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return _as_table(self, numbered=True)


def _unknown_cells(model: Model, table: InputTable, source: Source) -> Iterator[dict[int, bool]]:
    """For each row, the columns in which it has no usable value, and whether that is a gap or an unseen level."""
    gaps = gaps_among_levels(model, table)
    step = max(1, _CELLS_A_BLOCK // source.n_columns)
    for start in range(0, source.n_rows, step):
        block = np.isnan(source.rows(start, start + step))
        found: list[dict[int, bool]] = [{} for _ in range(len(block))]
        for row, column in np.argwhere(block).tolist():
            found[row][column] = column not in gaps or bool(gaps[column][start + row])
        yield from found


def _as_met(wording: Wording, condition: Condition, text: str, is_gap: bool | None) -> str:
    """Return the words for a condition as one row met it. `is_gap` is None if the row has a known value.

    They are the rule's own `text`, unless that does not cover the gap or unseen level that passed.
    """
    if is_gap is None or (is_gap and condition.saw_gaps and not condition.divides):
        return text
    return wording.say("is_missing" if is_gap else "is_unseen", name=wording.columns[condition.column])


def _by_rules(fitted: FittedModel, table: InputTable, wording: Wording) -> Explanations:
    """Return the path of each row down a single tree."""
    model, tree = fitted.model, fitted.model.trees[0]
    source = fitted.encode(table)
    leaves, labels = model.leaves(source, fitted.n_jobs)[:, 0], model.predict(source, fitted.n_jobs)
    visited = np.flatnonzero(topology.subtree_sums(tree, np.bincount(leaves, minlength=tree.n_nodes)))
    paths = {visit.node: visit.path for visit in walk(tree, among=set(visited.tolist())) if visit.is_end}
    exact_wording = wording.with_exact_thresholds()
    names = [
        dict(zip(map(as_plain, known), shown, strict=True))
        for known, shown in zip(model.classes, wording.classes, strict=True)
    ]

    def describe(leaf: int, unknown: dict[int, bool], prediction: Any, is_misplaced: bool) -> Explanation:
        path = paths[leaf]
        rule = (exact_wording if is_misplaced else wording).conditions(path)
        conditions = tuple(
            _as_met(wording, condition, text, unknown.get(condition.column))
            for condition, text in zip(path.values(), rule, strict=True)
        )
        divided = model.blends and not unknown.keys().isdisjoint(path)
        outputs = prediction if isinstance(prediction, tuple) else (prediction,)
        shown = bracketed([names[k][output] if names else wording.number(output) for k, output in enumerate(outputs)])
        key = "because" if conditions else "as_for_every_row"
        grounds = wording.joined(conditions)
        text = wording.say(key, prediction=shown, conditions=grounds)
        if divided:
            text += wording.say("blended")
        return Explanation(conditions, prediction, leaf, divided, text, (), grounds, shown, wording.say.language)

    made: dict[Any, Explanation] = {}  # most rows repeat an earlier one's
    explanations = Explanations()
    unknown_cells, misplaced = _unknown_cells(model, table, source), misplaced_rows(model, source).tolist()
    for leaf, label, unknown, is_misplaced in zip(leaves.tolist(), labels, unknown_cells, misplaced, strict=True):
        prediction = as_plain(label)
        key = (leaf, prediction, is_misplaced, *unknown.items())
        if key not in made:
            made[key] = describe(leaf, unknown, prediction, is_misplaced)
        explanations.append(made[key])
    return explanations


def _by_reasons(fitted: FittedModel, table: InputTable, wording: Wording, most: int) -> Explanations:
    """Return the largest contributions to each prediction of many trees."""
    say, explanations = wording.say, Explanations()
    for prediction, label, reasons, conditions, grounds in explained_rows(fitted, table, wording, most):
        text = say("with_reasons" if reasons else "as_for_every_row", prediction=label, reasons=grounds)
        explanations.append(
            Explanation(conditions, prediction, None, False, text, reasons, grounds, label, say.language)
        )
    return explanations


@documented(ROWS, WORDING, ANY_MODEL)
def explain(
    model: Any,
    X: Any,
    *,
    max_reasons: int = 3,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> Explanations:
    """Why a model gives each row its prediction: a tree's rule, or the columns that moved many trees most.

    Parameters
    ----------
    max_reasons : int
        For a forest or boosting, the most columns to name.

    Returns
    -------
    list of Explanation

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.explain(tree, {"age": [25, 70]})
    no, because age <= 45
    yes, because age > 45
    """
    fitted = as_fitted(model)
    check_count("max_reasons", max_reasons, 1, optional=False)
    wording = Wording(fitted.model, style, feature_names, class_names, level_names, decimals, max_levels, language)
    table = as_rows(fitted.model.schema, X)
    if fitted.kind.family == "tree":
        return _by_rules(fitted, table, wording)
    return _by_reasons(fitted, table, wording, max_reasons)
