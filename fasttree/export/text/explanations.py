"""Why a tree gave each row its prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasttree.data.matching import as_rows
from fasttree.data.tables import InputTable
from fasttree.export.conditions import Condition, walk
from fasttree.export.plot.notebook import table_html
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.node_words import as_plain, bracketed
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording, joined
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.model.fitted import as_fitted_tree
from fasttree.model.model import Model
from fasttree.model.unknown import gaps_among_levels
from fasttree.reference import documented
from fasttree.reference.functions import ROWS, WORDING

_CELLS_A_BLOCK = 2**20


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a tree gave one row its prediction.

    Attributes
    ----------
    conditions : tuple of str
        What the row met on its way, one for each column.
    prediction : label or float
        What `predict` gives.
    rule_id : int
        Its leaf.
    divided : bool
        Whether ID3 or C4.5 divided it at a gap. The leaf is then the one with the largest part of it, and the
        prediction is still the blend of all parts.
    text : str
        The explanation in words.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.explain(tree, {"age": 70})[0].conditions
    ('age > 45',)
    """

    conditions: tuple[str, ...]
    prediction: Any
    rule_id: int
    divided: bool
    text: str
    _label: str = field(default="", compare=False)  # the prediction, as it is shown
    _language: str = field(default="en", compare=False)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return _as_table([self], numbered=False)


def _as_table(explanations: list[Explanation], numbered: bool) -> str:
    say = Phrasebook(explanations[0]._language if explanations else "en")

    def cells(each: Explanation) -> list[str]:
        reason = joined(each.conditions, say)
        if each.divided:
            reason += say("blended")
        return [each._label, reason, str(each.rule_id)]

    headings = ["prediction_heading", "reason_heading", "rule_heading"]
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


@documented(ROWS, WORDING)
def explain(
    model: Any,
    X: Any,
    *,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> Explanations:
    """Why a tree gives each row its prediction.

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
    fitted = as_fitted_tree(model)
    model = fitted.model
    wording = Wording(model, style, feature_names, class_names, level_names, decimals, max_levels, language)
    tree, table = model.trees[0], as_rows(model.schema, X)
    source = fitted.encode(table)
    leaves, labels = model.leaves(source, fitted.n_jobs)[:, 0], model.predict(source, fitted.n_jobs)
    visited = np.flatnonzero(topology.subtree_sums(tree, np.bincount(leaves, minlength=tree.n_nodes)))
    paths = {visit.node: visit.path for visit in walk(tree, among=set(visited.tolist())) if visit.is_end}
    rules = {leaf: wording.conditions(path) for leaf, path in paths.items()}
    names = [
        dict(zip(map(as_plain, known), shown, strict=True))
        for known, shown in zip(model.classes, wording.classes, strict=True)
    ]

    def describe(leaf: int, unknown: dict[int, bool], prediction: Any) -> Explanation:
        path = paths[leaf]
        conditions = tuple(
            _as_met(wording, condition, text, unknown.get(condition.column))
            for condition, text in zip(path.values(), rules[leaf], strict=True)
        )
        divided = model.blends and not unknown.keys().isdisjoint(path)
        outputs = prediction if isinstance(prediction, tuple) else (prediction,)
        shown = bracketed([names[k][output] if names else wording.number(output) for k, output in enumerate(outputs)])
        key = "because" if conditions else "as_for_every_row"
        text = wording.say(key, prediction=shown, conditions=wording.joined(conditions))
        if divided:
            text += wording.say("blended")
        return Explanation(conditions, prediction, leaf, divided, text, shown, language)

    made: dict[Any, Explanation] = {}  # most rows repeat an earlier one's
    explanations = Explanations()
    for leaf, label, unknown in zip(leaves.tolist(), labels, _unknown_cells(model, table, source), strict=True):
        prediction = as_plain(label)
        key = (leaf, prediction, *unknown.items())
        if key not in made:
            made[key] = describe(leaf, unknown, prediction)
        explanations.append(made[key])
    return explanations
