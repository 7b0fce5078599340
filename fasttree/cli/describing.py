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
    if kind == "categories":
        return _listing(list(map(str, levels_of(values))), "levels", say)
    if kind == "classes":
        counts = sorted((found["values"], found["counts"]) for found in pc.value_counts(values).to_pylist())
        return _listing([f"{label} ({count:,})" for label, count in counts], "values", say)
    if kind not in ("numbers", "dates", "times") or gaps(values).all():
        return ""
    low, high = (
        f"{float(end.as_py()):.10g}" if kind == "numbers" else str(as_text(pa.repeat(end, 1))[0]).replace(".000000", "")
        for end in pc.min_max(values.cast(pa.float32()) if values.type == pa.float16() else values).values()
    )
    return say("from_to", low=low, high=high)


def why_unused(table: TrainingTable, name: str, say: Phrasebook) -> str:
    if name not in table.faults:
        return say(f"unused_{table.unused[name]}")
    mend = say("keep_hint", flag=flag("keep", name)) * (table.faults[name] != "empty")
    return say("left_out", reason=say(f"reason_{table.faults[name]}")) + mend


def column_facts(table: TrainingTable, say: Phrasebook, skip: frozenset[str] = frozenset()) -> list[dict[str, Any]]:
    facts, read = list[dict[str, Any]](), set(table.cells.schema.names) - skip
    for name in table.file.names:
        if name in table.unused or name in table.faults:
            facts.append({"name": name, "role": "unused", "reason": why_unused(table, name, say)})
        elif name in read:
            values, role = table.cells[name], "target" if name == table.target else "feature"
            kind = "categories" if name in table.categorical else kind_of(values.type)
            kind = "classes" if role == "target" and table.classifies else kind
            contents = "; ".join(filter(None, [_contents(values, kind, say), *table.file.remarks(name)]))
            fact = {"name": name, "role": role, "kind": say.term(kind), "contents": contents}
            facts.append(fact | {"missing": int(gaps(values).sum())})
    return facts


def describe_columns(table: TrainingTable, n_rows: int, say: Phrasebook) -> list[str]:
    rows, unlisted = [], frozenset(table.features[_MOST_COLUMNS_LISTED:])
    for fact in column_facts(table, say, unlisted):
        if fact["role"] == "unused":
            rows.append([fact["name"], "-", fact["reason"]])
        elif fact["role"] == "target":
            rows.append([fact["name"], say.term("target"), fact["kind"] + say("colon") + fact["contents"]])
        else:
            missing = say("n_missing", n=fact["missing"]) * bool(fact["missing"])
            rows.append([fact["name"], fact["kind"], "; ".join(filter(None, [fact["contents"], missing]))])
    details, n_described = table.file.source.details, table.cells.num_rows + table.n_dropped
    title = say("read_rows", n=n_rows, name=table.file.label) + f" ({', '.join(details)})" * bool(details)
    more = [f"  {say('columns_unlisted', n=len(unlisted))}"] * bool(unlisted)
    return [title + say("described_here", n=n_described) * (n_described < n_rows), "", *Table(rows, 3).lines(), *more]


def model_facts(estimator: Any, n_rows: int, path: str | None) -> dict[str, Any]:
    model, shares, pruning = (
        estimator.fitted_model().model,
        estimator.feature_importances_,
        getattr(estimator, "pruning", None),
    )
    sets_aside = pruning in ON_HELD_OUT_ROWS or model.combination.sums
    return {
        "trees": len(model.trees),
        "leaves": sum(tree.n_leaves for tree in model.trees),
        "depth": max(tree.max_depth for tree in model.trees),
        "pruning": pruning,
        "stages": getattr(estimator, "n_iter_", None),
        "rows_set_aside": n_rows - round(float(model.trees[0].rows[0])) if sets_aside else 0,
        "importances": {model.schema.names[c]: float(shares[c]) for c in np.argsort(-shares, kind="stable")},
        "file": path,
    }


def describe_model(
    estimator: Any, facts: dict[str, Any], words: dict[str, Any], target: str, algorithm: str, method: str | None
) -> list[str]:
    model, say = estimator.fitted_model().model, Phrasebook(words["language"])
    rows = say("on_all_but", n=facts["rows_set_aside"]) if facts["rows_set_aside"] else say("on_all_rows")
    about = {"name": say(f"algorithm_{algorithm.replace('-', '_')}"), "target": target, "rows": rows}
    if not model.is_one_tree or not hasattr(estimator, "pruning"):
        leading = islice(facts["importances"].items(), _MOST_IMPORTANCES)
        shares = [[model.display.columns.get(name, name), f"{share:.1%}"] for name, share in leading]
        title = say("fitted_trees", trees=say("trees", n=f"{facts['trees']:,}"), **about)
        if facts["stages"] and estimator.do_early_stopping_ and facts["stages"] < estimator.max_iter:
            title += say("stopped_early", n=facts["stages"])
        return [title, "", *Table([[say("column"), say("share_of_gain")], *shares]).lines()]
    pruning = "ccp" if estimator.ccp_alpha else (facts["pruning"] or "none").removesuffix("_1se")
    pruned = say("sized_by_cv" if method == "lookahead" else f"pruned_{pruning}")
    lines = [say("fitted_tree", leaves=say("leaves", n=f"{facts['leaves']:,}"), pruned=pruned, **about)]
    if method is not None:
        chosen = "one_leaf" if facts["leaves"] == 1 else method
        lines.append(say(f"chose_{chosen}") + say("leaves_merged") * estimator.merge_leaves)
    lines.append("")
    if facts["leaves"] <= _MOST_LEAVES_PRINTED:
        return lines + export_text(estimator, max_depth=None, **words).splitlines()
    texts = [export_text(estimator, max_depth=depth, **words).splitlines() for depth in range(4)]
    lines += next((text for text in reversed(texts) if len(text) <= 2 * _MOST_LEAVES_PRINTED), texts[0])
    return [*lines, "", f"  {say('top_of_tree')}"]
