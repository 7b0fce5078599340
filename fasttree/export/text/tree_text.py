"""A tree as indented text."""

from typing import Any

from fasttree.export.conditions import walk
from fasttree.export.given import check_count, takes_decision_tree
from fasttree.export.text.node_words import Nodes, bracketed
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording
from fasttree.model.fitted import as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import WORDING


def _weights(nodes: Nodes, node: int) -> str:
    outputs = nodes.by_class(nodes.class_weights, node)
    return bracketed([f"[{', '.join(map(nodes.wording.number, weights))}]" for weights in outputs])


@documented(WORDING)
@takes_decision_tree
def export_text(
    model: Any,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    positive: Any = None,
    style: str = "standard",
    level_names: LevelNames = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> str:
    """One line for each branch and leaf of a tree, laid out as scikit-learn does.

    Parameters
    ----------
    max_depth : int or None
        Show the splits of nodes down to this depth, the root being at 0.
    spacing : int
        The width of an indent.
    show_weights : bool
        Give each leaf's class weights.

    Returns
    -------
    str

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> print(fasttree.export_text(tree))
    |--- age <= 45
    |   |--- class: no (2 of 2)
    |--- age > 45
    |   |--- class: yes (1 of 1)
    """
    fitted = as_fitted_tree(model)
    check_count("max_depth", max_depth)
    check_count("spacing", spacing, 1, optional=False)
    wording = Wording(fitted.model, style, feature_names, class_names, level_names, decimals, max_levels, language)
    nodes, lines = Nodes(fitted.model, wording, positive), []
    indent, twig = "|" + " " * spacing, "|" + "-" * spacing
    for visit in walk(nodes.tree, None if max_depth is None else max_depth + 1):
        if visit.branch is not None:
            lines.append(f"{indent * (visit.depth - 1)}{twig} {nodes.branch(visit.branch, visit.parent)}\n")
        if visit.is_end:
            text = nodes.summary(visit.node)
            if show_weights and fitted.model.classes:
                text = wording.say("with_weights", weights=_weights(nodes, visit.node), text=text)
            if nodes.tree.children(visit.node):
                text = wording.say("truncated", left_out=nodes.left_out(visit.node), text=text)
            lines.append(f"{indent * visit.depth}{twig} {text}\n")
    return "".join(lines)
