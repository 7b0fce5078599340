"""`tree_`: a fitted tree as programs written for scikit-learn walk it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.constants import MISSING_LEFT, MULTIWAY, SUBSET
from fasttree.model.model import Model

_NO_CHILD = -1
_UNDEFINED = -2


class NotBinaryNumericError(AttributeError, ValueError):
    pass


class TreeView:
    """A read-only view. Every tree has the sizes, but only one of binary splits on thresholds has the arrays."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tree = model.trees[0]

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        return TreeView, (self._model,)

    def _view(self, array: NDArray[Any], dtype: type) -> NDArray[Any]:
        categorical = np.flatnonzero(self._tree.route & (SUBSET | MULTIWAY))
        if len(categorical):
            name = self._model.schema.names[self._tree.feature[categorical[0]]]
            raise NotBinaryNumericError(
                "The arrays of tree_ describe only trees of binary splits on numeric thresholds, and this tree splits "
                f"on the levels of column {name!r}. Read it with export_nodes, or encode the column."
            )
        if (last := self._tree.feature.max()) >= self.n_features:
            raise NotBinaryNumericError(
                "The arrays of tree_ describe only splits on the columns of X, and this tree splits on the derived "
                f"column {self._model.schema.names[last]!r}. Read it with export_rules or export_nodes."
            )
        copy: NDArray[Any] = np.array(array, dtype=dtype)
        copy.flags.writeable = False
        return copy

    @property
    def node_count(self) -> int:
        return self._tree.n_nodes

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return self._tree.n_leaves

    @cached_property
    def max_depth(self) -> int:
        return self._tree.max_depth

    @property
    def n_features(self) -> int:
        return self._model.schema.n_inputs

    @property
    def n_outputs(self) -> int:
        return self._tree.n_outputs

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(list(map(len, self._model.classes)) or [1] * self.n_outputs, dtype=np.intp)

    @property
    def max_n_classes(self) -> int:
        return max(self._tree.n_classes, 1)

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return self._view(self._tree.first_child, np.intp)

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return self._view(np.where(self._tree.is_leaf, _NO_CHILD, self._tree.first_child + 1), np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return self._view(np.where(self._tree.is_leaf, _UNDEFINED, self._tree.feature), np.intp)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        return self._view(np.where(self._tree.is_leaf, _UNDEFINED, self._tree.threshold), np.float64)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        if self._model.blends:
            raise NotBinaryNumericError("ID3 and C4.5 send a missing value down every branch, not to one side.")
        return self._view((self._tree.route & MISSING_LEFT) > 0, np.uint8)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        return self._view(self._model.node_predictions.reshape(self.node_count, self.n_outputs, -1), np.float64)

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        return self._view(self._tree.impurities(), np.float64)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return self._view(np.rint(self._tree.rows.astype(np.float64)), np.intp)

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self._view(self._tree.weights(), np.float64)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The number of each row's leaf."""
        return self._model.leaves(self._model.encode(X), None)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix that marks the nodes from the root to each row's leaf."""
        return self._model.paths(self._model.encode(X), None)[0]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's entry of `value`, without the axis of outputs if there is one."""
        predictions = self._model.predictions(self._model.encode(X), None)
        return predictions if self.n_outputs == 1 else predictions.reshape(-1, self.n_outputs, self.max_n_classes)

    def compute_node_depths(self) -> NDArray[np.intp]:
        """Each node's depth, counting the root as 1."""
        return self._tree.depths().astype(np.intp) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        schema = self._model.schema
        if normalize:
            return schema.credited(self._tree.importances(len(schema.columns)))
        return schema.credited(self._tree.impurity_falls(len(schema.columns)))
