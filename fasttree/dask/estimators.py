"""The estimators for a cluster. Each is its single-machine namesake with another way to fit and to predict."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

from dask.base import is_dask_collection

from fasttree.dask import predicting
from fasttree.dask.budget import as_bytes
from fasttree.dask.growing import Draws, encoded_table
from fasttree.dask.partitions import Partition, aligned_partitions, empty_like
from fasttree.dask.shared_encoding import SharedEncoding, declared_outline, learn_encoding
from fasttree.dask.summaries import ReadSettings
from fasttree.dask.tasks import current_client
from fasttree.data.messages import Message, Parameter
from fasttree.estimators import parameters
from fasttree.estimators.base import Estimator, parameter_names
from fasttree.estimators.base_forest import Forest
from fasttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.estimators.forests import RandomForestClassifier, RandomForestRegressor
from fasttree.learn.bins import COARSE_BINS
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.learner import ROUNDING_TIE
from fasttree.learn.tree.pruning import weakest_links
from fasttree.model.model import Model
from fasttree.reference import documented
from fasttree.reference.estimators import (
    CLUSTER,
    CLUSTER_THREADS,
    FORESTS,
    OF_CLASSIFIERS,
    OF_FOREST_CLASSIFIERS,
    OF_FOREST_REGRESSORS,
    OF_TREES,
    REGRESSION,
    TREES,
)

Class = TypeVar("Class", bound=type["OnCluster"])

_DEFAULT_BINS = 255
_BUDGET_RULES: dict[str, list[parameters.Rule]] = {
    "memory_budget": [(lambda size: size is None or as_bytes(size) is not None, "None, bytes, or text such as '500MB'")]
}

# What one machine accepts and a cluster cannot honour, and what to do about it.
REFUSALS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "derived_features": (bool, "add such columns to the table first"),
    "criterion": (lambda value: value == "absolute_error", "medians do not add up. Use 'squared_error'"),
    "splitter": (lambda value: value != "best", "only each node's best split is searched for. Use 'best'"),
    "pruning": (lambda value: value is not None, "it needs the rows in one place. Use ccp_alpha, or a limit on size"),
    "teacher": (lambda value: value is not None, "it helps on small tables, which one machine holds. Leave it out"),
    "class_weight": (lambda value: value == "balanced_subsample", "classes are weighed once. Use 'balanced'"),
    "oob_score": (bool, "it keeps a prediction for every row. Score held-out rows with `score`"),
    "warm_start": (bool, "bins and levels are agreed anew in every fit. Fit all trees at once"),
    "n_jobs": (lambda value: value not in (None, -1), "Dask decides on threads. Set the workers' nthreads"),
}


class OnCluster(Estimator):
    _local_class: ClassVar[type[Estimator]]
    _refusals: ClassVar[Mapping[str, tuple[Callable[[Any], bool], str]]] = REFUSALS
    max_bins: Any

    def check_parameters(self) -> None:
        super().check_parameters()
        owner = type(self).__name__
        for name, (is_refused, reason) in self._refusals.items():
            if hasattr(self, name) and is_refused(value := getattr(self, name)):
                raise parameters.ParameterError(
                    Message(
                        "{owner} cannot honour {setting} on a cluster: {reason}.",
                        owner=owner,
                        setting=Parameter(name, value),
                        reason=reason,
                    )
                )

    def _survey(self, X: Any, y: Any, sample_weight: Any) -> tuple[list[Partition], SharedEncoding]:
        """Return the partitions, and the columns, bins and classes that suit them all."""
        partitions = aligned_partitions(X, y, sample_weight)
        outline = declared_outline(empty_like(X), self.categorical_features, self.ordered_features)
        current_client()
        n_bins, exact = int(self.max_bins or COARSE_BINS), self.max_bins is None
        reading = ReadSettings(outline, self.kind.classifies, self.class_weight, n_bins, exact, len(partitions))
        return partitions, learn_encoding(partitions, reading, balance_by_weight=self.kind.family == "forest")

    def to_local(self) -> Any:
        """The same fitted model as an ordinary estimator, which needs no Dask to predict, save, plot or export."""
        fitted = self.fitted_model()
        settings = {name: getattr(self, name) for name in parameter_names(self._local_class)}
        return self._local_class(**settings).set_fitted_model(fitted)

    def _how_to_predict(self) -> Mapping[str, Any]:
        owner = type(self).__name__
        parameters.check_parameters(owner, {"on_unknown": self.on_unknown}, self._rules)
        return {"strict": self.on_unknown == "error", "owner": owner}

    def _lazily(self, X: Any, method: str) -> Any:
        return predicting.predict_lazily(self._fitted(), X, method, **self._how_to_predict())

    def _predict(self, X: Any) -> Any:
        return self._lazily(X, "predict") if is_dask_collection(X) else super()._predict(X)

    def _predictions(self, X: Any) -> Any:
        return self._lazily(X, "predictions") if is_dask_collection(X) else super()._predictions(X)

    def _leaves(self, X: Any) -> Any:
        return self._lazily(X, "leaves") if is_dask_collection(X) else super()._leaves(X)

    def _paths(self, X: Any) -> list[Any]:
        if is_dask_collection(X):
            raise TypeError("decision_path needs rows in memory. Compute some, or use `apply`, which is lazy.")
        return super()._paths(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for a classifier and R² for a regressor. Partitions are scored on their workers."""
        if not is_dask_collection(X):
            return self.to_local().score(X, y, sample_weight)
        return predicting.score(self._fitted(), X, y, sample_weight, **self._how_to_predict())


class ClassifierOnCluster(OnCluster):
    def _by_output(self, predictions: Any) -> Any:
        model = self._fitted()
        if not is_dask_collection(predictions):
            return super()._by_output(predictions)
        outputs = [model.probabilities(predictions, k) for k in range(model.n_outputs)]
        return outputs if model.n_outputs > 1 else predictions

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`; minus infinity where that is 0."""
        if not is_dask_collection(X):
            return self.to_local().predict_log_proba(X)
        return self._by_output(self._predictions(X).map_blocks(predicting.logarithm))


class GrownByLevel(OnCluster):
    memory_budget: int | str | None
    ccp_alpha: float

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.check_parameters(type(self).__name__, {"memory_budget": self.memory_budget}, _BUDGET_RULES)

    def _grow(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        seeds_for: Callable[[TreeSettings, int], list[int]],
        draws: Draws | None,
    ) -> Model:
        """Return the trees before pruning. `seeds_for` is given the settings and the number of columns."""
        partitions, encoding = self._survey(X, y, sample_weight)
        settings = self._tree_settings(
            encoding.without_rows(), random_splits=False, n_trees=self._setting("n_estimators")
        )
        costs = parameters.cost_matrix(self._setting("costs"), encoding.classes)
        with encoded_table(partitions, encoding, settings, draws, self.memory_budget) as table:
            trees = table.grow(seeds_for(settings, len(encoding.schema.columns)), self.verbose)
        tie = ROUNDING_TIE if trees[0].value.dtype.kind == "f" and self.kind.family != "forest" else 0
        return Model(table.schema, tuple(trees), encoding.classes, costs, tie)

    def _pruned(self, model: Model) -> Model:
        if self.ccp_alpha == 0:
            return model
        return replace(model, trees=tuple(weakest_links(tree).at(self.ccp_alpha) for tree in model.trees))


class TreeOnCluster(GrownByLevel):
    def _seeds(self, settings: TreeSettings, n_columns: int) -> list[int]:
        return [parameters.tree_seed(self.random_state, settings, n_columns)]

    def _learn(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        validation: tuple[Any, Any, Any],
        groups: Any,
        times: Any,
        *,
        whole_path: bool = False,
    ) -> tuple[Model, dict[str, Any]]:
        self.check_parameters()
        if any(part is not None for part in validation):
            raise ValueError("X_val and y_val serve pruning on held-out rows, which a cluster does not offer.")
        model = self._grow(X, y, sample_weight, self._seeds, None)
        max_features = parameters.count_features(self._setting("max_features"), len(model.schema.columns))
        return model if whole_path else self._pruned(model), {"max_features_": max_features}


class ForestOnCluster(GrownByLevel, Forest):
    def _count_draws(self, n_rows: int, total_weight: float) -> int:
        n_draws = super()._count_draws(n_rows, total_weight)
        if n_draws > (most := max(2**31 - 1, 16 * n_rows)):
            raise ValueError(f"max_samples={self.max_samples} asks for {n_draws:,} draws; the limit is {most:,}.")
        return n_draws

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on the current client's cluster, each on rows from every partition."""
        self.check_parameters()
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples is only available if bootstrap=True.")
        seeds = self._draw_seeds(None)
        model = self._grow(
            X, y, sample_weight, lambda *_: seeds.tolist(), self._count_draws if self.bootstrap else None
        )
        return self._adopt(self._pruned(model), {"seeds": seeds, "bagging": None})


def _with_local_parameters(cls: Class) -> Class:
    """Give a class the constructor of its `_local_class`, with bins by default and a `memory_budget`."""
    local = inspect.signature(cls._local_class.__init__)
    listed = [p.replace(default=_DEFAULT_BINS) if p.name == "max_bins" else p for p in local.parameters.values()]
    budget = inspect.Parameter(
        "memory_budget", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=int | str | None
    )
    signature = local.replace(parameters=[*listed, budget])

    def __init__(self: OnCluster, *arguments: Any, **options: Any) -> None:
        bound = signature.bind(self, *arguments, **options)
        bound.apply_defaults()
        self._store(cls, bound.arguments)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    cls.__init__ = __init__  # type: ignore[assignment, method-assign]
    return cls


@documented(TREES, CLUSTER, CLUSTER_THREADS, attributes=OF_CLASSIFIERS + OF_TREES)
@_with_local_parameters
class DaskDecisionTreeClassifier(ClassifierOnCluster, TreeOnCluster, DecisionTreeClassifier):
    """A DecisionTreeClassifier that fits Dask arrays and data frames on the current client's cluster.

    Given those, `predict` and `apply` return lazy Dask arrays. `fit` refuses, by name, a parameter that a cluster
    cannot honour, such as `pruning`.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from fasttree.dask import DaskDecisionTreeClassifier
    >>> X = da.arange(200, chunks=100)[:, None]
    >>> with Client(processes=False, dashboard_address=None):
    ...     model = DaskDecisionTreeClassifier().fit(X, X[:, 0] >= 100)
    >>> model.to_local().predict([[3], [180]]).tolist()
    [False, True]
    """

    _local_class = DecisionTreeClassifier


@documented(TREES, REGRESSION, CLUSTER, CLUSTER_THREADS, attributes=OF_TREES)
@_with_local_parameters
class DaskDecisionTreeRegressor(TreeOnCluster, DecisionTreeRegressor):
    """A DecisionTreeRegressor that fits Dask arrays and data frames on the current client's cluster.

    Given those, `predict` and `apply` return lazy Dask arrays. `fit` refuses, by name, a parameter that a cluster
    cannot honour, such as `pruning`.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from fasttree.dask import DaskDecisionTreeRegressor
    >>> X = da.arange(200, chunks=100)[:, None]
    >>> with Client(processes=False, dashboard_address=None):
    ...     model = DaskDecisionTreeRegressor().fit(X, X[:, 0] // 100)
    >>> model.to_local().predict([[3], [180]]).tolist()
    [0.0, 1.0]
    """

    _local_class = DecisionTreeRegressor


@documented(TREES, FORESTS, CLUSTER, CLUSTER_THREADS, attributes=OF_FOREST_CLASSIFIERS)
@_with_local_parameters
class DaskRandomForestClassifier(ClassifierOnCluster, ForestOnCluster, RandomForestClassifier):
    """A RandomForestClassifier that fits Dask arrays and data frames on the current client's cluster.

    Given those, `predict` and `apply` return lazy Dask arrays. `fit` refuses, by name, a parameter that a cluster
    cannot honour, such as `oob_score`.

    A tree draws each row a Poisson number of times, which the seed and the row's place in the table decide.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from fasttree.dask import DaskRandomForestClassifier
    >>> X = da.arange(200, chunks=100)[:, None]
    >>> with Client(processes=False, dashboard_address=None):
    ...     model = DaskRandomForestClassifier(3, random_state=0).fit(X, X[:, 0] >= 100)
    >>> model.to_local().predict([[3], [180]]).tolist()
    [False, True]
    """

    _local_class = RandomForestClassifier


@documented(TREES, REGRESSION, FORESTS, CLUSTER, CLUSTER_THREADS, attributes=OF_FOREST_REGRESSORS)
@_with_local_parameters
class DaskRandomForestRegressor(ForestOnCluster, RandomForestRegressor):
    """A RandomForestRegressor that fits Dask arrays and data frames on the current client's cluster.

    Given those, `predict` and `apply` return lazy Dask arrays. `fit` refuses, by name, a parameter that a cluster
    cannot honour, such as `oob_score`.

    A tree draws each row a Poisson number of times, which the seed and the row's place in the table decide.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from fasttree.dask import DaskRandomForestRegressor
    >>> X = da.arange(200, chunks=100)[:, None]
    >>> with Client(processes=False, dashboard_address=None):
    ...     model = DaskRandomForestRegressor(3, random_state=0).fit(X, X[:, 0] // 100)
    >>> model.to_local().predict([[3], [180]]).tolist()
    [0.0, 1.0]
    """

    _local_class = RandomForestRegressor
