"""The estimator that the flags ask for, with defaults that give a tree which a person can read."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import fasttree
from fasttree.cli.arguments import UsageError, refuse_given
from fasttree.cli.inputs import Rows, levels_of
from fasttree.cli.labels import parse_costs
from fasttree.cli.splits import Splitter
from fasttree.cli.study import Study
from fasttree.estimators.base import parameter_names

READABLE_LEAVES = 32
FORESTS = ("forest", "extra-trees")
SIZE_FLAGS = ("max_depth", "max_leaf_nodes", "min_samples_split", "min_samples_leaf", "min_impurity_decrease")

_TOO_FEW_TO_HOLD_OUT = 50
_FAMILIES = {"cart": "DecisionTree", "id3": "ID3", "c45": "C45", "forest": "RandomForest", "extra-trees": "ExtraTrees"}
_BY_CROSS_VALIDATION, _ON_HELD_OUT_ROWS = ("cv", "cv_1se"), ("pre", "reduced_error")
_METHODS_OF = {  # the pruning methods that use a flag; given alone, it chooses the last
    "confidence": ("error_based",),
    "subtree_raising": ("error_based",),
    "validation_fraction": _ON_HELD_OUT_ROWS,
    "cv": _BY_CROSS_VALIDATION,
    "pruning_metric": (*_ON_HELD_OUT_ROWS, *_BY_CROSS_VALIDATION),
}
_PARAMETER_FLAGS = (
    *SIZE_FLAGS,
    *_METHODS_OF,
    *("criterion", "max_features", "max_bins", "categorical_split", "n_estimators", "max_samples", "class_weight"),
    *("pruning", "ccp_alpha", "costs", "on_unknown", "random_state", "n_jobs"),
)


@dataclass(frozen=True)
class Trainer:
    kind: type
    parameters: dict[str, Any]
    capped: bool = False  # by default, to stay readable

    def changed(self, **parameters: Any) -> "Trainer":
        return replace(self, parameters=self.parameters | parameters)

    def small_tree(self, classifies: bool, **size: int) -> "Trainer":
        """An unpruned CART tree under the same costs."""
        shared = {
            name: self.parameters[name]
            for name in ("costs", "n_jobs", "categorical_features")
            if name in self.parameters
        }
        return Trainer(estimator_class("cart", classifies), shared | size)

    def fit(self, rows: Rows, splitter: Splitter | None = None) -> Any:
        """Pruning holds rows out as the score does, or it would keep what only works within a group or a time."""
        estimator, validation = self.kind(**self.parameters), {}
        method, count = self.parameters.get("pruning"), getattr(estimator, "cv", 0)
        if splitter is not None and (splitter.by == "chance" or splitter.n_units < 2):
            splitter = None
        if method in _BY_CROSS_VALIDATION + _ON_HELD_OUT_ROWS and len(rows) < 2:
            estimator.pruning = None
        elif method in _BY_CROSS_VALIDATION:
            estimator.cv = splitter.folds(count) if splitter else min(count, len(rows))
        elif method in _ON_HELD_OUT_ROWS and splitter:
            rows, held = map(rows.take, splitter.holdout(estimator.validation_fraction))
            validation = {"X_val": held.X, "y_val": held.y, "sample_weight_val": held.weights}
        if "costs" in self.parameters:  # a rare class may be absent from these rows
            present = set(levels_of(rows.y))
            estimator.costs = {pair: cost for pair, cost in estimator.costs.items() if present >= set(pair)}
        estimator.fit(rows.X, rows.y, rows.weights, **validation)
        if count:
            estimator.cv = count  # row numbers have no place in a saved model
        return estimator


def estimator_class(algorithm: str, classifies: bool) -> type:
    return getattr(fasttree, _FAMILIES[algorithm] + ("Classifier" if classifies else "Regressor"))


def task_of(arguments: Namespace) -> str:
    """The task, where other flags leave no choice."""
    if arguments.task == "regression":
        if arguments.algorithm in ("id3", "c45"):
            raise UsageError(f"--algorithm {arguments.algorithm} predicts classes only. Use cart or a forest.")
        refuse_given(arguments, ["costs", "class_weight"], "is for classification")
    if arguments.task == "auto" and arguments.criterion is not None:
        return "classification" if arguments.criterion in ("gini", "entropy", "log-loss") else "regression"
    return "classification" if arguments.task == "auto" and arguments.costs else arguments.task


def given_parameters(arguments: Namespace, study: Study) -> tuple[type, dict[str, Any]]:
    """The estimator's class, and the parameters that the flags set."""
    if not study.classifies and arguments.algorithm in ("id3", "c45"):
        raise ValueError(
            f"--algorithm {arguments.algorithm} predicts classes, and {study.target!r} looks like a quantity. Use cart "
            "or a forest, or give --task classification."
        )
    kind = estimator_class(arguments.algorithm, study.classifies)
    foreign = [name for name in _PARAMETER_FLAGS if name not in parameter_names(kind)]
    task = "" if study.classifies else " in regression"
    refuse_given(arguments, foreign, f"does not apply to --algorithm {arguments.algorithm}{task}")
    given = {name: value for name in _PARAMETER_FLAGS if (value := getattr(arguments, name)) is not None}
    given = {name: value.replace("-", "_") if isinstance(value, str) else value for name, value in given.items()}
    if given.get("pruning") == "none":
        given["pruning"] = None
    if "costs" in given:
        given["costs"] = parse_costs(given["costs"], levels_of(study.table[study.target]))
    elif given.get("pruning_metric") == "cost":
        raise UsageError("--pruning-metric cost needs --cost.")
    if "max_samples" in given:
        given["bootstrap"] = True
    if study.categorical:
        given["categorical_features"] = study.categorical
    return kind, given


def _default_pruning(algorithm: str, given: dict[str, Any], study: Study) -> str | None:
    implied = [methods[-1] for name, methods in _METHODS_OF.items() if name in given]
    if implied:
        return implied[0]
    if algorithm == "c45":
        return "error_based"
    if "ccp_alpha" in given:
        return None
    if study.table.num_rows >= _TOO_FEW_TO_HOLD_OUT:
        # Stretches of time differ so much that one standard error between them would prune away a real effect.
        return "cv" if "split_by_time" in study.parts else "cv_1se"
    # On so few rows the standard error is so wide that only the root would be left.
    return None if algorithm == "id3" else "error_based" if study.classifies else "cv"


def make_trainer(arguments: Namespace, study: Study) -> Trainer:
    kind, given = given_parameters(arguments, study)
    if arguments.algorithm in FORESTS:
        return Trainer(kind, given)
    method = given["pruning"] if "pruning" in given else _default_pruning(arguments.algorithm, given, study)
    unused = [name for name, methods in _METHODS_OF.items() if method not in methods]
    unused += ["ccp_alpha"] * (method in _BY_CROSS_VALIDATION)
    refuse_given(arguments, unused, f"does not apply to --pruning {(method or 'none').replace('_', '-')}")
    defaults: dict[str, Any] = {"pruning": method}
    if "costs" in given and method in _BY_CROSS_VALIDATION:
        defaults["pruning_metric"] = "cost"
    capped = arguments.algorithm == "cart" and not given.keys() & {*SIZE_FLAGS, "pruning", "ccp_alpha"}
    if capped:
        n_classes = len(levels_of(study.table[study.target])) if study.classifies else 0
        defaults["max_leaf_nodes"] = max(READABLE_LEAVES, 2 * n_classes)
    return Trainer(kind, defaults | given, capped)
