"""The columns that moved each prediction of a forest or a boosted model most, by their Shapley values."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.matching import find_columns
from fasttree.data.schema import TEMPORAL, Column
from fasttree.data.tables import InputTable
from fasttree.export.tables.shapley import contributions
from fasttree.export.text import printed_values
from fasttree.export.text.node_words import as_plain
from fasttree.export.text.wording import Wording
from fasttree.model.fitted import FittedModel
from fasttree.model.model import Model
from fasttree.model.short_thresholds import is_short

_VALUES_A_BLOCK = 2**20
_NOISE = 1e-12  # of a row's largest contribution


class Reason(NamedTuple):
    """One column's part in one prediction."""

    column: str
    value: Any  # None for a gap
    contribution: float  # as `shap_values` gives it


class ExplainedRow(NamedTuple):
    prediction: Any
    label: str  # the prediction, as it is shown
    reasons: tuple[Reason, ...]
    conditions: tuple[str, ...]  # for each reason, the column and its value in words
    grounds: str  # all reasons in words, with their directions


def _moment(column: Column, microseconds: float) -> Any:
    """Return the cell of a temporal column as Python's own date, time or duration."""
    import pyarrow as pa

    types = {"time": pa.time64("us"), "duration": pa.duration("us")}
    value = pa.scalar(math.floor(microseconds), types.get(column.kind) or pa.timestamp("us", column.timezone)).as_py()
    return value.date() if column.kind == "date" else value


class _Cells:
    """Turns the numbers that kernels read back into the user's values, and into words."""

    def __init__(self, model: Model, table: InputTable, wording: Wording) -> None:
        self._schema, self._wording = model.schema, wording
        places = find_columns(model.schema, table, "the model")
        self._given = cache(lambda position: table.read(places[position], model.schema.names[position]))
        self._gaps = cache(lambda position: self._given(position).gaps())

    def read(self, row: int, position: int, number: float) -> tuple[Any, str]:
        """Return a cell's value, and a phrase such as "age = 70"."""
        column, wording = self._schema.columns[position], self._wording
        name = wording.columns[position]
        if math.isnan(number):
            if not column.has_levels or self._gaps(position)[row]:
                return None, wording.say("is_missing", name=name)
            given = self._given(position)
            level = given.levels[given.values[row]] if given.kind == "category" else given.values[row].item()
            return level, wording.say("is_unseen", name=name)
        value: Any = number
        if column.has_levels or column.kind == "boolean":
            value = column.levels[int(number)] if column.has_levels else bool(number)
            text = wording.level(position, int(number))
        elif column.kind in TEMPORAL:
            value = _moment(column, number)
            text = printed_values.temporal(column, number, True, wording.say.language)
        else:
            text = printed_values.exact(number) if is_short(number) else wording.number(number)
        return value, f"{name} = {text}"


def _described_classes(model: Model, predictions: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return for each row the prediction that its reasons are about: the second of two classes, or else its own."""
    if model.n_classes > 2:
        return model.decide(predictions)
    return np.full(len(predictions), model.n_predictions - 1)


def _grounds(model: Model, wording: Wording, conditions: list[str], reasons: list[Reason], subject: str) -> str:
    """Return the reasons in words. A contribution is written only where it is in the prediction's own units."""
    say, parts = wording.say, []
    has_own_units = not model.classes and model.combination.link == "identity"
    for condition, reason in zip(conditions, reasons, strict=True):
        text = say("raises" if reason.contribution > 0 else "lowers", condition=condition, subject=subject)
        parts.append(
            say("by_amount", text=text, amount=wording.number(abs(reason.contribution))) if has_own_units else text
        )
        subject = say("it")
    return say("semicolon").join(parts)


def explained_rows(fitted: FittedModel, table: InputTable, wording: Wording, most: int) -> Iterator[ExplainedRow]:
    """Yield each row's prediction with up to so many reasons. Only a block of contributions is held at a time."""
    model, say = fitted.model, wording.say
    if model.n_outputs > 1:
        raise ValueError(
            f"Reasons are for one prediction, and the model has {model.n_outputs} outputs. Use shap_values."
        )
    source, cells = fitted.encode(table), _Cells(model, table, wording)
    step = max(1, _VALUES_A_BLOCK // (source.n_columns * model.n_predictions))
    for start in range(0, source.n_rows, step):
        block = source.take(np.arange(start, min(start + step, source.n_rows)))
        predictions, numbers = model.predictions(block, fitted.n_jobs), block.rows(0, block.n_rows)
        described, (values, _) = _described_classes(model, predictions), contributions(model, block, fitted.n_jobs)
        values = values[np.arange(len(values)), :, np.minimum(described, values.shape[2] - 1)]
        largest = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :most].tolist()
        decided = model.decide(predictions) if model.classes else described
        for row, (prediction, positions) in enumerate(zip(model.labels(predictions), largest, strict=True)):
            reasons, conditions, least = [], [], _NOISE * abs(values[row, positions[0]])
            for position in positions:
                if abs(values[row, position]) > least:
                    value, condition = cells.read(start + row, position, float(numbers[row, position]))
                    reasons.append(Reason(model.schema.names[position], value, float(values[row, position])))
                    conditions.append(condition)
            label, subject = wording.number(predictions[row, 0]), say("the_prediction")
            if model.classes:
                label = wording.classes[0][decided[row]]
                subject = say("chance_of", label=wording.classes[0][described[row]])
            grounds = _grounds(model, wording, conditions, reasons, subject)
            yield ExplainedRow(as_plain(prediction), label, tuple(reasons), tuple(conditions), grounds)
