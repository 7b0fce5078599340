"""Gradient boosting for classes and for numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from fasttree.estimators import parameters
from fasttree.estimators.base import Regressor
from fasttree.estimators.base_boosting import BoostingClassifier
from fasttree.estimators.hist_boosting import HistBoostingEstimator
from fasttree.model.kinds import KINDS
from fasttree.reference import documented
from fasttree.reference.estimators import BOOSTING, LOSS_PARAMETERS, OF_BOOSTING, OF_CLASSIFIERS, OTHER_NAMES, TREES


@documented(TREES, BOOSTING, attributes=OF_CLASSIFIERS + OF_BOOSTING, notes=OTHER_NAMES)
class HistGradientBoostingClassifier(BoostingClassifier, HistBoostingEstimator):
    """Gradient boosting for classes, with scikit-learn's parameters, methods and attributes.

    Parameters
    ----------
    loss : {"log_loss"}
        Logistic for two classes, and softmax for more.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.HistGradientBoostingClassifier(min_samples_leaf=1).fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["HistGradientBoostingClassifier"]
    _rules: ClassVar = {**parameters.BOOSTING_RULES, "loss": [parameters.one_of("log_loss")]}

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: str | bool = "auto",
        scoring: Any = "loss",
        validation_fraction: int | float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
        subsample: float = 1.0,
        splitter: str = "best",
        multi_strategy: str = "one_output_per_tree",
        offset_feature: str | int | None = None,
        ordered_features: Any = "from_dtype",
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        costs: Mapping[tuple[Any, Any], float] | None = None,
        on_unknown: str = "route",
        n_jobs: int | None = None,
    ) -> None:
        self._store(HistGradientBoostingClassifier, locals())


@documented(TREES, BOOSTING, LOSS_PARAMETERS, attributes=OF_BOOSTING, notes=OTHER_NAMES)
class HistGradientBoostingRegressor(Regressor, HistBoostingEstimator):
    """Gradient boosting for numbers, with scikit-learn's parameters, methods and attributes.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.HistGradientBoostingRegressor(min_samples_leaf=1).fit(X, [10, 10, 10, 50, 50, 50])
    >>> model.predict([{"age": 75, "town": "b"}]).round(-1).tolist()
    [50.0]
    """

    kind = KINDS["HistGradientBoostingRegressor"]
    _rules = parameters.BOOSTING_RULES

    def __init__(
        self,
        loss: str | Callable[..., Any] = "squared_error",
        *,
        quantile: float | None = None,
        power: float = 1.5,
        delta: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: str | bool = "auto",
        scoring: Any = "loss",
        validation_fraction: int | float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        subsample: float = 1.0,
        splitter: str = "best",
        multi_strategy: str = "one_output_per_tree",
        offset_feature: str | int | None = None,
        ordered_features: Any = "from_dtype",
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        on_unknown: str = "route",
        n_jobs: int | None = None,
    ) -> None:
        self._store(HistGradientBoostingRegressor, locals())
