"""The estimator that the flags ask for, with defaults that give a tree which a person can read."""

from argparse import Namespace
from typing import Any

import fasttree
from fasttree.assess.stronger_models import boosted_leaf_rows
from fasttree.cli.flags import UsageError, refuse_given
from fasttree.cli.inputs import levels_of
from fasttree.cli.labels import parse_costs
from fasttree.cli.training_table import TrainingTable
from fasttree.estimators.base import parameter_names
from fasttree.estimators.parameters import BY_CROSS_VALIDATION, ON_HELD_OUT_ROWS
from fasttree.learn.tree.lookahead import MAX_LEAVES

READABLE_LEAVES = 32
FORESTS = ("forest", "extra-trees")
SIZE_FLAGS = ("max_depth", "max_leaf_nodes", "min_samples_split", "min_samples_leaf", "min_impurity_decrease")

_TOO_FEW_TO_HOLD_OUT = 50
_MOST_STAGES = 1000
_FAMILIES = {
    "auto": "DecisionTree",
    "cart": "DecisionTree",
    "id3": "ID3",
    "c45": "C45",
    "forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "boosting": "HistGradientBoosting",
}
_METHODS_OF = {  # the pruning methods that use a flag; given alone, it chooses the last
    "confidence": ("error_based",),
    "subtree_raising": ("error_based",),
    "validation": ON_HELD_OUT_ROWS,
    "validation_fraction": ON_HELD_OUT_ROWS,
    "cv": BY_CROSS_VALIDATION,
    "pruning_metric": (*ON_HELD_OUT_ROWS, *BY_CROSS_VALIDATION),
}
_PARAMETER_FLAGS = (
    *SIZE_FLAGS,
    *(name for name in _METHODS_OF if name != "validation"),
    "derived_features",
    *("criterion", "max_features", "max_bins", "categorical_split", "n_estimators", "max_samples", "class_weight"),
    *("loss", "quantile", "learning_rate", "l2_regularization", "early_stopping"),
    *("splitter", "teacher", "merge_leaves"),
    *("pruning", "ccp_alpha", "costs", "on_unknown", "random_state", "n_jobs"),
)
_LEFT_TO_THE_USER = ("derived_features", "costs", "on_unknown", "random_state", "n_jobs")
_CHOSEN_BY_AUTO = (*(name for name in _PARAMETER_FLAGS if name not in _LEFT_TO_THE_USER), "validation", "scheduler")


def algorithm_of(arguments: Namespace) -> str:
    if arguments.algorithm == "auto":
        refuse_given(arguments, _CHOSEN_BY_AUTO, "cannot be used with --algorithm auto. Name another, such as cart")
    is_told_how = any(getattr(arguments, name) is not None for name in _CHOSEN_BY_AUTO)
    return arguments.algorithm or ("cart" if is_told_how else "auto")


def task_of(arguments: Namespace) -> str:
    """The task, where other flags leave no choice."""
    if arguments.task == "regression":
        if arguments.algorithm in ("id3", "c45"):
            raise UsageError(f"--algorithm {arguments.algorithm} predicts classes only. Use cart or a forest.")
        refuse_given(arguments, ["costs", "class_weight"], "is for classification")
    measure = arguments.criterion or arguments.loss or (arguments.quantile and "quantile")
    if arguments.task == "auto" and measure:
        return "classification" if measure in ("gini", "entropy", "log-loss") else "regression"
    return "classification" if arguments.task == "auto" and arguments.costs else arguments.task


def given_parameters(arguments: Namespace, table: TrainingTable) -> tuple[type, dict[str, Any]]:
    """The estimator's class, and the parameters that the flags set."""
    if not table.classifies and arguments.algorithm in ("id3", "c45"):
        raise ValueError(
            f"--algorithm {arguments.algorithm} predicts classes, and {table.target!r} looks like a quantity. Use cart "
            "or a forest, or give --task classification."
        )
    kind = getattr(fasttree, _FAMILIES[arguments.algorithm] + ("Classifier" if table.classifies else "Regressor"))
    if table.classifies and arguments.algorithm == "boosting":
        refuse_given(arguments, ["quantile"], "is for regression")
    known = {*parameter_names(kind), *["n_estimators"] * (arguments.algorithm == "boosting")}
    foreign = [name for name in _PARAMETER_FLAGS if name not in known]
    task = "" if table.classifies else " in regression"
    refuse_given(arguments, foreign, f"does not apply to --algorithm {arguments.algorithm}{task}")
    given = {name: value for name in _PARAMETER_FLAGS if (value := getattr(arguments, name)) is not None}
    given = {name: value.replace("-", "_") if isinstance(value, str) else value for name, value in given.items()}
    given |= {name: None for name in ("pruning", "max_bins") if given.get(name) == "none"}
    if "costs" in given:
        given["costs"] = parse_costs(given["costs"], levels_of(table.cells[table.target]))
    elif given.get("pruning_metric") == "cost":
        raise UsageError("--pruning-metric cost needs --cost.")
    if "max_samples" in given:
        given["bootstrap"] = True
    if table.categorical:
        given["categorical_features"] = table.categorical
    return kind, given


def _default_pruning(arguments: Namespace, given: dict[str, Any], table: TrainingTable) -> str | None:
    algorithm = arguments.algorithm
    implied = [methods[-1] for name, methods in _METHODS_OF.items() if getattr(arguments, name) is not None]
    if implied:
        return implied[0]
    if algorithm == "c45":
        return "error_based"
    if "ccp_alpha" in given:
        return None
    if table.cells.num_rows >= _TOO_FEW_TO_HOLD_OUT:
        # Stretches of time differ so much that one standard error between them would prune away a real effect.
        return "cv" if "split_by_time" in table.parts else "cv_1se"
    # On so few rows the standard error is so wide that only the root would be left.
    return None if algorithm == "id3" else "error_based" if table.classifies else "cv"


def _for_boosting(arguments: Namespace, given: dict[str, Any], table: TrainingTable) -> dict[str, Any]:
    n_rows = table.cells.num_rows
    asked = arguments.validation is not None or "validation_fraction" in given
    stops = given.get("early_stopping", asked or n_rows >= _TOO_FEW_TO_HOLD_OUT)
    if not stops:
        refuse_given(arguments, ["validation", "validation_fraction"], "cannot be used with --no-early-stopping")
    defaults = {"early_stopping": stops, "min_samples_leaf": boosted_leaf_rows(n_rows)}
    if "n_estimators" in given or stops:
        defaults["max_iter"] = given.pop("n_estimators", _MOST_STAGES)
    if "quantile" in given:
        given.setdefault("loss", "quantile")
    if ("quantile" in given) != (given.get("loss") == "quantile"):
        raise UsageError("--loss quantile and --quantile X go together.")
    return defaults | given


def make_estimator(arguments: Namespace, table: TrainingTable) -> tuple[Any, bool]:
    """Also whether its size is capped by default, to stay readable. For auto, the tree that its choice begins with."""
    kind, given = given_parameters(arguments, table)
    if arguments.algorithm == "boosting":
        return kind(**_for_boosting(arguments, given, table)), False
    if arguments.algorithm in FORESTS:
        refuse_given(arguments, ["validation"], f"does not apply to --algorithm {arguments.algorithm}")
        return kind(**given), False
    method = given["pruning"] if "pruning" in given else _default_pruning(arguments, given, table)
    unused = [name for name, methods in _METHODS_OF.items() if method not in methods]
    unused += ["ccp_alpha"] * (method in BY_CROSS_VALIDATION)
    refuse_given(arguments, unused, f"does not apply to --pruning {(method or 'none').replace('_', '-')}")
    defaults: dict[str, Any] = {"pruning": method}
    if "costs" in given and method in BY_CROSS_VALIDATION:
        defaults["pruning_metric"] = "cost"
    searches = given.get("splitter") == "lookahead"  # which needs a size, whatever else limits the tree
    sizes = ("max_depth", "max_leaf_nodes") if searches else (*SIZE_FLAGS, "pruning", "ccp_alpha")
    capped = arguments.algorithm in ("auto", "cart") and given.keys().isdisjoint(sizes)
    if capped:
        n_classes = len(levels_of(table.cells[table.target])) if table.classifies else 0
        leaves = max(READABLE_LEAVES, 2 * n_classes)
        defaults["max_leaf_nodes"] = min(leaves, MAX_LEAVES) if searches else leaves
    return kind(**defaults | given), capped
