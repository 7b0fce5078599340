"""What `train` says of the columns that it read and of the model that it fitted."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.cli.flags import flag
from fasttree.cli.inputs import gaps, levels_of
from fasttree.cli.training_table import TrainingTable, kind_of
from fasttree.estimators.parameters import ON_HELD_OUT_ROWS
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.text_tables import Table
from fasttree.export.text.tree_text import export_text
from fasttree.files.casting import as_text

_MOST_COLUMNS_LISTED = 60
_ROOM_FOR_LEVELS = 50
_MOST_LEAVES_PRINTED = 64
_MOST_IMPORTANCES = 10


def _listing(items: list[str], key: str, say: Phrasebook) -> str:
    whole = ", ".join(items[:_ROOM_FOR_LEVELS])
    return whole if len(whole) <= _ROOM_FOR_LEVELS else f"{say(key, n=f'{len(items):,}')}: {whole[:30]}..."


def _contents(values: pa.ChunkedArray, kind: str, say: Phrasebook) -> str:
    """Return a column's levels, classes or range, in a few words."""
    if kind == "categories":
        return _listing(list(map(str, levels_of(values))), "levels", say)
    if kind == "classes":
        counts = sorted((found["values"], found["counts"]) for found in pc.value_counts(values).to_pylist())
        return _listing([f"{label} ({count:,})" for label, count in counts], "values", say)
    if kind not in ("numbers", "dates", "times") or gaps(values).all():
        return ""
    ends = pc.min_max(values.cast(pa.float32()) if values.type == pa.float16() else values).values()
    if kind == "numbers":
        low, high = (f"{float(end.as_py()):.10g}" for end in ends)
    else:
        low, high = (str(as_text(pa.repeat(end, 1))[0]).replace(".000000", "") for end in ends)
    return say("from_to", low=low, high=high)


def why_unused(table: TrainingTable, name: str, say: Phrasebook) -> str:
    if name not in table.faults:
        return say(f"unused_{table.unused[name]}")
    fault = table.faults[name]
    left_out = say("left_out", reason=say(f"reason_{fault}"))
    return left_out if fault == "empty" else left_out + say("keep_hint", flag=flag("keep", name))


def _column_summary(table: TrainingTable, name: str, say: Phrasebook) -> dict[str, Any]:
    values, role = table.cells[name], "target" if name == table.target else "feature"
    if role == "target" and table.classifies:
        kind = "classes"
    else:
        kind = "categories" if name in table.categorical else kind_of(values.type)
    contents = "; ".join(filter(None, [_contents(values, kind, say), *table.file.remarks(name)]))
    n_missing = int(gaps(values).sum())
    return {"name": name, "role": role, "kind": say.term(kind), "contents": contents, "missing": n_missing}


def column_summaries(table: TrainingTable, say: Phrasebook, skip: frozenset[str] = frozenset()) -> list[dict[str, Any]]:
    """Return each column's role and contents, as --json lists them."""
    summaries: list[dict[str, Any]] = []
    read = set(table.cells.schema.names) - skip
    for name in table.file.names:
        if name in table.unused or name in table.faults:
            summaries.append({"name": name, "role": "unused", "reason": why_unused(table, name, say)})
        elif name in read:
            summaries.append(_column_summary(table, name, say))
    return summaries


def _column_row(column: dict[str, Any], say: Phrasebook) -> list[str]:
    if column["role"] == "unused":
        return [column["name"], "-", column["reason"]]
    if column["role"] == "target":
        return [column["name"], say.term("target"), column["kind"] + say("colon") + column["contents"]]
    missing = say("n_missing", n=column["missing"]) if column["missing"] else ""
    return [column["name"], column["kind"], "; ".join(filter(None, [column["contents"], missing]))]


def describe_columns(table: TrainingTable, n_rows: int, say: Phrasebook) -> list[str]:
    """Return the lines that say what was read. `n_rows` is more than the table has, if that is only a sample."""
    title = say("read_rows", n=n_rows, name=table.file.label)
    if details := table.file.source.details:
        title += f" ({', '.join(details)})"
    n_described = table.cells.num_rows + table.n_dropped
    if n_described < n_rows:
        title += say("described_here", n=n_described)
    unlisted = frozenset(table.features[_MOST_COLUMNS_LISTED:])
    rows = [_column_row(column, say) for column in column_summaries(table, say, unlisted)]
    lines = [title, "", *Table(rows, 3).lines()]
    if unlisted:
        lines.append(f"  {say('columns_unlisted', n=len(unlisted))}")
    return lines


def model_summary(estimator: Any, n_rows: int, path: str | None) -> dict[str, Any]:
    """Return the model's size and importances, as --json lists them."""
    fitted, shares = estimator.fitted_model(), estimator.feature_importances_
    model, pruning, is_boosted = fitted.model, fitted.parameters.get("pruning"), fitted.kind.family == "boosting"
    stops_early = getattr(estimator, "do_early_stopping_", False)
    sets_aside = stops_early or pruning in ON_HELD_OUT_ROWS
    return {
        "trees": len(model.trees),
        "leaves": sum(tree.n_leaves for tree in model.trees),
        "depth": max(tree.max_depth for tree in model.trees),
        "pruning": pruning,
        "stages": estimator.n_iter_ if is_boosted else None,
        "chosen": getattr(estimator, "chosen_", None) if is_boosted else None,
        "rows_set_aside": n_rows - round(float(model.trees[0].rows[0])) if sets_aside else 0,
        "importances": {model.schema.names[c]: float(shares[c]) for c in np.argsort(-shares, kind="stable")},
        "file": path,
    }


def _chosen_boosting(chosen: dict[str, Any], say: Phrasebook) -> str:
    """Return the line that says what AutoBoosting chose."""
    learned = [member for member in chosen["members"] if member["max_leaf_nodes"] > 1]
    if not learned:
        return say("chose_constant")
    members = [
        say(f"member_{member['splitter']}", stages=member["max_iter"], leaves=member["max_leaf_nodes"])
        for member in learned
    ]
    n_derived = len(chosen["derived_features"])
    derived = say("with_derived", n=n_derived) if n_derived else ""
    return say("chose_boosting", members=say("comma").join(members), derived=derived, n=chosen["held_out_rows"])


def _tree_heading(tree: Any, summary: dict[str, Any], about: dict[str, str], say: Phrasebook) -> list[str]:
    """Return the lines that say how a tree was grown and how it came by its size."""
    leaves = say("leaves", n=f"{summary['leaves']:,}")
    if not tree.kind.chooses:
        pruning = "ccp" if tree.ccp_alpha else (summary["pruning"] or "none").removesuffix("_1se")
        return [say("fitted_tree", leaves=leaves, pruned=say(f"pruned_{pruning}"), **about)]
    of_few_rows = "pruned_error_based" if tree.kind.classifies else "pruned_ccp"
    pruned = say("sized_by_cv" if hasattr(tree, "cv_results_") else of_few_rows)
    method = "one_leaf" if summary["leaves"] == 1 else tree.chosen_["method"]
    return [say("fitted_tree", leaves=leaves, pruned=pruned, **about), say(f"chose_{method}")]


def describe_model(
    estimator: Any, summary: dict[str, Any], words: dict[str, Any], target: str, algorithm: str
) -> list[str]:
    """Return the lines that show the model: a tree itself, or an ensemble's most important columns."""
    model, say = estimator.fitted_model().model, Phrasebook(words["language"])
    rows = say("on_all_but", n=summary["rows_set_aside"]) if summary["rows_set_aside"] else say("on_all_rows")
    about = {"name": say(f"algorithm_{algorithm.replace('-', '_')}"), "target": target, "rows": rows}
    if estimator.kind.family != "tree":
        leading = islice(summary["importances"].items(), _MOST_IMPORTANCES)
        shares = [[model.display.columns.get(name, name), f"{share:.1%}"] for name, share in leading]
        title = say("fitted_trees", trees=say("trees", n=f"{summary['trees']:,}"), **about)
        if getattr(estimator, "do_early_stopping_", False) and summary["stages"] < estimator.max_iter:
            title += say("stopped_early", n=summary["stages"])
        chosen = [_chosen_boosting(summary["chosen"], say)] if summary["chosen"] else []
        return [title, *chosen, "", *Table([[say("column"), say("share_of_gain")], *shares]).lines()]
    lines = [*_tree_heading(estimator, summary, about, say), ""]
    if summary["leaves"] <= _MOST_LEAVES_PRINTED:
        return lines + export_text(estimator, max_depth=None, **words).splitlines()
    texts = [export_text(estimator, max_depth=depth, **words).splitlines() for depth in range(4)]
    lines += next((text for text in reversed(texts) if len(text) <= 2 * _MOST_LEAVES_PRINTED), texts[0])
    return [*lines, "", f"  {say('top_of_tree')}"]
