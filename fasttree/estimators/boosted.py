"""What the two boosting estimators share: the fit, early stopping, and raw scores."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state, column_or_1d

from fasttree.data.derived import with_derived_columns
from fasttree.data.tables import as_table
from fasttree.estimators import held_out, parameters
from fasttree.estimators.base import Estimator
from fasttree.estimators.cart import DecisionTreeRegressor
from fasttree.estimators.warm_start import like_earlier, with_earlier_facts
from fasttree.kernels.table.source import Source
from fasttree.learn.boosting import Booster, Boosting, ScoredRows
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import with_derived
from fasttree.learn.losses import Loss
from fasttree.learn.recipe import MAX_TREES, Recipe
from fasttree.learn.training_rows import training_facts
from fasttree.model.model import Model
from fasttree.model.threads import team_for
from fasttree.model.tree import Tree
from fasttree.model.withheld import with_levels_from
from fasttree.reference import documented
from fasttree.reference.estimators import FITTING

ROWS_FOR_EARLY_STOPPING = 10_000  # more than this, with early_stopping="auto"
_SCORED_ROWS = 10_000  # of the training rows, by a scorer
_MEANS_OVER_ROWS = ("neg_log_loss", "neg_brier_score", "top_k_accuracy")  # which want every class in y


class Boosted(Estimator):
    """Its facts hold the `seed` of its draws and of its held-out rows, which a warm start goes on with."""

    _sums = True
    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    monotonic_cst: Any
    interaction_cst: Any
    warm_start: bool
    early_stopping: str | bool
    scoring: Any
    validation_fraction: int | float | None
    n_iter_no_change: int
    tol: float
    categorical_split: str
    _known: tuple[Any, NDArray[np.float64]] | None = None  # for a scorer: an X whose raw scores are at hand

    __metadata_request__fit: ClassVar = {"groups": False}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def _derived(self, model: Model, facts: dict[str, Any]) -> dict[str, Any]:
        categorical = np.array([column.kind == "category" for column in model.schema.inputs.columns])
        return super()._derived(model, facts) | {
            "n_trees_per_iteration_": model.combination.n_groups,
            "is_categorical_": categorical if categorical.any() else None,
        }

    @property
    def n_iter_(self) -> int:
        """The number of stages."""
        model = self._fitted()
        return len(model.trees) // model.combination.n_groups

    @property
    def estimators_(self) -> list[DecisionTreeRegressor]:
        """Each tree by itself, stage by stage. It predicts what it adds to its raw score."""
        model = self._fitted()
        return [DecisionTreeRegressor()._adopt(model.member(t), {}) for t in range(len(model.trees))]

    def _encode(self, model: Model, X: Any) -> Source:
        if self._known is None:
            return super()._encode(model, X)
        numbers = np.ascontiguousarray(X, dtype=np.float64)  # a scorer's rows are encoded already
        return with_derived_columns(model.schema, Source(numbers))

    def _raw_scores(self, X: Any) -> NDArray[np.float64]:
        if self._known is not None and X is self._known[0]:
            return self._known[1].copy()
        model = self._fitted()
        if not model.trees:  # a scorer's first call
            return np.tile(model.combination.start, (as_table(X).n_rows, 1))
        return model.raw_scores(self._encode(model, X), self.n_jobs)

    def _staged_raw_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        model = self._fitted()
        return model.staged_raw_scores(self._encode(model, X), self.n_jobs)

    def _predictions(self, X: Any) -> NDArray[np.float64]:
        return super()._predictions(X) if self._known is None else self._fitted().linked(self._raw_scores(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The value or the class for each row: the most probable, or with `costs` the least costly."""
        return self._predict(X) if self._known is None else self._fitted().labels(self._predictions(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give after each stage."""
        model = self._fitted()
        return (model.labels(model.linked(raw)) for raw in self._staged_raw_scores(X))

    def apply(self, X: Any) -> NDArray[np.int64]:
        """(rows, trees): the number of each row's leaf in each tree."""
        return self._leaves(X)

    def _checked_dataset(self, X: Any, y: Any, sample_weight: Any, groups: Any, earlier: Model | None) -> Dataset:
        table, name = as_table(X), type(self).__name__
        dataset = self._dataset(table, y, sample_weight, groups=groups)
        if dataset.source.is_sparse:
            raise TypeError(f"A sparse matrix is not supported by {name}. Pass dense data, with X.toarray().")
        if dataset.y.shape[1] > 1:
            raise ValueError(f"{name} takes a y of one column, not {dataset.y.shape[1]}. Fit a model for each.")
        if len(getattr(y, "shape", ())) == 2:
            column_or_1d(dataset.y, warn=True)
        return dataset if earlier is None else like_earlier(dataset, table, earlier, name)

    def _boosting_recipe(self, dataset: Dataset) -> Recipe:
        return Recipe(
            criterion="newton",
            max_depth=self.max_depth,
            min_samples_leaf=int(self.min_samples_leaf),
            max_features=math.ceil(self.max_features * len(dataset.schema.columns)),
            max_leaf_nodes=self.max_leaf_nodes,
            directions=parameters.monotonic_directions(self.monotonic_cst, dataset.schema, 1, dataset.n_classes),
            max_bins=int(self.max_bins),
            guard_levels=self.categorical_split == "auto",
            derive=self._derivations(),
        )

    def _plan(self, dataset: Dataset, earlier: Model | None) -> Boosting:
        loss = Loss.named(self.loss, self._setting("quantile"), dataset.n_classes)
        loss.check(dataset.y)
        n_scores = dataset.n_classes if loss.name == "softmax" else 1
        if self.max_iter * n_scores > MAX_TREES:
            raise ValueError(
                f"max_iter={self.max_iter:,} with {n_scores:,} classes asks for over {MAX_TREES:,} trees, the limit. "
                "Lower max_iter; or if y is a quantity, use the regressor."
            )
        if earlier is not None and loss.link != earlier.combination.link:
            raise ValueError(f"warm_start cannot go on with loss={self.loss!r} from the loss of the first fit.")
        if earlier is not None and self.max_iter < self.n_iter_:
            raise ValueError(
                f"max_iter={self.max_iter} must be larger than or equal to n_iter_={self.n_iter_} when warm_start==True"
            )
        if self.interaction_cst is not None and self.derived_features:
            raise ValueError("interaction_cst cannot be used with derived_features. Leave one of them at None.")
        interactions = parameters.interaction_limits(self.interaction_cst, dataset.schema)
        return Boosting(loss, float(self.learning_rate), float(self.l2_regularization), *interactions)

    def _hold_out(
        self, dataset: Dataset, validation: tuple[Any, Any, Any], loss: Loss, seed: int
    ) -> tuple[Dataset, Dataset | None, bool]:
        """The rows to grow on, any that are held out, and whether to stop early."""
        given = any(part is not None for part in validation)
        stops = self.early_stopping
        stops = given or dataset.n_rows > ROWS_FOR_EARLY_STOPPING if isinstance(stops, str) else bool(stops)
        if given and not stops:
            raise ValueError("X_val and y_val are passed to fit while early_stopping is False. Set it to True.")
        if given:
            rows = held_out.given_rows(dataset, *validation, type(self).__name__)
            if dataset.classes and rows.y.min() < 0:
                raise ValueError(f"y_val has a label that is not among those of y, {dataset.classes[0][:20].tolist()}.")
            loss.check(rows.y, "y_val")
            return dataset, rows, True
        if not stops or self.validation_fraction is None:
            return dataset, None, stops
        fraction = self.validation_fraction
        if parameters.is_integer(fraction):
            if fraction >= dataset.n_rows:
                raise ValueError(f"validation_fraction={fraction} holds out all of the {dataset.n_rows} rows.")
            fraction /= dataset.n_rows
        return *held_out.set_aside(dataset, fraction, seed), True

    def _scorer(self, model: Model, rows: ScoredRows, most_rows: int) -> Callable[[list[Tree]], float]:
        """A scorer is handed the rows as the model reads them, as numbers, and a copy that knows their raw scores."""
        if self._watches_loss():
            return lambda _: -rows.mean_loss()
        from sklearn.metrics import check_scoring

        picked = np.random.RandomState(0).permutation(rows.dataset.n_rows)[:most_rows]
        part, scorer, snapshot = rows.dataset.take(picked), check_scoring(self, self.scoring), clone(self)
        X, y, weights = part.source.rows(0, part.n_rows)[:, : part.schema.n_inputs], part.y[:, 0], part.weights
        absent = part.classes[0][np.bincount(y, minlength=part.n_classes) == 0] if part.classes else y[:0]
        y = part.classes[0][y] if part.classes else y
        if len(absent) and self.scoring in _MEANS_OVER_ROWS:  # a row of weight 0 names a class, and adds nothing
            padded = np.pad(np.arange(len(y)), (0, len(absent)))
            X, picked, y = X[padded], picked[padded], np.append(y, absent)
            weights, absent = np.pad(part.row_weights(), (0, len(absent))), absent[:0]
        weighing = {} if weights is None else {"sample_weight": weights}

        def score(trees: list[Tree]) -> float:
            snapshot._adopt(replace(model, trees=tuple(trees)), {})._known = X, np.ascontiguousarray(rows.raw.T[picked])
            try:
                if math.isnan(found := float(scorer(snapshot, X, y, **weighing))) and len(absent):
                    raise ValueError("The score is NaN.")  # which would pass for one that has stalled
            except ValueError as error:
                if not len(absent):
                    raise
                raise ValueError(
                    f"scoring={self.scoring!r} fails on the {len(y):,} rows that early stopping scores, which lack "
                    f"the class {absent.tolist()[0]!r}. Use scoring='loss', or pass X_val and y_val with every class."
                ) from error
            return found

        return score

    def _least_gain(self, scores: list[float], rows: ScoredRows) -> float:
        """`tol`, in the unit of the scores where that depends on the unit of y."""
        if self._classifies or (self._watches_loss() and self.loss == "gamma"):
            return self.tol
        if self._watches_loss() and self.loss == "poisson":  # whose loss lacks a term in y, and so has no size
            return self.tol * rows.mean_y
        return self.tol * max(abs(scores[0]), abs(scores[-1]))

    def _has_stalled(self, scores: list[float], rows: ScoredRows) -> bool:
        n = self.n_iter_no_change
        return len(scores) > n and not any(s > scores[-n - 1] + self._least_gain(scores, rows) for s in scores[-n:])

    def _watches_loss(self) -> bool:
        return isinstance(self.scoring, str) and self.scoring == "loss"

    def _boost(
        self, booster: Booster, model: Model, held: ScoredRows | None, histories: list[list[float]], stops: bool
    ) -> Model:
        """`histories` has the training scores and the validation scores, which gain those of the stages kept."""
        trees, done = list(model.trees), len(model.trees) // model.combination.n_groups
        scorers = [self._scorer(model, booster.rows, _SCORED_ROWS)] if stops else []
        scorers += [self._scorer(model, held, held.dataset.n_rows)] if held is not None else []
        scores = [[scorer(trees)] for scorer in scorers]  # the rows of a warm start may not be the earlier ones
        exponent = 2 * booster.rows.y_exponent if self._watches_loss() or not stops else 0
        bar: Any = nullcontext()
        if self.verbose:
            from tqdm.auto import tqdm

            bar = tqdm(total=self.max_iter, initial=done, desc="Boosting", unit="stage")
        with bar, np.errstate(over="ignore"):
            for _ in range(done, self.max_iter):
                trees += (stage := booster.grow_stage())
                if held is not None:
                    held.add(model, stage)
                for scorer, own in zip(scorers, scores, strict=True):
                    own.append(scorer(trees))
                if self.verbose:
                    name = "score" if held is None else "held-out score"
                    shown = np.ldexp(scores[-1][-1] if stops else -booster.rows.mean_loss(), exponent)
                    bar.set_postfix({name: f"{shown:.5g}"}, False)
                    bar.update()
                if stops and self._has_stalled(scores[-1], booster.rows):
                    break
            if not stops:
                return replace(model, trees=tuple(trees))
            first = 0 if done else 1  # a model has at least one stage
            deciding = np.nan_to_num(scores[-1][first:], nan=-np.inf)
            n_kept = first + int(np.flatnonzero(deciding == deciding.max())[-1])
            for history, own in zip(histories, scores, strict=False):
                history += np.ldexp(own[1 if history else 0 : n_kept + 1], exponent).tolist()
        return replace(model, trees=tuple(trees[: (done + n_kept) * model.combination.n_groups]))

    @documented(FITTING)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Add stages of trees until `max_iter`, or until the score stops rising.

        Returns
        -------
        self
        """
        self._check_parameters()
        earlier = self._earlier()
        if earlier is not None:
            earlier = with_levels_from(earlier, X, self.ordered_features)
        facts = {} if earlier is None else self._facts
        dataset = all_rows = self._checked_dataset(X, y, sample_weight, groups, earlier)
        recipe, plan = self._boosting_recipe(dataset), self._plan(dataset, earlier)
        costs = parameters.cost_matrix(self._setting("costs"), dataset.classes)
        seed = facts["seed"] if "seed" in facts else int(check_random_state(self.random_state).randint(2**31 - 1))
        dataset, held, stops = self._hold_out(dataset, (X_val, y_val, sample_weight_val), plan.loss, seed)
        histories = [np.asarray(facts.get(name, [])).tolist() for name in ("train_score_", "validation_score_")]
        with team_for(self.n_jobs, dataset.n_rows * len(dataset.schema.columns)) as team:
            dataset, recipe = with_derived(dataset, recipe, team, earlier.schema if earlier else None)
            model = earlier or Model(dataset.schema, (), dataset.classes, combination=plan.loss.start(dataset))
            booster = Booster(dataset, recipe, plan, model, seed, team)
            model = replace(model, schema=with_earlier_facts(booster.prepared.schema, earlier), costs=costs)
            scored = None if held is None else ScoredRows(held, model, plan.loss, team, booster.rows.y_exponent)
            model = self._boost(booster, model, scored, histories, stops)
        scores = {"train_score_": np.array(histories[0]), "validation_score_": np.array(histories[1])}
        return self._adopt(
            model, {"seed": seed, "do_early_stopping_": stops, **scores, **training_facts(model, all_rows)}
        )
