"""Judging columns: which a tree would learn by heart, which tell nothing, and which give the answer away."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fasttree.assess.metrics import Scorer
from fasttree.assess.scored_rows import LabelledRows
from fasttree.data import targets
from fasttree.data.columns import RawColumn, as_numbers
from fasttree.data.levels import looks_like_identifier, used_levels
from fasttree.data.tables import InputTable, with_named_columns
from fasttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.export.text.languages import Phrasebook
from fasttree.model.display import Display
from fasttree.reference import documented
from fasttree.reference.functions import ROWS, WORDING

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_NUMERIC_CLASSES = 10
_TEXT_SAMPLE = 2000
_WORDS_IN_FREE_TEXT = 6  # in a cell, on average
_LEAK_SAMPLE, _LEAK_LEAST_ROWS = 4000, 40
_LEAK_ERROR_LEFT = {True: 0.1, False: 0.03}  # of a constant's error, in classification and in regression
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|index|key|no|nr)\.?$|^id[\W_]|^(#|row|row[ _]?(id|number|names?)|unnamed: ?0)$)"
    r"|[a-z](Id|ID)$|编号$|序号$|學號$|学号$"
)


class Finding(NamedTuple):
    column: str
    kind: str  # names the phrases finding_* and advice_*
    figure: float | None = None  # of a leak: the accuracy or R² of the column alone

    def advice(self, say: Phrasebook) -> str:
        return say(f"advice_{self.kind}", **({} if self.figure is None else {"figure": self.figure}))

    def warning(self, say: Phrasebook, display: Display) -> str:
        name = display.columns.get(self.column, self.column)
        return say("column_warning", name=name, finding=say(f"finding_{self.kind}"), advice=self.advice(say))


def has_classes(target: RawColumn) -> bool:
    """Tell whether a target holds classes. Numbers do if they are whole, few and repeated."""
    if target.kind != "number":
        return True
    distinct = np.unique(target.values)
    few = len(distinct) <= min(_MOST_NUMERIC_CLASSES, max(2, len(target.values) / 2))
    return few and bool(np.all(distinct == np.rint(distinct)))


def has_identifier_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def _is_row_number(column: RawColumn) -> bool:
    values = column.values
    if has_identifier_name(column.name) and len(values) >= 4:
        return bool(np.all(values == np.rint(values))) and len(np.unique(values)) >= 0.95 * len(values)
    if len(values) < 10 or values[0] not in (0, 1) or values[1] != values[0] + 1:
        return False
    return bool(np.all(np.diff(values) == 1))


def _text_fault(column: RawColumn, n_filled: int) -> str | None:
    levels = used_levels(column)
    if not isinstance(levels[-1], str):
        return None
    if len(levels) >= 10 and len(levels) > n_filled / 5:
        texts = list(map(str, levels[:: 1 + len(levels) // _TEXT_SAMPLE]))
        # Chinese has no spaces, and about two characters to a word.
        n_words = sum(len(text.split()) + len(re.findall(r"[\u4e00-\u9fff]", text)) / 2 for text in texts)
        if n_words >= _WORDS_IN_FREE_TEXT * len(texts):
            return "free_text"
    if len(levels) == len(column.values) >= 10 or looks_like_identifier(levels, n_filled):
        return "identifier"
    return "many_levels" if len(levels) > max(100, n_filled / 3) else None


def fault_of(column: RawColumn) -> str | None:
    """Return what is wrong with a column whatever the target, or None."""
    n_filled = len(column.values) - int(np.count_nonzero(column.gaps()))
    if n_filled == 0:
        return "empty"
    if n_filled == len(column.values) > 1 and column.values.min() == column.values.max():
        return "constant"
    if column.kind == "category":
        return _text_fault(column, n_filled)
    if column.kind == "number" and n_filled == len(column.values) and _is_row_number(column):
        return "identifier"
    return None


def leaks(rows: LabelledRows, columns: Iterable[tuple[int, str]], seed: int) -> Iterator[Finding]:
    """Yield the columns, given by position and name, from which a small tree predicts new rows almost exactly."""
    if len(rows) < _LEAK_LEAST_ROWS:
        return
    rows = rows.take(np.random.default_rng(seed).permutation(len(rows))[:_LEAK_SAMPLE])
    if rows.labels is None:
        rows = replace(rows, y=rows.y / targets.unit_of(rows.y))
    training, held = np.arange(len(rows) // 3, len(rows)), np.arange(len(rows) // 3)
    scorer, classifies = Scorer(rows.classes, None), rows.labels is not None
    truth = scorer.truth(rows.take(held))

    def errors(actual: Any, predicted: Any) -> Any:
        return actual != predicted if classifies else (actual - predicted) ** 2

    constant = scorer.constants(scorer.average(truth))[-1]
    if np.count_nonzero(truth.actual != constant) < 5:  # too few to tell a leak from luck
        return
    constant_error = truth.mean(errors(truth.actual, constant))
    by_chance = errors(rows.y[1:], rows.y[:-1]).sum()  # between neighbours, in the shuffled rows
    kind = DecisionTreeClassifier if classifies else DecisionTreeRegressor
    tree = kind(max_leaf_nodes=max(32, 2 * len(scorer.classes)), min_samples_leaf=3)
    for position, name in columns:
        column = rows.table.read(position, name)
        # In the order of a leak, neighbours have the same answer. That spares a wide table nearly all of its fits.
        in_order = rows.y[np.argsort(column.values if column.kind == "category" else as_numbers(column), kind="stable")]
        if errors(in_order[1:], in_order[:-1]).sum() > 0.6 * by_chance:
            continue
        if column.kind == "category":  # judge the column as a model could take it, so that none is refused here
            column = replace(column, declared=True)
        else:
            column = RawColumn(name, "number", as_numbers(column).astype(np.float64))
        alone = replace(rows, table=_alone(column))
        own_rows = alone.take(training)
        with warnings.catch_warnings(action="ignore"):
            tree.fit(own_rows.table, own_rows.answers, own_rows.weights)
            error = truth.mean(errors(truth.actual, scorer.predict(tree.fitted_model(), alone.take(held)).predicted))
        if error <= _LEAK_ERROR_LEFT[classifies] * constant_error:
            if classifies:
                yield Finding(name, "leak", 1 - error)
            else:
                yield Finding(name, "numeric_leak", 1 - error / constant_error)


def _alone(column: RawColumn) -> InputTable:
    return InputTable(len(column.values), 1, [column.name], lambda *_: column)


def findings(rows: LabelledRows, columns: Iterable[tuple[int, str]], seed: int) -> list[Finding]:
    """Return the leaks, and then the other faults. A column with another fault is not tried as one."""
    faults = {(c, name): fault_of(rows.table.read(c, name)) for c, name in columns}
    sound = [column for column, fault in faults.items() if fault is None]
    return [*leaks(rows, sound, seed), *(Finding(name, fault) for (_, name), fault in faults.items() if fault)]


@documented(ROWS, WORDING)
def check_columns(X: Any, y: Any, *, language: str = "en") -> "pa.Table":
    """Find the columns that would spoil a model, before one is fitted.

    Parameters
    ----------
    y : column
        The target. Numbers are classes if they are whole, repeated and at most 10 different ones.

    Returns
    -------
    pyarrow.Table
        `column`, `finding` and `advice`, with a row for each possible leak, identifier, column of free text or
        of too many levels, and each constant or empty column.

    Examples
    --------
    >>> import fasttree
    >>> X = {"id": range(60), "paid": [0, 5] * 30, "year": [2024] * 60}
    >>> fasttree.check_columns(X, ["no", "yes"] * 30)["finding"].to_pylist()
    ['possible leak', 'identifier', 'constant']
    """
    import pyarrow as pa

    say = Phrasebook(language)
    X, y = with_named_columns(X, y)
    rows = LabelledRows.of(X, y, None, classifies=has_classes(targets.target_columns(y, None)[0][0]))
    found = findings(rows, enumerate(rows.table.labels or rows.names), seed=0)
    table = {
        "column": [each.column for each in found],
        "finding": [say(f"finding_{each.kind}") for each in found],
        "advice": [each.advice(say) for each in found],
    }
    return pa.table(table, pa.schema(dict.fromkeys(table, pa.string())))
