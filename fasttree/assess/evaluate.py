"""Scoring a model on rows that it did not see, beside simpler ones."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.columns import findings
from fasttree.assess.folds import FoldPlan, plan_folds
from fasttree.assess.importance import Importances
from fasttree.assess.metrics import Predictions, Scorer, summary
from fasttree.assess.overlap import count_training_rows
from fasttree.assess.ranking import Ranking
from fasttree.assess.refitting import fit_copy
from fasttree.assess.results import Evaluation, Leaves, kind_of
from fasttree.assess.scored_rows import LabelledRows
from fasttree.data.alerts import first_few, warn
from fasttree.data.encoding import find_columns
from fasttree.data.pairing import check_training_keys
from fasttree.estimators.base import Estimator
from fasttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.estimators.parameters import cost_matrix
from fasttree.export.given import check_count
from fasttree.export.tables.node_figures import class_of_interest
from fasttree.export.text.languages import Phrase, Phrasebook
from fasttree.learn.training_rows import are_training_rows, training_average
from fasttree.model.display import NO_LABELS
from fasttree.model.fitted import as_fitted
from fasttree.reference import documented
from fasttree.reference.functions import ROWS, WORDING

SHUFFLES, MOST_SHUFFLES = 5, 1000

_SHARED_WITH_BASELINE = ("costs", "n_jobs", "categorical_features", "ordered_features")
_NAMED = 10  # classes in one warning


class Split(NamedTuple):
    estimator: Any
    training: LabelledRows | None  # what it was fitted on, if that is at hand for a baseline
    held_out: LabelledRows
    copies: NDArray[np.intp] | None = None  # for each held-out row, a number that it shares with its copies


def one_split(estimator: Any, rows: LabelledRows) -> Any:
    kind = DecisionTreeRegressor if rows.labels is None else DecisionTreeClassifier
    shared = {name: value for name, value in estimator.get_params(deep=False).items() if name in _SHARED_WITH_BASELINE}
    with warnings.catch_warnings(action="ignore"):
        return fit_copy(kind(max_depth=1, **shared), rows)


def _size_of(estimator: Any) -> list[int]:
    """The number of leaves, if it is one tree."""
    model = estimator.fitted_model().model
    return [model.trees[0].n_leaves] * model.is_one_tree


def _listed(labels: list[Any]) -> str:
    return first_few(labels, _NAMED, repr)


@dataclass(frozen=True)
class Evaluator:
    """The options are those of `evaluate`, which is `on_rows` or `on_folds` and then the checks on columns."""

    positive: Any = None
    shuffles: int = 0
    seed: int = 0
    language: str = "en"
    on_fold: Callable[[], Any] = lambda: None  # for a progress bar
    on_shuffle: Callable[[], Any] = lambda: None

    def on_rows(
        self, estimator: Any, rows: LabelledRows, method: Phrase, training: LabelledRows | None = None
    ) -> Evaluation:
        model = as_fitted(estimator).model
        if model.n_outputs > 1:
            raise ValueError(f"The model has {model.n_outputs} outputs, and only one can be assessed.")
        known, scorer = model.class_levels(), Scorer.of_model(model, rows)
        found = self._score(estimator, scorer, len(known), [Split(estimator, training, rows)], 1, [method])
        present = np.unique(scorer.truth(rows).actual).tolist() if known else []
        if strangers := [scorer.classes[k] for k in present if k >= len(known)]:
            found._warnings.insert(0, ("unseen_classes", {"unseen": _listed(strangers), "known": _listed(known)}))
        n_seen = 0
        if len(strangers) == 0 and are_training_rows(
            model, estimator.fitted_model().attributes, rows.table, rows.answers
        ):
            n_seen = len(rows)
        elif training is not None:
            n_seen = count_training_rows(model, scorer, training, rows)
        if n_seen:
            which: Phrase = ("all_trained_on", {}) if n_seen == len(rows) else ("some_trained_on", {"n": n_seen})
            found._warnings.append(("training_rows_scored", {}))
            found = replace(found, _method=[method, which], _is_held_out=False, _has_training_rows=True)
        if not model.is_one_tree:
            return found
        tree, reached = model.trees[0], model.leaves(model.encode(rows.table), estimator.n_jobs)[:, 0]
        can_judge = len(strangers) < len(present) or not known
        return replace(found, _leaves=Leaves(tree.threshold, reached, rows.answers) if can_judge else None)

    def on_folds(
        self, model: Any, rows: LabelledRows, plan: FoldPlan, fit: Callable[[LabelledRows], Any] | None = None
    ) -> Evaluation:
        """`fit` makes a fold's model from its training rows; by default that is a copy of `model`."""
        rows, sizes, lacking = rows.converted(), [], Counter[int]()

        def splits() -> Iterator[Split]:
            for train, test in plan.folds:
                training = rows.take(train)
                with warnings.catch_warnings(action="ignore"):  # each fold would repeat those of a fit on all rows
                    estimator = fit(training) if fit else fit_copy(model, training, verbose=0)
                sizes.extend(_size_of(estimator))
                lacking.update(np.setdiff1d(rows.y[test], training.y).tolist() if rows.classes else [])
                yield Split(estimator, training, rows.take(test), None if rows.copies is None else rows.copies[test])
                self.on_fold()

        costs = None if rows.labels is None else cost_matrix(getattr(model, "costs", None), (rows.labels,))
        found = self._score(
            model, Scorer(rows.classes, costs), len(rows.classes), splits(), len(plan.folds), plan.method
        )
        if lacking:
            found._warnings.append(
                ("class_absent_from_fold", {"labels": _listed([rows.classes[k] for k in sorted(lacking)])})
            )
        if rows.by == "time" and rows.keys is not None and rows.key_column and (n := int(np.sum(rows.keys < 0))):
            found._warnings.append(("undated_rows", {"n": n, "name": rows.key_column.name}))
        if sizes:
            found._facts["leaves"] = {"min": min(sizes), "max": max(sizes)}
            own = _size_of(model) if model.__sklearn_is_fitted__() else []
            if min(sizes + own) == 1 < max(sizes + own):
                fields = {"n": own[0]} if own else {}
                key = "unsteady_size" + "_beside_own" * len(own) if min(sizes) < max(sizes) else "other_size_than_own"
                found._warnings.append((key, found._facts["leaves"] | fields))
        return replace(found, _is_held_out=True)

    def _score(
        self, model: Any, scorer: Scorer, n_known: int, splits: Iterable[Split], n_splits: int, method: list[Phrase]
    ) -> Evaluation:
        if self.positive is not None:  # a misspelt one should not wait for the fits
            class_of_interest(self.positive, scorer.classes, np.empty(0))
        importances = Importances(scorer, self.shuffles, n_splits, self.seed)
        folds, baselines, numbers, groups, tested = list[Predictions](), [], [], [], set()
        constants = []
        for estimator, training, held, copies in splits:
            fitted = estimator.fitted_model().model
            folds.append(scorer.predict(estimator, held))
            if training is not None:
                baselines.append(scorer.score(one_split(estimator, training), held))
                constants.append(scorer.constants(scorer.average(scorer.truth(training))))
            else:
                constants.append(scorer.constants(training_average(fitted, estimator.fitted_model().attributes)))
            importances.add(estimator, held, self.on_shuffle)
            numbers.append(held.numbers)
            if held.by == "group" and held.keys is not None:
                groups.append(held.keys)
            elif copies is not None:
                groups.append(copies)
            tested.update(fitted.tested_inputs)

        # Pooled, a row counts once, however many repeats held it out.
        number = np.concatenate(numbers)
        times = np.bincount(number)[number]
        pooled = folds[0]
        if n_splits > 1:
            parts = (None if each[0] is None else np.concatenate(each, axis=-1) for each in zip(*folds, strict=True))
            pooled = Predictions(*parts)  # type: ignore[arg-type]
            pooled = pooled._replace(weights=pooled.weights / times)
        by_fold = list(map(scorer.figures, folds))
        facts: dict[str, Any] = {"task": "classification" if scorer.classes else "regression", "target": held.target}
        facts |= {"rows": round(float(np.sum(1 / times))), "predictions": len(number), "splits": n_splits}
        facts["weighted"] = held.weights is not None
        facts |= scorer.figures(pooled._replace(probabilities=None)) if n_splits > 1 else by_fold[0]
        facts |= scorer.intervals(pooled, np.concatenate(groups) if groups else number, bool(groups))
        facts |= {"model": summary(by_fold)} | ({"one_split": summary(baselines)} if baselines else {})
        if scorer.classes:  # rows are ranked only against those of their own fold
            facts["auc"] = facts["model"]["auc"]
        facts["constants"] = _constant_facts(scorer, folds, constants)
        notes: list[Phrase] = []
        if scorer.classes:
            n_rows = np.rint(np.bincount(pooled.actual, 1 / times, len(scorer.classes))).astype(np.intp)
            facts |= scorer.by_class(pooled, n_rows)
            k = class_of_interest(self.positive, scorer.classes[: n_known if self.positive is None else None], n_rows)
            if k is not None and any(_has_both(fold, k) for fold in folds):
                facts |= _ranking_facts(folds, pooled, scorer, k)
            elif k is not None and n_rows[:n_known].any():
                notes.append(("no_ranking", {"label": repr(scorer.classes[k])}))
        facts |= importances.facts() | {"columns_used": [fitted.schema.names[c] for c in sorted(tested)]}
        display = model.fitted_model().model.display if model.__sklearn_is_fitted__() else NO_LABELS
        return Evaluation(
            facts, method, training is not None, kind_of(fitted), notes, _display=display, _language=self.language
        )


def _constant_facts(scorer: Scorer, folds: list[Predictions], constants: list[list[Any]]) -> list[dict[str, Any]]:
    """Returns the figures of the constant baselines. Each fold has the `constants` of its own training rows."""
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
    """Tells whether a fold has rows of class k and of another."""
    return 0 < int(np.count_nonzero(fold.actual == k)) < len(fold.actual)


def _ranking_facts(folds: list[Predictions], pooled: Predictions, scorer: Scorer, k: int) -> dict[str, Any]:
    """Returns ranks within each fold. Calibration and thresholds are about the probabilities, and pool the folds."""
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
        plan = plan_folds(rows, cv, repeats or (None if isinstance(cv, str) else 1), random_state)
        found = evaluator.on_folds(model, rows, plan)
        positions = {name: c for c, name in enumerate(rows.names)}
    elif times is not None or repeats is not None:
        raise ValueError(f"{'repeats' if times is None else 'times'} is for holding rows out, and needs cv.")
    else:
        found, schema = (
            evaluator.on_rows(model, rows, ("by_given_rows", {"n": len(rows)})),
            model.fitted_model().model.schema,
        )
        positions = dict(zip(schema.inputs.names, find_columns(schema, rows.table, type(model).__name__), strict=True))
    for key, fields in found._warnings:
        if key != "training_rows_scored":  # which may well be meant, and which the heading says
            warn(say(key, **fields))
    used = [(positions[name], name) for name in found.columns_used]
    # Among a few rows to score, any column may be constant, or differ in each.
    return replace(found, _findings=findings(rows, used, random_state) if cv is not None or len(rows) >= 100 else [])
