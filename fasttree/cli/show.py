"""`fasttree show`."""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

import fasttree
from fasttree.cli import output
from fasttree.cli.console import Console, name_of
from fasttree.cli.flags import FORMATS, UsageError, refuse_given
from fasttree.cli.inputs import READING_FLAGS
from fasttree.cli.labels import WORDING_FLAGS, class_named, many_trees, with_labels, wording
from fasttree.cli.model_input import read_features, read_labelled
from fasttree.export.given import optional_package
from fasttree.export.tables.effects import is_additive
from fasttree.export.text.wording import Wording
from fasttree.files.writing import encoded
from fasttree.model.file.saving import open_model
from fasttree.model.fitted import FittedModel

_EXTENSIONS = {name: name for name in FORMATS if name not in ("nodes", "effects", "pruning")} | {
    "txt": "text",
    "gv": "dot",
    "htm": "html",
    "py": "python",
}
_TABLES = ("csv", "xlsx")
_PICTURES = ("dot", "svg", "png")
_FOR_READERS = ("text", "rules", "by-class", *_TABLES, *_PICTURES, "html")
_FORMATS_OF = {  # by flag: the formats that it applies to
    "max_depth": _FOR_READERS,
    **dict.fromkeys(WORDING_FLAGS, (*_FOR_READERS, "effects")),
    "language": (*_FOR_READERS, "nodes", "effects", "pruning"),
    "data": ("rules", "nodes", "effects", *_TABLES, "html"),
    "positive": (*_TABLES, "effects", "text", "html", *_PICTURES),
    **dict.fromkeys(("node_ids", "gains"), _PICTURES),
    "title": ("html",),
    **dict.fromkeys(("dialect", "sql_output", "of_class"), ("sql",)),
    "on_unknown": ("python", "sql", "onnx"),
}
# By format of code: the choices of --on-unknown.
_POLICIES = {"python": ("route", "error"), "sql": ("route", "null"), "onnx": ("route",)}


def _format(arguments: Namespace) -> str:
    """Return the format that the flags or the extension ask for, and refuse the flags that do not apply to it."""
    extension = os.path.splitext(arguments.output or "")[1][1:].lower()
    if arguments.format is None and extension and extension not in _EXTENSIONS:
        raise UsageError(f"No format goes by the extension .{extension}. Give --format: {', '.join(FORMATS)}.")
    chosen = arguments.format or _EXTENSIONS.get(extension, "text")
    if arguments.format is None and chosen == "text" and arguments.data:
        chosen = "rules"
    if chosen == "rules" and extension in _TABLES:
        chosen = extension
    if chosen == "pruning" and extension not in ("png", "svg"):
        raise UsageError("--format pruning draws a picture. Name a .png or .svg file with -o.")
    if chosen == "effects":
        refuse_given(arguments, ["target"], "is not for --format effects, which needs no answers")
        if arguments.data is None:
            raise UsageError("--format effects averages over rows. Name a file of them with --data.")
    if chosen in _TABLES and (chosen == "xlsx") != (extension == "xlsx"):
        raise UsageError("A workbook needs --format xlsx and a file that ends in .xlsx, given with -o.")
    for name, formats in _FORMATS_OF.items():
        if chosen not in formats:
            refuse_given(arguments, [name], f"is for --format {', '.join(formats)}, not {chosen}")
    if arguments.data is None:
        refuse_given(arguments, ["target", *READING_FLAGS], "needs --data")
    if arguments.on_unknown not in (None, *_POLICIES.get(chosen, ())):
        raise UsageError(f"--format {chosen} takes --on-unknown {' or '.join(_POLICIES[chosen])}.")
    if chosen in ("png", "onnx") and arguments.output in (None, "-") and sys.stdout.isatty():
        raise UsageError(f"--format {chosen} is not text. Name a file with -o.")
    return chosen


def _chosen_tree(saved: FittedModel, number: int | None, needs_one: bool) -> FittedModel:
    """Return the tree of --tree, or without that flag the whole model."""
    if saved.kind.family == "tree":
        if number is not None:
            raise ValueError("--tree is for a forest or a boosted model, and this one is a single tree.")
        return saved
    n_trees = len(saved.model.trees)
    if (number is None and needs_one) or (number or 1) > n_trees:
        raise ValueError(
            f"This model is {many_trees(saved)}. Choose one of its trees with --tree N, from 1 to {n_trees}; or see "
            "all that it does with --format effects --data FILE."
        )
    return saved if number is None else saved.member(number - 1)


def _picture(kind: str, draw: Callable[[], Any]) -> bytes:
    """Return what `draw` draws with Matplotlib, as a PNG or SVG file."""
    optional_package("matplotlib", "plot").use("Agg")
    pyplot, content = optional_package("matplotlib.pyplot", "plot"), io.BytesIO()
    figure = draw().figure
    try:
        figure.savefig(content, format=kind)
    finally:
        pyplot.close(figure)
    return content.getvalue()


def _sql(fitted: FittedModel, arguments: Namespace) -> str:
    settings = {"on_unknown": arguments.on_unknown}
    if arguments.dialect is not None:
        settings["dialect"] = arguments.dialect
    if arguments.sql_output is not None:
        settings["output"] = arguments.sql_output.replace("-", "_")
    settings["of_class"] = class_named("--of-class", arguments.of_class, fitted.model.class_levels())
    return fasttree.export_sql(fitted, **settings)


def _nodes(shown: FittedModel, arguments: Namespace, console: Console) -> bytes:
    rows = None if arguments.data is None else read_labelled(arguments.data, shown, arguments, console)
    X, y = (None, None) if rows is None else (rows.table, rows.answers)
    table = fasttree.export_nodes(shown, X=X, y=y, language=arguments.language or "en")
    if not (arguments.output or "").lower().endswith((".parquet", ".pq")):  # the others have no lists
        levels = [json.dumps(each, ensure_ascii=False) if each else None for each in table["levels"].to_pylist()]
        table = table.set_column(table.column_names.index("levels"), "levels", pa.array(levels, pa.string()))
    return b"".join(encoded(iter([table]), arguments.output))


def _effects(shown: FittedModel, arguments: Namespace, console: Console) -> bytes:
    """Return the effects of the columns: a picture if the output is named as one, and otherwise a table."""
    X = read_features(arguments.data, shown, arguments, console)
    settings = wording(arguments, shown.model, shown.target_name, "standard")
    settings["positive"] = class_named("--positive", arguments.positive, shown.model.class_levels())
    extension = os.path.splitext(arguments.output or "")[1][1:].lower()
    if extension in ("png", "svg"):
        return _picture(extension, lambda: fasttree.plot_effects(shown, X, **settings))
    table = fasttree.column_effects(shown, X, **settings)
    if is_additive(shown.model):
        console.note(
            "This table is the whole model: a row's raw score is raw_base, plus the raw_effect of each condition that "
            "it meets, plus any offset."
        )
    return b"".join(encoded(iter([table]), arguments.output))


def _render(fitted: FittedModel, kind: str, arguments: Namespace, console: Console) -> str | bytes:
    fitted = with_labels(fitted, arguments)
    if kind not in _POLICIES:  # only code follows the file's policy; rows given to the other formats are routed
        fitted = replace(fitted, on_unknown="route")
    numbers_rules = arguments.sql_output == "rule-id" and not fitted.model.is_one_tree
    shown = _chosen_tree(fitted, arguments.tree, kind in (*_FOR_READERS, "pruning") or numbers_rules)
    if fitted.model.combination.sums and arguments.tree and (arguments.data or kind == "pruning"):
        raise ValueError("One tree of a boosted model only adds to a score, so it cannot be judged on rows or pruned.")
    if kind == "pruning":
        language = arguments.language or "en"
        tree = fasttree.load(arguments.model) if shown is fitted else shown  # its parameters name the loss
        return _picture(arguments.output[-3:].lower(), lambda: fasttree.plot_pruning(tree, language=language))
    if kind == "effects":
        return _effects(shown, arguments, console)
    if kind == "nodes":
        return _nodes(shown, arguments, console)
    if kind == "sql":
        return _sql(shown, arguments)
    if kind not in _FOR_READERS:
        return getattr(fasttree, f"export_{kind}")(shown, on_unknown=arguments.on_unknown)
    return _for_readers(fitted, shown, kind, arguments, console)


def _for_readers(
    fitted: FittedModel, shown: FittedModel, kind: str, arguments: Namespace, console: Console
) -> str | bytes:
    """Return the tree that is `shown`, which is the model or one of its trees, in a format that has wording."""
    depth = arguments.max_depth
    settings = wording(arguments, shown.model, fitted.target_name, "standard")
    settings["max_depth"] = depth - 1 if depth and kind == "text" else depth  # text counts from the root's branches
    if arguments.data is not None:
        rows = read_labelled(arguments.data, fitted, arguments, console)
        settings |= {"X": rows.table, "y": rows.answers, "data_name": name_of(arguments.data)}
    if arguments.positive is not None:
        settings["positive"] = class_named("--positive", arguments.positive, shown.model.class_levels())
    if kind in _PICTURES:
        settings |= {"node_ids": bool(arguments.node_ids), "gains": bool(arguments.gains)}
    if kind in ("svg", "png"):
        return _picture(kind, lambda: fasttree.plot_tree(shown, filled=True, **settings)[0])
    if kind in _TABLES:
        sheet = fasttree.export_rules(shown, max_levels=None, **settings).to_sheet()
        return b"".join(encoded(iter([sheet]), arguments.output))
    if kind == "by-class":
        model = shown.model
        expressions = fasttree.export_rules(shown, **settings).by_class().values()
        words = Wording(model, class_names=settings["class_names"], language=settings["language"])
        return "\n".join(
            f"{name}{words.say('colon')}{it}" for name, it in zip(words.classes[0], expressions, strict=True)
        )
    if kind == "dot":
        return fasttree.export_graphviz(shown, filled=True, **settings)
    if kind == "html":
        return fasttree.export_html(shown, title=arguments.title, **settings)
    return str(getattr(fasttree, f"export_{kind}")(shown, **settings))


def run(arguments: Namespace, console: Console) -> None:
    kind = _format(arguments)
    output.check_destination(arguments.output, [arguments.model, arguments.data])
    content = _render(open_model(arguments.model), kind, arguments, console)
    if isinstance(content, str) and not content.endswith("\n"):
        content += "\n"
    output.write(arguments.output, [content], console)
