"""What every forest shares."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fasttree.data.alerts import warn
from fasttree.data.tables import as_table
from fasttree.estimators import parameters
from fasttree.estimators.base import Classifier, parameter_names
from fasttree.estimators.base_tree import SingleTree
from fasttree.estimators.editable import Refittable
from fasttree.estimators.out_of_bag import out_of_bag_attributes
from fasttree.estimators.warm_start import like_earlier
from fasttree.learn.dataset import Dataset
from fasttree.learn.forest import Bagging, learn_forest
from fasttree.learn.training_rows import training_summary
from fasttree.model.file.withheld import with_levels_from, with_shared_levels
from fasttree.model.fitted import FittedModel
from fasttree.model.model import Model
from fasttree.model.threads import team_for
from fasttree.reference import documented
from fasttree.reference.estimators import FITTING

_NOT_FOR_TREES = ("class_weight", "verbose")  # the forest applies these itself


class Forest(Refittable):
    """A forest's attributes hold each tree's `seeds`, and the fields of the `bagging` that drew their rows."""

    _tree_class: ClassVar[type[SingleTree]]
    n_estimators: int
    bootstrap: bool
    max_samples: int | float | None
    oob_score: Any
    warm_start: bool
    ccp_alpha: float
    estimators_: list[SingleTree]
    _members: list[SingleTree]  # `estimators_` as it was when the model was made from it

    @property
    def estimator(self) -> SingleTree:
        return self._tree_class()

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that the forest hands to each tree."""
        own = parameter_names(type(self))
        return tuple(name for name in parameter_names(self._tree_class) if name in own and name not in _NOT_FOR_TREES)

    def _derived(self, model: Model, attributes: Mapping[str, Any]) -> dict[str, Any]:
        template = self._tree_class(**{name: getattr(self, name) for name in self.estimator_params})
        tree_attributes = {
            "max_features_": parameters.count_features(self._setting("max_features"), model.schema.n_inputs)
        }
        members = []
        for tree, seed in zip(model.trees, attributes["seeds"].tolist(), strict=True):
            member = object.__new__(self._tree_class)  # quicker than the constructor, for hundreds of trees
            given = vars(template) | {"random_state": seed}
            member.__dict__ = given | template._state_after_fit(replace(model, trees=(tree,)), given, tree_attributes)
            members.append(member)
        state = super()._derived(model, attributes)
        return {**state, "estimator_": self.estimator, "estimators_": members, "_members": copy.copy(members)}

    def _kept(self) -> FittedModel:
        fitted = super()._kept()
        return fitted if self.estimators_ == self._members else self._follow_edits(fitted)

    def _follow_edits(self, fitted: FittedModel) -> FittedModel:
        """Rebuild the model from `estimators_`, which programs change to thin or join forests."""
        models = [member._fitted() for member in self.estimators_ if hasattr(member, "_fitted_model")]
        model, *models = with_shared_levels([fitted.model, *models])
        if not models or len(models) < len(self.estimators_) or not all(map(model.is_alike, models)):
            raise ValueError(
                "estimators_ must hold fasttree trees, fitted on the forest's columns, levels and classes."
            )
        seeds = [
            member.random_state if parameters.is_integer(member.random_state) else 0 for member in self.estimators_
        ]
        model = replace(model, trees=tuple(member._fitted().trees[0] for member in self.estimators_))
        self._fitted_model = replace(fitted, model=model).with_attributes(seeds=np.array(seeds, dtype=np.int64))
        self._members = copy.copy(self.estimators_)
        return self._fitted_model

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy everything, with the attributes of single rows that a pickle leaves out for privacy."""
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(dict(vars(self)), memo)
        return twin

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self).copy()
        if self.__sklearn_is_fitted__():
            twin.estimators_ = list(self.estimators_)
        return twin

    def _count_draws(self, n_rows: int, total_weight: float) -> int:
        """The rows that each tree draws. A fraction is of the total weight, as if weights counted copies of rows."""
        if self.max_samples is None:
            return n_rows
        if not parameters.is_fraction(self.max_samples):
            return int(self.max_samples)
        n_draws, too_few = max(int(self.max_samples * total_weight), 1), max(10, n_rows ** (1 / 3))
        if n_draws < too_few:
            message = (
                f"max_samples={self.max_samples} of a total weight of {total_weight:g} is only {n_draws} row(s) for "
                "each tree. Give max_samples as an integer"
            )
            if self.max_samples * n_rows >= too_few:  # the unit of the weights is the cause
                raise ValueError(f"{message}, or scale the weights to a mean of 1.")
            warn(f"{message}.")
        return n_draws

    def _bagging(self, dataset: Dataset) -> Bagging:
        if not self.bootstrap:
            if self.max_samples is not None or self.oob_score:
                name = "oob_score" if self.oob_score else "max_samples"
                raise ValueError(f"{name} is only available if bootstrap=True.")
            return Bagging(dataset.n_rows, None, None, dataset.kept)
        n_draws = self._count_draws(dataset.n_rows, dataset.row_weights().sum())
        if n_draws >= 2**31:
            raise ValueError(f"max_samples={self.max_samples} asks for {n_draws:,} draws; the limit is {2**31 - 1:,}.")
        return Bagging(dataset.n_rows, n_draws, dataset.weights, dataset.kept)

    def _draw_seeds(self, earlier: Model | None) -> NDArray[np.int64]:
        n_earlier = 0 if earlier is None else len(earlier.trees)
        if self.n_estimators < n_earlier:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to len(estimators_)={n_earlier} when "
                "warm_start==True"
            )
        if self.n_estimators == n_earlier:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        # A generator carries on where it was; an integer starts the same sequence again.
        skipped = n_earlier if parameters.is_integer(self.random_state) else 0
        size = skipped + self.n_estimators - n_earlier
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=size, dtype=np.int64)[skipped:]
        return seeds if earlier is None else np.concatenate([self._kept().attributes["seeds"], seeds])

    @documented(FITTING)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees; with `warm_start`, only those that the forest still lacks.

        Returns
        -------
        self
        """
        self.check_parameters()
        balance_each = self.class_weight == "balanced_subsample" and self.bootstrap
        table, earlier = as_table(X), self._earlier()
        if balance_each:  # each tree weighs the classes of its own sample
            dataset = self._dataset(table, y, sample_weight, class_weight=None)
        else:
            dataset = self._dataset(table, y, sample_weight)
        if earlier is not None:
            earlier = with_levels_from(earlier, table, self.ordered_features)
            dataset = like_earlier(dataset, table, earlier, type(self).__name__)
        settings = self._tree_settings(
            dataset, random_splits=self.estimator._setting("splitter") == "random", n_trees=self.n_estimators
        )
        costs = parameters.cost_matrix(self._setting("costs"), dataset.classes)
        bagging = self._bagging(dataset)
        seeds = self._draw_seeds(earlier)
        attributes = {"seeds": seeds, "bagging": bagging.fields()}
        with team_for(self.n_jobs, dataset.n_rows * len(dataset.schema.columns) * self.n_estimators) as team:
            model, learner = learn_forest(
                dataset,
                settings,
                bagging,
                seeds.tolist(),
                team,
                balance_each=balance_each,
                ccp_alpha=self.ccp_alpha,
                costs=costs,
                earlier=earlier,
                verbose=self.verbose,
            )
            if self.oob_score:
                attributes |= out_of_bag_attributes(model, learner, seeds.tolist(), self.oob_score, table.n_rows, team)
        return self._adopt(model, attributes | training_summary(model, learner.dataset))

    def predict(self, X: Any) -> NDArray[Any]:
        """The trees' mean value; or by their mean probabilities, the most probable or least costly class."""
        return self._predict(X)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The number of each row's leaf in each tree, as (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix that marks each row's nodes in all trees, and where each tree's columns start."""
        from scipy.sparse import hstack

        paths = self._paths(X)
        return hstack(paths).tocsr(), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows that each tree drew, worked out again from its seed."""
        attributes = self._kept().attributes
        if attributes.get("bagging") is None:
            raise AttributeError(
                "This forest does not keep the rows that each tree drew: it is from a cluster or from refit, or it "
                "had weights and was saved without them. Read estimators_samples_ after fit, before saving."
            )
        bagging = Bagging(**attributes["bagging"])
        return [bagging.user_rows(seed) for seed in attributes["seeds"].tolist()]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __bool__(self) -> bool:
        return True  # or `if forest:` would ask an unfitted one for its length


class ForestClassifier(Classifier, Forest):
    _rules = parameters.FOREST_CLASSIFIER_RULES

    def predict_proba(self, X: Any) -> Any:
        """(rows, classes): the mean over the trees of the class shares. A list of these for several outputs."""
        return self._by_output(self._predictions(X))
