"""The estimator that the flags ask for, with defaults that give a tree which a person can read."""

from argparse import Namespace
from typing import Any

import fasttree
from fasttree.assess.default_settings import default_boosting, default_pruning
from fasttree.cli.flags import UsageError, refuse_given
from fasttree.cli.inputs import levels_of
from fasttree.cli.labels import parse_costs
from fasttree.cli.training_table import TrainingTable
from fasttree.estimators.base import parameter_names
from fasttree.estimators.parameters import BY_CROSS_VALIDATION, ON_HELD_OUT_ROWS
from fasttree.learn.tree.auto import readable_leaves
from fasttree.learn.tree.lookahead import MAX_LEAVES

FORESTS = ("forest", "extra-trees")
SIZE_FLAGS = ("max_depth", "max_leaf_nodes", "min_samples_split", "min_samples_leaf", "min_impurity_decrease")

_FAMILIES = {
    "auto": "AutoTree",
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
    *("loss", "quantile", "power", "delta", "learning_rate", "l2_regularization", "early_stopping"),
    *("subsample", "multi_strategy", "offset_feature"),
    *("splitter", "teacher", "merge_leaves"),
    *("pruning", "ccp_alpha", "costs", "on_unknown", "random_state", "n_jobs"),
)
_LEFT_TO_THE_USER = ("derived_features", "costs", "on_unknown", "random_state", "n_jobs")
_CHOSEN_BY_AUTO = (*(name for name in _PARAMETER_FLAGS if name not in _LEFT_TO_THE_USER), "validation", "scheduler")


def algorithm_of(arguments: Namespace) -> str:
    """Return the algorithm that was named. By default it is auto, or cart if a flag says how to grow or prune."""
    if arguments.algorithm == "auto":
        chosen = [name for name in _CHOSEN_BY_AUTO if name not in ("max_leaf_nodes", "class_weight")]
        refuse_given(arguments, chosen, "cannot be used with --algorithm auto. Name another, such as cart")
    is_told_how = any(getattr(arguments, name) is not None for name in _CHOSEN_BY_AUTO)
    return arguments.algorithm or ("cart" if is_told_how else "auto")


def tunes_itself(arguments: Namespace) -> bool:
    """Tell whether boosting is asked for with no flag that says how to grow, so that it is AutoBoosting."""
    what_to_learn = {
        *parameter_names(fasttree.AutoBoostingClassifier),
        *parameter_names(fasttree.AutoBoostingRegressor),
    }
    how_to_grow = {*_PARAMETER_FLAGS, "validation", "scheduler"} - what_to_learn
    return arguments.algorithm == "boosting" and all(getattr(arguments, name) is None for name in how_to_grow)


def task_of(arguments: Namespace) -> str:
    """Return --task, or for "auto" the task that other flags imply, if they do."""
    if arguments.task == "regression":
        if arguments.algorithm in ("id3", "c45"):
            raise UsageError(f"--algorithm {arguments.algorithm} predicts classes only. Use cart or a forest.")
        refuse_given(arguments, ["costs", "class_weight"], "is for classification")
    measure = arguments.criterion or arguments.loss or (arguments.quantile and "quantile")
    if arguments.task == "auto" and measure:
        return "classification" if measure in ("gini", "entropy", "log-loss") else "regression"
    return "classification" if arguments.task == "auto" and arguments.costs else arguments.task


def given_parameters(arguments: Namespace, table: TrainingTable) -> tuple[type, dict[str, Any]]:
    """Return the estimator's class, and the parameters that the flags set."""
    if not table.classifies and arguments.algorithm in ("id3", "c45"):
        raise ValueError(
            f"--algorithm {arguments.algorithm} predicts classes, and {table.target!r} looks like a quantity. Use cart "
            "or a forest, or give --task classification."
        )
    family = "AutoBoosting" if tunes_itself(arguments) else _FAMILIES[arguments.algorithm]
    kind = getattr(fasttree, family + ("Classifier" if table.classifies else "Regressor"))
    if table.classifies and arguments.algorithm == "boosting":
        refuse_given(arguments, ["quantile"], "is for regression")
    known = set(parameter_names(kind))
    if arguments.algorithm == "boosting":
        known.add("n_estimators")  # --trees sets its max_iter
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
    if "offset_feature" in given:
        given["offset_feature"] = table.offset
    if "max_samples" in given:
        given["bootstrap"] = True
    if table.categorical:
        given["categorical_features"] = table.categorical
    return kind, given


def _pruning(arguments: Namespace, given: dict[str, Any], table: TrainingTable) -> str | None:
    """Return the method of pruning that a flag names or implies, or else the default for the table."""
    if "pruning" in given:
        return given["pruning"]
    for name, methods in _METHODS_OF.items():
        if getattr(arguments, name) is not None:
            return methods[-1]
    if "ccp_alpha" in given and arguments.algorithm != "c45":
        return None
    in_time = "split_by_time" in table.parts
    return default_pruning(arguments.algorithm, table.cells.num_rows, classifies=table.classifies, in_time=in_time)


def for_boosting(arguments: Namespace, given: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters that the flags set, checked and named as boosting takes them."""
    if arguments.early_stopping is False:
        refuse_given(arguments, ["validation", "validation_fraction"], "cannot be used with --no-early-stopping")
    if arguments.validation is not None or "validation_fraction" in given:
        given["early_stopping"] = True
    if "n_estimators" in given:
        given["max_iter"] = given.pop("n_estimators")
    for name, loss in ("power", "tweedie"), ("delta", "huber"):
        if given.get("loss") != loss:
            refuse_given(arguments, [name], f"is for --loss {loss}")
    if "quantile" in given:
        given.setdefault("loss", "quantile")
    if ("quantile" in given) != (given.get("loss") == "quantile"):
        raise UsageError("--loss quantile and --quantile X go together.")
    return given


def make_estimator(arguments: Namespace, table: TrainingTable) -> tuple[Any, bool]:
    """Return the estimator, and whether its size is capped by default, to stay readable."""
    kind, given = given_parameters(arguments, table)
    if arguments.algorithm == "auto":
        return kind(**given), "max_leaf_nodes" not in given
    if arguments.algorithm == "boosting":
        given = for_boosting(arguments, given)
        if not tunes_itself(arguments):
            given = default_boosting(table.cells.num_rows, given.get("early_stopping")) | given
        return kind(**given), False
    if arguments.algorithm in FORESTS:
        refuse_given(arguments, ["validation"], f"does not apply to --algorithm {arguments.algorithm}")
        return kind(**given), False
    method = _pruning(arguments, given, table)
    unused = [name for name, methods in _METHODS_OF.items() if method not in methods]
    if method in BY_CROSS_VALIDATION:
        unused.append("ccp_alpha")
    refuse_given(arguments, unused, f"does not apply to --pruning {(method or 'none').replace('_', '-')}")
    defaults: dict[str, Any] = {"pruning": method}
    if "costs" in given and method in BY_CROSS_VALIDATION:
        defaults["pruning_metric"] = "cost"
    searches = given.get("splitter") == "lookahead"  # which needs a size, whatever else limits the tree
    sizes = ("max_depth", "max_leaf_nodes") if searches else (*SIZE_FLAGS, "pruning", "ccp_alpha")
    capped = arguments.algorithm == "cart" and given.keys().isdisjoint(sizes)
    if capped:
        n_classes = len(levels_of(table.cells[table.target])) if table.classifies else 0
        most = readable_leaves(n_classes)
        defaults["max_leaf_nodes"] = min(most, MAX_LEAVES) if searches else most
    return kind(**defaults | given), capped
