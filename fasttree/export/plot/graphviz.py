"""A tree in Graphviz's DOT language."""

import os
from typing import Any, TextIO

from fasttree.export.given import takes_decision_tree
from fasttree.export.plot import palette
from fasttree.export.plot.boxes import Boxes, either_rounding
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording
from fasttree.model.file.atomic import write_atomically
from fasttree.model.fitted import as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import PICTURES, WORDING

# Graphviz reads both backslash escapes and HTML entities in a quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"})
_LONGEST_STRING = 2000  # its scanner stops at 16,384 bytes, but joins strings with +


def _quoted(text: str) -> str:
    pieces = (text[start : start + _LONGEST_STRING] for start in range(0, len(text) or 1, _LONGEST_STRING))
    return " + ".join(f'"{piece.translate(_ESCAPES)}"' for piece in pieces)


@documented(WORDING, PICTURES)
@takes_decision_tree
def export_graphviz(
    model: Any,
    out_file: str | os.PathLike[str] | TextIO | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool | None = None,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = None,
    fontname: str = "helvetica",
    gains: bool = False,
    positive: Any = None,
    style: str = "standard",
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> Any:
    """A tree in Graphviz's DOT language. It takes all of scikit-learn's arguments.

    Parameters
    ----------
    out_file : path, open text file or None
        Where to write it.
    leaves_parallel : bool
        Put all leaves in the last row.
    rotate : bool
        Grow from left to right.
    special_characters : bool
        Write ≤ for <=.
    fontname : str
        The font of all text.

    Returns
    -------
    str or None
        None if it was written to `out_file`.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.export_graphviz(tree).startswith("digraph")
    True
    """
    fitted = as_fitted_tree(model)
    decimals = either_rounding(precision, decimals)
    wording = Wording(
        fitted.model,
        style,
        feature_names,
        class_names,
        level_names,
        decimals,
        max_levels,
        language,
        line_breaks=True,
        at_most="≤" if special_characters else "<=",
    )
    boxes = list(
        Boxes(Nodes(fitted.model, wording, positive), max_depth, label, filled, impurity, node_ids, proportion, gains)
    )
    shared = f'color="{palette.LINE}", fontcolor="{palette.INK}", fontname={_quoted(fontname)}'
    lines = [
        "digraph Tree {",
        f"graph [ordering=out, nodesep=0.45, rankdir={'LR' if rotate else 'TB'}];",
        f'node [shape=box, style="filled{", rounded" if rounded else ""}", {shared}];',
        f"edge [fontsize=12, {shared}];",
    ]
    for visit, branch, text, fill in boxes:
        lines.append(f'{visit.node} [label={_quoted(text)}, fillcolor="{fill}"];')
        if visit.branch is not None:
            lines.append(f"{visit.parent} -> {visit.node} [label={_quoted(branch)}];")
    if leaves_parallel:
        lines.append(f"{{rank=same; {'; '.join(str(box.visit.node) for box in boxes if box.visit.is_end)}}}")
    dot = "\n".join([*lines, "}\n"])
    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        write_atomically(out_file, [dot.encode()])
    elif hasattr(out_file, "write"):
        out_file.write(dot)
    else:
        raise TypeError(f"out_file must be None, a path or an open text file, not {out_file!r}.")
    return None
