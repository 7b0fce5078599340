"""CART: binary trees for classes and for numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

from fasttree.estimators.base import Regressor
from fasttree.estimators.base_tree import SingleTree, SingleTreeClassifier
from fasttree.model.kinds import KINDS
from fasttree.reference import documented
from fasttree.reference.estimators import OF_CLASSIFIERS, OF_TREES, REGRESSION, TREES


@documented(TREES, attributes=OF_CLASSIFIERS + OF_TREES)
class DecisionTreeClassifier(SingleTreeClassifier):
    """A CART classification tree, with scikit-learn's parameters, methods and attributes.

    It takes text, dates and gaps as they are, and splits a column of levels into two subsets. For a tree to read,
    start with ``pruning="cv_1se"``.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.DecisionTreeClassifier().fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["DecisionTreeClassifier"]

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        teacher: Any = None,
        pruning: str | None = None,
        pruning_metric: str = "auto",
        cv: Any = 5,
        validation_fraction: float = 0.25,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        merge_leaves: bool = False,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        on_unknown: str = "route",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(DecisionTreeClassifier, locals())


@documented(TREES, REGRESSION, attributes=OF_TREES)
class DecisionTreeRegressor(Regressor, SingleTree):
    """A CART regression tree, with scikit-learn's parameters, methods and attributes.

    It takes text, dates and gaps as they are, and splits a column of levels into two subsets.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.DecisionTreeRegressor().fit(X, [10, 10, 10, 50, 50, 50])
    >>> model.predict([{"age": 75, "town": "b"}]).round(-1).tolist()
    [50.0]
    """

    kind = KINDS["DecisionTreeRegressor"]

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        teacher: Any = None,
        pruning: str | None = None,
        pruning_metric: str = "auto",
        cv: Any = 5,
        validation_fraction: float = 0.25,
        on_unknown: str = "route",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(DecisionTreeRegressor, locals())


@documented(TREES, attributes=OF_CLASSIFIERS + OF_TREES)
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A DecisionTreeClassifier that by default takes the best of one random split for each drawn column.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.ExtraTreeClassifier(random_state=0).fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["ExtraTreeClassifier"]

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        pruning: str | None = None,
        pruning_metric: str = "auto",
        cv: Any = 5,
        validation_fraction: float = 0.25,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        merge_leaves: bool = False,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        on_unknown: str = "route",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(ExtraTreeClassifier, locals())


@documented(TREES, REGRESSION, attributes=OF_TREES)
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A DecisionTreeRegressor that by default takes the best of one random split for each column.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.ExtraTreeRegressor(random_state=0).fit(X, [10, 10, 10, 50, 50, 50])
    >>> model.predict([{"age": 75, "town": "b"}]).round(-1).tolist()
    [50.0]
    """

    kind = KINDS["ExtraTreeRegressor"]

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        categorical_split: str = "auto",
        max_bins: int | None = None,
        pruning: str | None = None,
        pruning_metric: str = "auto",
        cv: Any = 5,
        validation_fraction: float = 0.25,
        on_unknown: str = "route",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(ExtraTreeRegressor, locals())
