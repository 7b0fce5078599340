"""Scoring a model on rows that it did not see, beside simpler ones."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.columns import findings
from fasttree.assess.folds import FoldPlan, plan_folds
from fasttree.assess.importance import Importances
from fasttree.assess.loss_figures import LossFigures
from fasttree.assess.metrics import Figures, Predictions, Scorer, summary
from fasttree.assess.overlap import count_training_rows
from fasttree.assess.range_figures import RangeFigures
from fasttree.assess.ranking import Ranking
from fasttree.assess.refitting import fit_copy
from fasttree.assess.results import Evaluation, Leaves, fingerprint, kind_of
from fasttree.assess.scored_rows import LabelledRows
from fasttree.data.alerts import first_few, warn
from fasttree.data.matching import find_columns
from fasttree.data.pairing import check_training_keys
from fasttree.estimators.base import Estimator
from fasttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.estimators.parameters import cost_matrix
from fasttree.export.given import check_count
from fasttree.export.tables.node_figures import class_of_interest
from fasttree.export.text.languages import Phrase, Phrasebook
from fasttree.learn.training_rows import are_training_rows, training_average
from fasttree.model.by_batch import by_batch
from fasttree.model.display import NO_LABELS
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.reference import documented
from fasttree.reference.functions import ROWS, WORDING

SHUFFLES, MOST_SHUFFLES = 5, 1000

_SHARED_WITH_BASELINE = ("costs", "n_jobs", "categorical_features", "ordered_features")
_LEAST_ROWS_FOR_FINDINGS = 100  # among fewer rows to score, any column may be constant, or differ in each
_NAMED = 10  # classes in one warning


class Split(NamedTuple):
    """A fitted estimator, and the rows to score it on."""

    estimator: Any
    training: LabelledRows | None  # what it was fitted on, if that is at hand for a baseline
    held_out: LabelledRows
    copies: NDArray[np.intp] | None = None  # for each held-out row, a number that it shares with its copies


def one_split(estimator: Any, rows: LabelledRows) -> Any:
    """Return the baseline: a tree of one split, which reads columns and costs as the estimator does."""
    kind = DecisionTreeRegressor if rows.labels is None else DecisionTreeClassifier
    shared = {name: value for name, value in estimator.get_params(deep=False).items() if name in _SHARED_WITH_BASELINE}
    with warnings.catch_warnings(action="ignore"):
        return fit_copy(kind(max_depth=1, **shared), rows.in_memory())


def _leaf_count(fitted: FittedModel) -> int | None:
    """Return the number of leaves of a single tree, and None for an ensemble."""
    return fitted.model.trees[0].n_leaves if fitted.kind.family == "tree" else None


def _size_warnings(sizes: list[int], own_size: int | None) -> list[Phrase]:
    """Warn if some of the folds' trees and the model's own are a single leaf, and others are not."""
    all_sizes = sizes if own_size is None else [*sizes, own_size]
    if not min(all_sizes) == 1 < max(all_sizes):
        return []
    fields = {"min": min(sizes), "max": max(sizes)}
    if own_size is None:
        return [("unsteady_size", fields)]
    key = "unsteady_size_beside_own" if min(sizes) < max(sizes) else "other_size_than_own"
    return [(key, fields | {"n": own_size})]


def _listed(labels: list[Any]) -> str:
    return first_few(labels, _NAMED, repr)


@dataclass(frozen=True)
class Evaluator:
    """Scores models, with the options of `evaluate` and without its checks on columns."""

    positive: Any = None
    shuffles: int = 0
    seed: int = 0
    language: str = "en"
    on_fold: Callable[[], Any] = lambda: None  # for a progress bar
    on_shuffle: Callable[[], Any] = lambda: None

    def on_rows(
        self, estimator: Any, rows: LabelledRows, method: Phrase, training: LabelledRows | None = None
    ) -> Evaluation:
        """Score a fitted model on the rows. Its `training` rows, if they are at hand, give a better baseline."""
        fitted = as_fitted(estimator)
        model = fitted.model
        if model.n_outputs > 1:
            raise ValueError(f"The model has {model.n_outputs} outputs, and only one can be assessed.")
        known, scorer = model.class_levels(), Scorer.of_model(model, rows)
        found = self._score(fitted, scorer, len(known), [Split(estimator, training, rows)], 1, [method])
        found = replace(found, _scored_model=fingerprint(model), _rows=rows.table)
        present = np.unique(scorer.truth(rows).actual).tolist() if known else []
        unseen = [scorer.classes[k] for k in present if k >= len(known)]
        if unseen:
            found._warnings.insert(0, ("unseen_classes", {"unseen": _listed(unseen), "known": _listed(known)}))
        n_seen = 0
        if not unseen and are_training_rows(model, fitted.attributes, rows.table, rows.answers):
            n_seen = len(rows)
        elif training is not None:
            n_seen = count_training_rows(model, scorer, training, rows)
        if n_seen:
            which: Phrase = ("all_trained_on", {}) if n_seen == len(rows) else ("some_trained_on", {"n": n_seen})
            found._warnings.append(("training_rows_scored", {}))
            found = replace(found, _method=[method, which], _is_held_out=False, _has_training_rows=True)
        has_only_unseen_classes = bool(known) and len(unseen) == len(present)
        if fitted.kind.family != "tree" or has_only_unseen_classes:
            return found
        reached = by_batch(model, rows.table, fitted.name, lambda X: model.leaves(model.encode(X), fitted.n_jobs)[:, 0])
        return replace(found, _leaves=Leaves(reached, rows.answers))

    def on_folds(
        self,
        model: Any,
        rows: LabelledRows,
        plan: FoldPlan,
        validation: LabelledRows | None = None,
        fitted: Sequence[Any] = (),
    ) -> Evaluation:
        """Score a copy of the model for each fold. Each prunes or stops by the same `validation` rows, if any.

        The copies may have been `fitted` already.
        """
        rows = rows.converted()
        own = as_fitted(model) if model.__sklearn_is_fitted__() else None
        sizes: list[int] = []
        absent_classes: set[int] = set()

        def splits() -> Iterator[Split]:  # one at a time, so that only one fold's rows and model are in memory
            for k, (train, test) in enumerate(plan.folds):
                training = rows.take(train)
                with warnings.catch_warnings(action="ignore"):  # each fold would repeat those of a fit on all rows
                    estimator = fitted[k] if fitted else fit_copy(model, training, validation, verbose=0)
                if (size := _leaf_count(as_fitted(estimator))) is not None:
                    sizes.append(size)
                if rows.labels is not None:
                    absent_classes.update(np.setdiff1d(rows.y[test], training.y).tolist())
                yield Split(estimator, training, rows.take(test), None if rows.copies is None else rows.copies[test])
                self.on_fold()

        costs = None if rows.labels is None else cost_matrix(getattr(model, "costs", None), (rows.labels,))
        found = self._score(own, Scorer(rows.classes, costs), len(rows.classes), splits(), len(plan.folds), plan.method)
        if absent_classes:
            labels = [rows.classes[k] for k in sorted(absent_classes)]
            found._warnings.append(("class_absent_from_fold", {"labels": _listed(labels)}))
        if n_undated := rows.count_undated():
            found._warnings.append(("undated_rows", {"n": n_undated, "name": rows.key_name}))
        if sizes:
            found._figures["leaves"] = {"min": min(sizes), "max": max(sizes)}
            found._warnings.extend(_size_warnings(sizes, None if own is None else _leaf_count(own)))
        return replace(found, _is_held_out=True, _rows=rows.table)

    def _score(
        self,
        own: FittedModel | None,
        scorer: Scorer,
        n_known: int,
        splits: Iterable[Split],
        n_splits: int,
        method: list[Phrase],
    ) -> Evaluation:
        """`own` is the user's model, if it is fitted. The first `n_known` classes of the scorer were trained on."""
        if self.positive is not None:  # a misspelt one should not wait for the fits
            class_of_interest(self.positive, scorer.classes, np.empty(0))
        importances = Importances(scorer, self.shuffles, n_splits, self.seed)
        tally = _Tally(scorer)
        for split in splits:
            tally.add(split)
            importances.add(as_fitted(split.estimator), split.held_out, self.on_shuffle)
        last_model = as_fitted(split.estimator).model

        figures: dict[str, Any] = {"task": "classification" if scorer.classes else "regression"}
        figures["target"] = split.held_out.target
        figures |= tally.figures(is_weighted=split.held_out.weights is not None)
        notes: list[Phrase] = []
        if scorer.classes:
            n_rows = tally.rows_by_class()
            figures |= scorer.by_class(tally.pooled, n_rows)
            candidates = scorer.classes[:n_known] if self.positive is None else scorer.classes
            k = class_of_interest(self.positive, candidates, n_rows)
            figures |= scorer.cost_figures(k)
            if k is not None and any(_has_both(fold, k) for fold in tally.folds):
                figures |= _ranking_figures(tally.folds, tally.pooled, scorer, k)
            elif k is not None and n_rows[:n_known].any():
                notes.append(("no_ranking", {"label": repr(scorer.classes[k])}))
        figures |= importances.figures()
        figures["columns_used"] = [last_model.schema.names[c] for c in sorted(tally.tested_columns)]
        display = NO_LABELS if own is None else own.model.display
        is_held_out = split.training is not None
        return Evaluation(
            figures, method, is_held_out, kind_of(last_model), notes, _display=display, _language=self.language
        )


class _Tally:
    """Gathers the predictions and baselines of the splits. All are added before any figure is read."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.folds: list[Predictions] = []
        self.tested_columns: set[int] = set()
        self._one_split: list[Figures] = []
        self._losses = LossFigures(scorer)
        self._ranges = RangeFigures()
        self._constants: list[list[Any]] = []
        self._row_numbers: list[NDArray[np.intp]] = []
        self._groups: list[NDArray[np.intp]] = []  # or the numbers that copies share

    def add(self, split: Split) -> None:
        scorer, fitted, held = self.scorer, as_fitted(split.estimator), split.held_out
        self.folds.append(scorer.predict(fitted, held))
        self.tested_columns.update(fitted.model.tested_inputs)
        if split.training is None:
            average = training_average(fitted.model, fitted.attributes)
        else:
            average = scorer.average(scorer.truth(split.training))
            self._one_split.append(scorer.score(as_fitted(one_split(split.estimator, split.training)), held))
        self._constants.append(scorer.constants(average))
        self._losses.add(fitted, held, self.folds[-1], average)
        self._ranges.add(fitted, held, self.folds[-1])
        self._row_numbers.append(held.numbers)
        if held.by == "group" and held.keys is not None:
            self._groups.append(held.keys)
        elif split.copies is not None:
            self._groups.append(split.copies)

    @cached_property
    def _repeats(self) -> NDArray[np.intp]:
        """For each prediction, how often its row was held out."""
        numbers = np.concatenate(self._row_numbers)
        return np.bincount(numbers)[numbers]

    @cached_property
    def pooled(self) -> Predictions:
        """The predictions of all splits, weighted so that a row counts once however often it was held out."""
        if len(self.folds) == 1:
            return self.folds[0]
        actual, predicted, weights, probabilities = zip(*self.folds, strict=True)
        return Predictions(
            np.concatenate(actual),
            np.concatenate(predicted),
            np.concatenate(weights) / self._repeats,
            np.concatenate(probabilities, axis=1) if self.scorer.classes else None,
        )

    def rows_by_class(self) -> NDArray[np.intp]:
        return np.rint(np.bincount(self.pooled.actual, 1 / self._repeats, len(self.scorer.classes))).astype(np.intp)

    def figures(self, is_weighted: bool) -> dict[str, Any]:
        """Return the counts, the model's figures with their intervals, and those of the baselines."""
        scorer, by_fold = self.scorer, list(map(self.scorer.figures, self.folds))
        figures: dict[str, Any] = {
            "rows": round(float(np.sum(1 / self._repeats))),
            "predictions": len(self._repeats),
            "splits": len(self.folds),
            "weighted": is_weighted,
        }
        figures |= by_fold[0] if len(by_fold) == 1 else scorer.figures(self.pooled._replace(probabilities=None))
        units = np.concatenate(self._groups or self._row_numbers)
        figures |= scorer.intervals(self.pooled, units, grouped=bool(self._groups))
        figures["model"] = summary(by_fold)
        if self._one_split:
            figures["one_split"] = summary(self._one_split)
        if scorer.classes:  # rows are ranked only against those of their own fold
            figures["auc"] = figures["model"]["auc"]
        figures["constants"] = _constant_figures(scorer, self.folds, self._constants)
        return figures | self._losses.figures(self.pooled) | self._ranges.figures()


def _constant_figures(scorer: Scorer, folds: list[Predictions], constants: list[list[Any]]) -> list[dict[str, Any]]:
    """Return the figures of the constant baselines. Each fold has the `constants` of its own training rows."""
    found = []
    for answers in dict.fromkeys(zip(*constants, strict=True)):
        figures = summary([scorer.constant_figures(fold, answer) for fold, answer in zip(folds, answers, strict=True)])
        if not scorer.classes:
            found.append({"answer": float(np.mean(answers))} | figures)
            continue
        counts = Counter(answers)
        found.append({"answer": scorer.classes[counts.most_common(1)[0][0]], "varies": len(counts) > 1} | figures)
    return found


def _has_both(fold: Predictions, k: int) -> bool:
    """Tell whether a fold has rows of class k and of another."""
    return 0 < int(np.count_nonzero(fold.actual == k)) < len(fold.actual)


def _ranking_figures(folds: list[Predictions], pooled: Predictions, scorer: Scorer, k: int) -> dict[str, Any]:
    """Return ranks within each fold. Calibration and thresholds are about the probabilities, and pool the folds."""
    by_fold = [fold.ranking(k) for fold in folds]
    of_both = [own for own, fold in zip(by_fold, folds, strict=True) if _has_both(fold, k)]
    ranking, costs = Ranking.side_by_side(by_fold), None
    by_probability = pooled.ranking(k) if len(folds) > 1 else ranking
    if scorer.costs is not None and len(scorer.classes) == 2:
        costs = scorer.costs if k else scorer.costs[::-1, ::-1]
    return {
        "positive": scorer.classes[k],
        "positive_rate": pooled.mean(pooled.actual == k),
        "positive_auc": float(np.mean([own.auc() for own in of_both])),
        "average_precision": float(np.mean([own.average_precision() for own in of_both])),
        "curves": ranking.curves(),
        "deciles": ranking.deciles(),
        "calibration": by_probability.calibration(),
        "thresholds": by_probability.thresholds(costs),
    }


@documented(ROWS, WORDING)
def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    times: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    repeats: int | None = None,
    shuffles: int = SHUFFLES,
    random_state: int = 0,
    language: str = "en",
) -> Evaluation:
    """Score a model on rows that it did not see, beside baselines, with lift and permutation importance.

    Parameters
    ----------
    model : estimator
        Any of fasttree's, with one output. It must be fitted unless `cv` is given, and is never changed.
    cv : int, float, "auto", splitter or list of splits
        None scores the fitted model on these rows. Anything else scores copies fitted on the folds: a number of
        shuffled folds, stratified for classes; a share to hold out; or a scikit-learn splitter. "auto" is five
        repeats of five folds up to 5,000 rows, and a hold-out of a fifth beyond.
    groups : column
        Rows of one group stay on one side of every split, in scoring and in pruning, and count as one draw in
        the intervals.
    times : column of dates or numbers
        Each split trains on earlier rows than it scores, in pruning too.
    positive : label
        The class of interest, for curves, lift, calibration and thresholds. By default the rarer of two.
    sample_weight : column
        For the fits and for every figure. Rows of weight 0 are dropped.
    repeats : int
        Of a number of folds, each time shuffled anew; at most 1,000. None is once, but for "auto".
    shuffles : int
        Of each column, for permutation importance; at most 1,000. 0 leaves that out.
    random_state : int
        The seed of the folds and the shuffles.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import fasttree
    >>> X, y = [[k % 10] for k in range(100)], [k % 10 > 6 for k in range(100)]
    >>> evaluation = fasttree.evaluate(fasttree.DecisionTreeClassifier(), X, y, cv=5)
    >>> evaluation.accuracy, evaluation.positive, round(evaluation.deciles[0]["lift"], 2)
    (1.0, True, 3.33)
    """
    if cv is None or not isinstance(model, Estimator):
        as_fitted(model)
    check_count("shuffles", shuffles, optional=False)
    if shuffles > MOST_SHUFFLES:
        raise ValueError(f"shuffles can be at most {MOST_SHUFFLES:,}, not {shuffles:,}.")
    check_count("random_state", random_state, optional=False)
    check_count("repeats", repeats, 1)
    say, evaluator = Phrasebook(language), Evaluator(positive, shuffles, random_state, language)
    rows = LabelledRows.of(X, y, sample_weight, classifies=model.kind.classifies, groups=groups, times=times)
    if cv is not None:
        check_training_keys(rows.table.uneven_rows)
        if repeats is None and not isinstance(cv, str):  # only "auto" repeats unasked
            repeats = 1
        plan = plan_folds(rows, cv, repeats, random_state, chooses=model.kind.chooses)
        found = evaluator.on_folds(model, rows, plan)
        positions = {name: c for c, name in enumerate(rows.names)}
    elif times is not None or repeats is not None:
        raise ValueError(f"{'repeats' if times is None else 'times'} is for holding rows out, and needs cv.")
    else:
        found = evaluator.on_rows(model, rows, ("by_given_rows", {"n": len(rows)}))
        schema = model.fitted_model().model.schema
        positions = dict(zip(schema.inputs.names, find_columns(schema, rows.table, type(model).__name__), strict=True))
    for key, fields in found._warnings:
        if key != "training_rows_scored":  # which may well be meant, and which the heading says
            warn(say(key, **fields))
    used = [(positions[name], name) for name in found.columns_used]
    if cv is None and len(rows) < _LEAST_ROWS_FOR_FINDINGS:
        return found
    return replace(found, _findings=findings(rows, used, random_state))
