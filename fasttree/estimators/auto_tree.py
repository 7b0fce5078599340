"""The best small tree, with nothing to tune."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from fasttree.estimators import parameters
from fasttree.estimators.base import Regressor
from fasttree.estimators.base_tree import TreeClassifier, TreeEstimator, check_target_unit
from fasttree.estimators.ranges import PredictsRanges
from fasttree.learn.dataset import Dataset
from fasttree.learn.training_rows import training_summary
from fasttree.learn.tree.auto import learn_auto_tree
from fasttree.learn.tree.rates import weight_of_a_row, with_shrunk_rates
from fasttree.model.kinds import KINDS
from fasttree.model.model import Model
from fasttree.reference import documented
from fasttree.reference.estimators import AUTO_TREES, FITTING, OF_AUTO_TREES, OF_CLASSIFIERS, TREES

# What other trees have parameters for. Growing, `resplit` and `rank_splits` read them.
_NO_LIMITS = {
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_weight_fraction_leaf": 0.0,
    "min_impurity_decrease": 0.0,
    "categorical_split": "auto",
}


class AutoTreeEstimator(TreeEstimator):
    chosen_: dict[str, Any]

    def _setting(self, name: str, default: Any = None) -> Any:
        return super()._setting(name, _NO_LIMITS.get(name, default))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def _check_table(self, dataset: Dataset, y: Any) -> None:
        own, plain = type(self).__name__, self.kind.name.replace("Auto", "Decision")
        if dataset.source.is_sparse:
            raise TypeError(f"{own} takes no sparse matrix. Pass dense data, with X.toarray(), or use {plain}.")
        self._check_one_output(dataset, y)
        check_target_unit(dataset)

    @documented(FITTING)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Choose the tree's size by held-out rows, and search for the best tree of that size.

        Returns
        -------
        self
        """
        self.check_parameters()
        dataset = self._dataset(X, y, sample_weight, groups=groups, times=times)
        self._check_table(dataset, y)
        learned = learn_auto_tree(
            dataset,
            self._tree_settings(dataset, random_splits=False),
            parameters.repeatable_seed(self.random_state),
            costs=parameters.cost_matrix(self._setting("costs"), dataset.classes),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        attributes = {"chosen_": learned.chosen, **training_summary(learned.model, dataset)}
        if learned.cross_validation is not None:
            attributes["cv_results_"] = learned.cross_validation.as_table()
        return self._adopt(learned.model, attributes)

    def _with_recounted(self, model: Model, dataset: Dataset) -> Self:
        """Shrink the rates of a refitted or edited tree as those of the first fit were."""
        prior_weight = self.chosen_["shrinkage"] * weight_of_a_row(dataset.weights)
        return super()._with_recounted(with_shrunk_rates(model, prior_weight), dataset)


@documented(TREES, AUTO_TREES, attributes=OF_CLASSIFIERS + OF_AUTO_TREES)
class AutoTreeClassifier(TreeClassifier, AutoTreeEstimator):
    """The best small classification tree, with nothing to tune: what ``fasttree train`` grows with no flags.

    It searches for the tree that best follows small boosted models, and chooses its size by held-out rows. Each
    leaf's probabilities are shrunk toward its parent's, so that none is 0 or 1. Its counts are those of real rows.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"age": list(range(20, 80))}, ["no"] * 30 + ["yes"] * 30
    >>> model = fasttree.AutoTreeClassifier().fit(X, y)
    >>> model.get_n_leaves(), model.predict_proba([{"age": 75}]).round(2).tolist()
    (2, [[0.02, 0.98]])
    """

    kind = KINDS["AutoTreeClassifier"]

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = None,
        class_weight: Any = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        on_unknown: str = "route",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(AutoTreeClassifier, locals())


@documented(TREES, AUTO_TREES, attributes=OF_AUTO_TREES)
class AutoTreeRegressor(Regressor, PredictsRanges, AutoTreeEstimator):
    """The best small regression tree, with nothing to tune: what ``fasttree train`` grows with no flags.

    It searches for the tree that best follows small boosted models, and chooses its size by held-out rows. A target
    that is mostly 0 and never negative, such as a rate of claims, is fitted by the Poisson deviance.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"age": list(range(20, 80))}, [10] * 30 + [50] * 30
    >>> model = fasttree.AutoTreeRegressor().fit(X, y)
    >>> model.get_n_leaves(), model.predict([{"age": 75}]).tolist()
    (2, [50.0])
    """

    kind = KINDS["AutoTreeRegressor"]

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        on_unknown: str = "route",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(AutoTreeRegressor, locals())
