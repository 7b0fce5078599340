"""ID3 and C4.5: trees with a branch for each level, which divide a row that has a gap."""

from collections.abc import Mapping, Sequence
from typing import Any

from fasttree.estimators.base_tree import SingleTreeClassifier
from fasttree.learn.dataset import Dataset
from fasttree.model.kinds import KINDS
from fasttree.reference import documented
from fasttree.reference.estimators import MULTIWAY, OF_CLASSIFIERS, OF_TREES, TREES


class MultiwayClassifier(SingleTreeClassifier):
    def _check_target(self, dataset: Dataset, y: Any) -> None:
        self._check_one_output(dataset, y)


@documented(TREES, MULTIWAY, attributes=OF_CLASSIFIERS + OF_TREES)
class ID3Classifier(MultiwayClassifier):
    """Quinlan's ID3: the column of highest information gain, with a branch for each of its levels.

    A numeric column splits at its best midpoint. Zero gain does not stop growth. A row with a gap goes down every
    branch by its share. A branch with no rows predicts as its parent.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.ID3Classifier().fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["ID3Classifier"]

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        pruning: str | None = None,
        pruning_metric: str = "auto",
        cv: Any = 5,
        validation_fraction: float = 0.25,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        merge_leaves: bool = False,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        random_state: Any = None,
        on_unknown: str = "route",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(ID3Classifier, locals())


@documented(TREES, MULTIWAY, attributes=OF_CLASSIFIERS + OF_TREES)
class C45Classifier(MultiwayClassifier):
    """Quinlan's C4.5 as Weka's J48 runs it: gain ratio, the MDL correction and error-based pruning.

    ``subtree_raising=False`` is J48's -S, and ``pruning=None`` its -U. Weights count as numbers of rows.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 40, 60, 70, 80], "town": ["a", "a", "a", "b", "b", None]}
    >>> model = fasttree.C45Classifier().fit(X, ["no"] * 3 + ["yes"] * 3)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["C45Classifier"]

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = None,
        derived_features: str | Sequence[str] | None = None,
        pruning: str | None = "error_based",
        pruning_metric: str = "auto",
        cv: Any = 5,
        validation_fraction: float = 0.25,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        merge_leaves: bool = False,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        random_state: Any = None,
        on_unknown: str = "route",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(C45Classifier, locals())
