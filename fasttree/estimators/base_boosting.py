"""What all boosting estimators share: the rows that they take, raw scores and stages."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, column_or_1d

from fasttree.data.derived import with_derived_columns
from fasttree.data.tables import as_table
from fasttree.estimators.base import Classifier, Estimator
from fasttree.estimators.cart import DecisionTreeRegressor
from fasttree.estimators.warm_start import like_earlier
from fasttree.kernels.table.source import Source
from fasttree.learn.boosting.rows import starting_scores
from fasttree.learn.dataset import Dataset
from fasttree.learn.settings import check_room_for_scores
from fasttree.model.model import Model


class BoostingEstimator(Estimator):
    _known: tuple[Any, NDArray[np.float64]] | None = None  # for a scorer: an X whose raw scores are at hand

    __metadata_request__fit: ClassVar = {"groups": False, "times": False}

    def _takes_several_outputs(self) -> bool:
        return isinstance(self, RegressorMixin) and self._setting("multi_strategy") == "multi_output_tree"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.target_tags.multi_output = self._takes_several_outputs()
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def _derived(self, model: Model, attributes: Mapping[str, Any]) -> dict[str, Any]:
        categorical = np.array([column.kind == "category" for column in model.schema.inputs.columns])
        return super()._derived(model, attributes) | {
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
            source = self._encode(model, X)
            return starting_scores(np.array(model.combination.start), source.n_rows, model.offsets(source)).T.copy()
        return self._on_rows(model.raw_scores, X)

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

    def _check_outputs(self, dataset: Dataset) -> None:
        name = type(self).__name__
        if dataset.y.shape[1] > 1 and not self._takes_several_outputs():
            mend = ""
            if not dataset.classes and self._setting("multi_strategy"):
                mend = ", or set multi_strategy='multi_output_tree'"
            raise ValueError(f"{name} takes a y of one column, not {dataset.y.shape[1]}. Fit a model for each{mend}.")

    def _checked_dataset(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, earlier: Model | None
    ) -> Dataset:
        table, name = as_table(X), type(self).__name__
        dataset = self._dataset(table, y, sample_weight, groups=groups, times=times)
        if dataset.source.is_sparse:
            raise TypeError(f"A sparse matrix is not supported by {name}. Pass dense data, with X.toarray().")
        self._check_outputs(dataset)
        if len(getattr(y, "shape", ())) == 2 and not self._takes_several_outputs():
            column_or_1d(dataset.y, warn=True)
        check_room_for_scores(dataset.n_rows, dataset.n_classes)
        return dataset if earlier is None else like_earlier(dataset, table, earlier, name)


def _decisions(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    return raw[:, 0] if raw.shape[1] == 1 else raw


class BoostingClassifier(Classifier, BoostingEstimator):
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(rows, classes): the probability of each class."""
        return self._predictions(X)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The raw scores: for two classes the log odds of the second, and otherwise one for each class."""
        return _decisions(self._raw_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """What `predict_proba` would give after each stage."""
        return map(self._fitted().linked, self._staged_raw_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """What `decision_function` would give after each stage."""
        return map(_decisions, self._staged_raw_scores(X))
