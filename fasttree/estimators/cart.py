"""CART: binary trees for classes and for numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

from fasttree.estimators.base import Regressor
from fasttree.estimators.single import SingleTree, SingleTreeClassifier


class DecisionTreeClassifier(SingleTreeClassifier):
    """A CART classification tree, with scikit-learn's parameters, methods and attributes.

    `criterion` is "gini", "entropy" or "log_loss". The parameters beyond scikit-learn's:

    - `categorical_features`: text and category columns are categorical; "all", or names, positions or a
      mask, add others.
    - `ordered_features`: columns of levels to cut once along their order. "from_dtype" takes ordered pandas
      and Arrow categories and polars Enums; `{column: [levels, lowest first]}` takes any.
    - `derived_features`: "calendar" adds the hour, weekday, day and month of dates; "pairs" adds a few
      comparisons, differences and ratios of two columns. A list takes both.
    - `categorical_split`: "auto" scores a column with over 10 levels on rows that did not choose its
      subset, so that it cannot win by chance; "exact" does not.
    - `max_bins`: None tries every threshold; 2 to 65,535 tries those between that many bins.
    - `pruning`: None, "pre", "reduced_error" (both on `validation_fraction` of the rows, or on `X_val`),
      "error_based" (with `confidence` and `subtree_raising`), or "cv" or "cv_1se" (with `cv`).
    - `pruning_metric`: what held-out rows are scored by: "error", "brier", "log_loss" or "cost".
    - `costs`: `{(actual, predicted): cost}`; `predict` then takes the class of least expected cost.
    - `on_unknown`: "route" treats an unseen level, or a gap in a column that had none, as missing;
      "error" refuses a row whose path tests one.
    - `n_jobs`: None uses every core. `verbose=1` shows a progress bar.
    """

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


class DecisionTreeRegressor(Regressor, SingleTree):
    """A CART regression tree, with scikit-learn's parameters, methods and attributes.

    `criterion` is "squared_error", "absolute_error" or "poisson"; "friedman_mse" is the first by another
    name. DecisionTreeClassifier describes the other parameters. Pruning scores by the criterion's loss.
    """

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


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A DecisionTreeClassifier that by default takes the best of one random split for each drawn column."""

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


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A DecisionTreeRegressor that by default takes the best of one random split for each column."""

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
