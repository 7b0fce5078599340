"""Random forests and extra trees."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fasttree.estimators import cart
from fasttree.estimators.base import Regressor
from fasttree.estimators.base_forest import Forest, ForestClassifier
from fasttree.model.kinds import KINDS
from fasttree.reference import documented
from fasttree.reference.estimators import FORESTS, OF_FOREST_CLASSIFIERS, OF_FOREST_REGRESSORS, REGRESSION, TREES


@documented(TREES, FORESTS, attributes=OF_FOREST_CLASSIFIERS)
class RandomForestClassifier(ForestClassifier):
    """The mean of CART classification trees on bootstrap samples, with scikit-learn's parameters and attributes.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.RandomForestClassifier(random_state=0).fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["RandomForestClassifier"]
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


@documented(TREES, REGRESSION, FORESTS, attributes=OF_FOREST_REGRESSORS)
class RandomForestRegressor(Regressor, Forest):
    """The mean of CART regression trees on bootstrap samples, with scikit-learn's parameters and attributes.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.RandomForestRegressor(random_state=0).fit(X, [10, 10, 10, 50, 50, 50])
    >>> model.predict([{"age": 75, "town": "b"}]).round(-1).tolist()
    [50.0]
    """

    kind = KINDS["RandomForestRegressor"]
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


@documented(TREES, FORESTS, attributes=OF_FOREST_CLASSIFIERS)
class ExtraTreesClassifier(ForestClassifier):
    """The mean of randomly split classification trees, by default each grown on all rows.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.ExtraTreesClassifier(random_state=0).fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["ExtraTreesClassifier"]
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


@documented(TREES, REGRESSION, FORESTS, attributes=OF_FOREST_REGRESSORS)
class ExtraTreesRegressor(Regressor, Forest):
    """The mean of randomly split regression trees, by default each grown on all rows.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.ExtraTreesRegressor(random_state=0).fit(X, [10, 10, 10, 50, 50, 50])
    >>> model.predict([{"age": 75, "town": "b"}]).round(-1).tolist()
    [50.0]
    """

    kind = KINDS["ExtraTreesRegressor"]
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
