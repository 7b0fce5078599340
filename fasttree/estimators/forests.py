"""Random forests and extra trees."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fasttree.estimators import cart
from fasttree.estimators.base import Regressor
from fasttree.estimators.ensemble import Forest, ForestClassifier


class RandomForestClassifier(ForestClassifier):
    """The mean of CART trees grown on bootstrap samples, with scikit-learn's parameters and attributes.

    With `bootstrap=True`, row and class weights set the chances of a draw and are not applied again.
    DecisionTreeClassifier describes `categorical_features`, `ordered_features`, `derived_features`,
    `categorical_split`, `max_bins`, `costs` and `n_jobs`. The forest is the same for any `n_jobs`.
    """

    _tree_class = cart.DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        on_unknown: str = "route",
    ) -> None:
        self._store(RandomForestClassifier, locals())


class RandomForestRegressor(Regressor, Forest):
    """RandomForestClassifier's counterpart for numbers."""

    _tree_class = cart.DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        on_unknown: str = "route",
    ) -> None:
        self._store(RandomForestRegressor, locals())


class ExtraTreesClassifier(ForestClassifier):
    """A RandomForestClassifier of randomly split trees, by default each grown on all rows."""

    _tree_class = cart.ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        on_unknown: str = "route",
    ) -> None:
        self._store(ExtraTreesClassifier, locals())


class ExtraTreesRegressor(Regressor, Forest):
    """ExtraTreesClassifier's counterpart for numbers."""

    _tree_class = cart.ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        on_unknown: str = "route",
    ) -> None:
        self._store(ExtraTreesRegressor, locals())
