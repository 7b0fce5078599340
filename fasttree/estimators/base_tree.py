"""What every single tree shares, whatever its algorithm."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Bunch, estimator_html_repr, metadata_routing

from fasttree.data.alerts import warn
from fasttree.data.messages import Message, Parameter
from fasttree.data.targets import SMALLEST_TARGET
from fasttree.estimators import held_out, parameters
from fasttree.estimators.base import Classifier
from fasttree.estimators.editable import Steerable
from fasttree.estimators.parameters import BY_CROSS_VALIDATION, ON_HELD_OUT_ROWS
from fasttree.estimators.teachers import make_teacher
from fasttree.export.tree_view import TreeView
from fasttree.learn import holdout
from fasttree.learn.coded_scan import given_bins
from fasttree.learn.dataset import Dataset
from fasttree.learn.training_rows import training_summary
from fasttree.learn.tree.learner import Pruning, learn_tree
from fasttree.learn.tree.pruning import weakest_links, with_merged_leaves
from fasttree.model.model import Model
from fasttree.model.short_thresholds import with_short_thresholds
from fasttree.reference import documented
from fasttree.reference.estimators import FITTING


def check_target_unit(dataset: Dataset) -> None:
    """Refuse to compare trees by squared errors that are all 0 in float64."""
    if not dataset.classes and 0 < np.ptp(dataset.y) < SMALLEST_TARGET:
        raise ValueError(
            f"y varies by less than {SMALLEST_TARGET:g}, which is too little to compare the errors of trees by. "
            "Rescale it."
        )


class TreeEstimator(Steerable):
    """What a fitted tree does, however it was learned."""

    # Groups or times that are routed to a splitter come here too only on request.
    __metadata_request__fit: ClassVar = {"groups": False, "times": False}
    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    def _check_one_output(self, dataset: Dataset, y: Any) -> None:
        if dataset.y.shape[1] > 1:
            raise ValueError(
                f"y should be a 1d array: {type(self).__name__} takes one output, not {dataset.y.shape[1]}."
            )
        if len(getattr(y, "shape", ())) == 2:
            warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)

    def _derived(self, model: Model, attributes: Mapping[str, Any]) -> dict[str, Any]:
        return {**super()._derived(model, attributes), "tree_": TreeView(model)}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The value or the class for each row: the most probable, or with `costs` the least costly."""
        return self._predict(X)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """The number of each row's leaf; for a row that a gap divides, the leaf with its largest share."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse (rows, nodes) matrix that marks the nodes from the root to each row's leaf."""
        return self._paths(X)[0]

    def _repr_html_(self) -> str | None:
        """A picture of the tree; until there is one, scikit-learn's diagram."""
        if get_config()["display"] != "diagram":
            return None
        if not self.__sklearn_is_fitted__():
            return estimator_html_repr(self)
        from fasttree.export.plot.notebook import tree_html

        return tree_html(self._fitted(), repr(self))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({} if html is None else {"text/html": html})

    def get_depth(self) -> int:
        return self._fitted().trees[0].max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves, empty branches included."""
        return self._fitted().trees[0].n_leaves


class SingleTree(TreeEstimator):
    """A tree that is grown and pruned as its parameters say."""

    pruning: str | None
    pruning_metric: str
    ccp_alpha: float
    cv: Any
    validation_fraction: float
    merge_leaves: bool = False  # regressors have none
    teacher: Any = None  # only decision trees have one

    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED, "groups": False, "times": False}

    def _check_target(self, dataset: Dataset, y: Any) -> None:
        """Refuse targets that the algorithm cannot take."""

    def _checked_dataset(self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any) -> Dataset:
        self.check_parameters()
        dataset = self._dataset(X, y, sample_weight, groups=groups, times=times)
        self._check_target(dataset, y)
        if self.pruning or self.teacher is not None or self._setting("splitter") == "lookahead":
            check_target_unit(dataset)
        return dataset

    def _metric(self) -> str:
        has_costs = self._setting("costs") is not None
        if self.pruning_metric == "cost" and not has_costs:
            raise ValueError(
                Message(
                    "`pruning_metric='cost'` needs {costs}.",
                    costs=Parameter("costs", words="costs={(actual, predicted): cost}"),
                )
            )
        if self.pruning_metric != "auto" or not self.kind.classifies:
            return self.pruning_metric
        if self.pruning in BY_CROSS_VALIDATION:
            return "brier"
        return "cost" if has_costs else "error"

    def _check_error_based(self, dataset: Dataset) -> None:
        if dataset.y.shape[1] > 1 or self._setting("monotonic_cst") is not None:
            raise ValueError(
                Message(
                    "`pruning='error_based'` works for one output and no `monotonic_cst`. "
                    "Choose another pruning method."
                )
            )
        if self._setting("confidence") > 0.5:
            warn("With a confidence above 0.5, errors are taken as they were in training, and little is pruned.")

    def _plan_pruning(
        self, dataset: Dataset, X: Any, y: Any, validation: tuple[Any, Any, Any], groups: Any, ccp_alpha: float
    ) -> tuple[Dataset, Pruning]:
        """Return the rows to grow on, and how to prune."""
        method, given = self.pruning, any(part is not None for part in validation)
        if given and method not in ON_HELD_OUT_ROWS:
            raise ValueError(f"X_val and y_val are used by pruning='pre' and 'reduced_error' only, not by {method!r}.")
        rows, folds = None, []
        if given:
            rows = held_out.given_rows(dataset, *validation, type(self).__name__)
        elif method in ON_HELD_OUT_ROWS:
            fold = holdout.set_aside(dataset, self.validation_fraction, held_out.holdout_seed(self.random_state))
            dataset, rows = dataset.take(fold.train), dataset.take(fold.test)
        elif method in BY_CROSS_VALIDATION:
            if ccp_alpha > 0:
                raise ValueError(
                    f"pruning={method!r} chooses ccp_alpha itself. Leave ccp_alpha at 0, or pruning at None."
                )
            folds = held_out.folds_of_cv(dataset, self.cv, X, y, self.random_state, groups)
        elif method == "error_based":
            self._check_error_based(dataset)
        confidence, raising = self._setting("confidence", 0.25), self._setting("subtree_raising", True)
        return dataset, Pruning(method, self._metric(), confidence, bool(raising), ccp_alpha, rows, folds)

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
        """Return the model and its attributes. With `whole_path`, it stops before cost-complexity pruning."""
        dataset = self._checked_dataset(X, y, sample_weight, groups, times)
        whole, n_columns = dataset, len(dataset.schema.columns)
        settings = self._tree_settings(dataset, random_splits=self._setting("splitter") == "random")
        if whole_path and self.pruning in BY_CROSS_VALIDATION:
            plan = Pruning()
        else:
            dataset, plan = self._plan_pruning(dataset, X, y, validation, groups, 0 if whole_path else self.ccp_alpha)
        seed = parameters.tree_seed(self.random_state, settings, n_columns)
        costs = parameters.cost_matrix(self._setting("costs"), dataset.classes)
        teacher = make_teacher(self, X, dataset)
        model, found = learn_tree(
            dataset, settings, plan, seed=seed, costs=costs, teacher=teacher, n_jobs=self.n_jobs, verbose=self.verbose
        )
        if self.merge_leaves and not whole_path:
            model = with_merged_leaves(model)
        if not given_bins(whole.source):  # bins do not tell how far a threshold may move
            model = with_short_thresholds(model, whole.source)
        max_features = parameters.count_features(self._setting("max_features"), n_columns)
        attributes = {"max_features_": max_features, **training_summary(model, whole)}
        if found is not None:
            attributes |= {"ccp_alpha_": found.alpha, "cv_results_": found.as_table()}
        return model, attributes

    @documented(FITTING)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Self:
        """Grow the tree, and prune it as the parameters say.

        Returns
        -------
        self
        """
        model, attributes = self._learn(X, y, sample_weight, (X_val, y_val, sample_weight_val), groups, times)
        return self._adopt(model, attributes)

    def cost_complexity_pruning_path(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Bunch:
        """`ccp_alphas` at which the tree loses a subtree, and the total leaf `impurities` after each."""
        model, _ = self._learn(X, y, sample_weight, (X_val, y_val, sample_weight_val), groups, times, whole_path=True)
        path = weakest_links(model.trees[0]).path
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)


class TreeClassifier(Classifier, TreeEstimator):
    __metadata_request__predict_proba: ClassVar = {"check_input": metadata_routing.UNUSED}

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """(rows, classes): the class shares in each row's leaf. A list of these for several outputs."""
        return self._by_output(self._predictions(X))


class SingleTreeClassifier(TreeClassifier, SingleTree):
    """A classification tree that is grown and pruned as its parameters say."""
