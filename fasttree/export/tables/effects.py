"""How each column moves a model's prediction: partial dependence, by stretches of its values."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.export.tables.node_figures import class_of_interest
from fasttree.export.tables.stretches import Stretch, stretches_of
from fasttree.export.text.wording import LevelNames, Names, Wording
from fasttree.kernels.table.source import Source
from fasttree.learn.coded_scan import held_sample
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.model.model import Model
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL, ROWS, WORDING

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLE_ROWS = 1000
_POOL_ROWS = 20_000  # are predicted, to choose the sample among
_MOST_STRETCHES, _MOST_LEVELS = 32, 100  # of one column, in a table that is not the whole model


class ColumnEffects(NamedTuple):
    position: int
    stretches: list[Stretch]
    predictions: NDArray[np.float64]  # (stretches, predictions)
    raw: NDArray[np.float64]  # (stretches, raw scores), without any offset

    def strength(self, outputs: list[int]) -> float:
        """Return how far the prediction lies from its mean, in the average row."""
        rows, predictions = [stretch.rows for stretch in self.stretches], self.predictions[:, outputs]
        deviations = np.abs(predictions - np.average(predictions, axis=0, weights=rows))
        return float(np.average(deviations.sum(axis=1), weights=rows))


def is_additive(model: Model) -> bool:
    """Tell whether the raw score is a sum of one term for each of the user's columns."""
    if not model.combination.sums or model.tested_columns != model.tested_inputs:
        return False
    return all(len(np.unique(tree.feature[~tree.is_leaf])) <= 1 for tree in model.trees)


def chosen_outputs(model: Model, positive: Any) -> list[int]:
    """Return the columns of the predictions to describe: that of `positive`, the second of two classes, or all."""
    if len(model.classes) > 1:
        raise ValueError("Effects cannot be given for a classifier with several outputs. Fit one for each output.")
    chosen = class_of_interest(positive, model.class_levels(), np.zeros(2))
    return list(range(model.n_predictions)) if chosen is None else [chosen]


def _sample(model: Model, source: Source, n_jobs: int | None) -> Source:
    """Return rows evenly spaced in the order of their predictions, so that their mean is nearly that of all."""
    if source.n_rows <= _SAMPLE_ROWS:
        return source
    pool = np.random.default_rng(0).choice(source.n_rows, min(source.n_rows, _POOL_ROWS), replace=False)
    order = np.argsort(model.predictions(source.take(pool), n_jobs)[:, -1], kind="stable")
    return source.take(pool[order[_evenly(len(pool), _SAMPLE_ROWS)]])


def _evenly(n_items: int, n_wanted: int) -> NDArray[np.intp]:
    """Return the positions of the middles of `n_wanted` equal parts of a list."""
    return (2 * np.arange(n_wanted) + 1) * n_items // (2 * n_wanted)


class Effects:
    """Predicts a sample of rows again and again, each time with the values of one stretch in one column."""

    def __init__(self, fitted: FittedModel, X: Any) -> None:
        model, self._n_jobs = fitted.model, fitted.n_jobs
        self._source = model.encode(held_sample(X), fitted.name, fitted.n_jobs)
        if self._source.n_rows == 0:
            raise ValueError("X has no rows, and effects are averages over rows.")
        model.offsets(self._source)  # refuses a gap, by its row in X
        sample = _sample(model, self._source, fitted.n_jobs)
        offsets = model.offsets(sample)
        self._offsets = 0.0 if offsets is None else offsets[:, None]
        self._model = replace(model, combination=replace(model.combination, offset=None))
        self._cells = [np.zeros(sample.n_rows)] * model.schema.n_inputs
        for position in self._model.tested_inputs:
            self._cells[position] = sample.column(position)
        self._order = np.random.default_rng(0).permutation(sample.n_rows)
        self._raw = self._scores(self._model, self._cells)
        self.mean_raw = self._raw.mean(axis=0)
        self.mean_prediction = self._mean_prediction(self._raw)

    def _scores(self, model: Model, cells: list[NDArray[np.float64]]) -> NDArray[np.float64]:
        return model.raw_scores(with_derived_columns(model.schema, Source(cells), model.tested_columns), self._n_jobs)

    def _mean_prediction(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._model.linked(raw + self._offsets).mean(axis=0)

    def _part_that_reads(self, position: int) -> Model:
        """Return the stages of a sum that read a column, since only they need predict again; or a whole forest."""
        model, step = self._model, self._model.combination.n_groups
        if not model.combination.sums:
            return model
        columns = [c for c in model.tested_columns if position in model.schema.inputs_of([c])]
        reads = np.zeros(len(model.schema.columns) + 1, dtype=bool)  # a leaf's -1 finds the spare place
        reads[columns] = True
        stages = (model.trees[first : first + step] for first in range(0, len(model.trees), step))
        kept = [stage for stage in stages if any(reads[tree.feature].any() for tree in stage)]
        return replace(model, trees=tuple(tree for stage in kept for tree in stage))

    def of_column(self, position: int, most: int | None) -> ColumnEffects:
        """Return the mean prediction in each of up to `most` stretches; with None, in all that the model has."""
        stretches = stretches_of(self._model, position, self._source.column(position), most)
        part, cells = self._part_that_reads(position), list(self._cells)
        rest = self._raw - self._scores(part, cells)
        predictions, raw_means = [], []
        for stretch in stretches:
            cells[position] = stretch.values[_evenly(len(stretch.values), len(rest))[self._order]]
            raw = rest + self._scores(part, cells)
            predictions.append(self._mean_prediction(raw))
            raw_means.append(raw.mean(axis=0))
        return ColumnEffects(position, stretches, np.array(predictions), np.array(raw_means))

    def strongest(self, outputs: list[int], n_columns: int | None, most: int) -> list[ColumnEffects]:
        """Return the columns with the largest effects. Twice as many are tried, by their importance."""
        importances = self._model.importances()
        tried = sorted(self._model.tested_inputs, key=lambda position: -importances[position])
        if n_columns is not None:
            tried = tried[: 2 * n_columns]
        found = [self.of_column(position, most) for position in tried]
        return sorted(found, key=lambda column: -column.strength(outputs))[:n_columns]

    def of_every_column(self, outputs: list[int]) -> list[ColumnEffects]:
        """Return each column that some split reads, the strongest first; of an additive model, in full."""
        in_full, found = is_additive(self._model), []
        for position in self._model.tested_inputs:
            most = _MOST_LEVELS if self._model.schema.columns[position].has_levels else _MOST_STRETCHES
            found.append(self.of_column(position, None if in_full else most))
        return sorted(found, key=lambda column: -column.strength(outputs))


def stretch_text(stretch: Stretch, wording: Wording) -> str:
    """Return a stretch as a condition in words."""
    if stretch.shown is not None:
        return wording.condition(stretch.shown)
    return wording.say("other_levels", name=wording.columns[stretch.condition.column], n=len(stretch.condition.levels))


def _of_output(raw: NDArray[np.float64], model: Model, output: int) -> float:
    """Return the raw score that stands for one column of the predictions. Two classes share one, for the second."""
    if model.combination.link == "logistic":
        return float(raw[0] if output == 1 else -raw[0])
    return float(raw[output])


def _records(effects: Effects, model: Model, outputs: list[int], wording: Wording) -> list[dict[str, Any]]:
    records = []
    for column in effects.of_every_column(outputs):
        is_number = model.schema.columns[column.position].kind == "number"
        for output in outputs:
            for stretch, predictions, raw in zip(column.stretches, column.predictions, column.raw, strict=True):
                low, high = stretch.condition.low, stretch.condition.high
                record = {
                    "column": wording.columns[column.position],
                    "condition": stretch_text(stretch, wording),
                    "effect": predictions[output] - effects.mean_prediction[output],
                    "rows": stretch.rows,
                    "prediction": predictions[output],
                    "class": wording.classes[0][output] if model.classes else None,
                    "output": output,
                    "low": low if is_number and math.isfinite(low) else None,
                    "high": high if is_number and math.isfinite(high) else None,
                    "raw_effect": _of_output(raw - effects.mean_raw, model, output),
                    "raw_base": _of_output(effects.mean_raw, model, output),
                }
                records.append(record)
    return records


@documented(ROWS, WORDING, ANY_MODEL)
def column_effects(
    model: Any,
    X: Any,
    *,
    positive: Any = None,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    language: str = "en",
) -> "pa.Table":
    """How each column that the model tests moves its prediction, the strongest column first.

    This is partial dependence: every row of X, or of a sample of 1,000, is given the values of one stretch and keeps
    its other columns. It describes the model, and not causes.

    For boosting with ``interaction_cst="no_interactions"`` the table is the whole model, and serves as a scorecard:
    a row's raw score is `raw_base`, plus the `raw_effect` of each condition that it meets, plus any offset.

    Parameters
    ----------
    positive : label or None
        The class whose probability is described: by default the second of two, or else each in turn.

    Returns
    -------
    pyarrow.Table
        A row for each stretch of values, level or gap: its `column` and `condition`; its `effect`, which is its mean
        `prediction` less that of the rows as they are; the `rows` of X in it; and for numbers, its exact `low` and
        `high` ends. A classifier adds `class`, several outputs add `output`, and boosting `raw_effect` and `raw_base`.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 60, 70]}
    >>> tree = fasttree.DecisionTreeRegressor().fit(X, [10, 10, 30, 30])
    >>> fasttree.column_effects(tree, X).select(["condition", "effect", "rows"]).to_pylist()[1]
    {'condition': 'age > 45', 'effect': 10.0, 'rows': 2}
    """
    import pyarrow as pa

    fitted = as_fitted(model)
    model = fitted.model
    outputs = chosen_outputs(model, positive)
    wording = Wording(model, style, feature_names, class_names, level_names, language=language).with_exact_thresholds()
    types = {"column": pa.string(), "condition": pa.string(), "effect": pa.float64(), "rows": pa.int64()}
    if model.classes:
        types["class"] = pa.string()
    elif model.n_outputs > 1:
        types["output"] = pa.int64()
    types |= dict.fromkeys(("prediction", "low", "high"), pa.float64())
    if model.combination.sums:
        types |= dict.fromkeys(("raw_effect", "raw_base"), pa.float64())
    return pa.Table.from_pylist(_records(Effects(fitted, X), model, outputs, wording), pa.schema(types))
