"""The default tree of the command line, as a fitted decision tree."""

from typing import Any, NamedTuple

from fasttree.estimators import parameters
from fasttree.estimators.base_tree import SingleTree
from fasttree.estimators.teachers import teacher_seed
from fasttree.learn.tree.auto import AutoSettings, learn_auto_tree
from fasttree.learn.tree.teaching import Teacher


class Choice(NamedTuple):
    estimator: Any  # fitted, with the parameters that were chosen
    method: str  # "greedy", "lookahead", "taught" or "ranking"
    is_capped: bool = False  # whether cross-validation asked for about as many leaves as were allowed


def fit_default_tree(
    tree: SingleTree, X: Any, y: Any, sample_weight: Any, *, groups: Any = None, times: Any = None
) -> Choice:
    """Fits `tree` by the method that suits the rows, and sets its parameters to those of that method.

    It comes as a greedy CART tree with the most leaves allowed, and with the pruning to fall back on.
    """
    whole = tree._checked_dataset(X, y, sample_weight, groups, times)
    dataset, pruning = tree._plan_pruning(whole, X, y, (None, None, None), groups, tree.ccp_alpha)
    settings = AutoSettings(
        tree=tree._tree_settings(dataset, random_splits=False),
        max_leaves=tree._setting("max_leaf_nodes"),
        pruning=pruning,
        teacher=Teacher(teacher_seed(tree.random_state)),
        seed=tree.random_state or 0,
        costs=parameters.cost_matrix(tree._setting("costs"), dataset.classes),
        n_jobs=tree.n_jobs,
        verbose=tree.verbose,
    )
    chosen = learn_auto_tree(dataset, settings)
    attributes = tree._learned_attributes(chosen.model, whole)
    if chosen.cross_validation is not None:
        attributes["cv_results_"] = chosen.cross_validation.as_table()
        if chosen.method == "greedy":
            attributes["ccp_alpha_"] = chosen.cross_validation.alpha
    tree.set_params(**chosen.parameters)
    return Choice(tree._adopt(chosen.model, attributes), chosen.method, chosen.is_capped)
