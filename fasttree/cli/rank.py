"""`fasttree rank`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa

import fasttree
from fasttree.cli.console import Console
from fasttree.cli.describing import why_unused
from fasttree.cli.flags import UsageError, flag, refuse_given
from fasttree.cli.inputs import open_data
from fasttree.cli.model_input import read_labelled
from fasttree.cli.training_table import TrainingTable, read_training_table
from fasttree.data.encoding import learn_schema
from fasttree.data.tables import as_table
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.text_tables import Table
from fasttree.export.text.wording import MAX_LEVELS
from fasttree.learn.tree.textbook import entropy, gini, rank_features
from fasttree.model.short_thresholds import shortest_among


def _with_dates(table: TrainingTable, ranked: dict[str, Any]) -> dict[str, Any]:
    """Return a column's ranking, with a threshold among dates or times written as one."""
    if not pa.types.is_temporal(table.cells.schema.field(ranked["column"]).type) or ranked["threshold"] is None:
        return ranked
    source, schema = learn_schema(as_table(table.cells.select([ranked["column"]])), None)
    whole = not np.any(source.rows(0, source.n_rows) % 1 > 0)
    return ranked | {
        key: printed_values.temporal(schema.columns[0], ranked[key], whole) for key in ("threshold", "gini_threshold")
    }


def _split(table: TrainingTable, ranked: dict[str, Any], key: str, say: Phrasebook) -> str:
    threshold = ranked[key]
    if threshold is None:
        return "-" if ranked["levels"] is None else say("levels", n=f"{ranked['levels']:,}")
    if isinstance(threshold, str):
        return f"<= {threshold}"
    values = table.cells[ranked["column"]].cast(pa.float64(), safe=False).to_numpy()
    return f"<= {printed_values.exact(shortest_among(threshold, values))}"


def _at_node(arguments: Namespace, console: Console) -> None:
    """Report each column's best split at one node of a saved tree."""
    refuse_given(arguments, ["ignore", "categorical", "keep"], "cannot change the columns of a saved model")
    tree, node = fasttree.load(arguments.model), arguments.node or 0
    say = Phrasebook(arguments.language or "en")
    if tree.kind.family != "tree":
        raise ValueError("rank --model needs a single tree, and this model has many.")
    if node >= tree.tree_.node_count:
        last = tree.tree_.node_count - 1
        raise ValueError(f"The tree has no node {node}: show --format nodes lists them, from 0 to {last}.")
    rows = read_labelled(arguments.data, tree, arguments, console, weight=arguments.weight, columns="all")
    splits = fasttree.rank_splits(
        tree, rows.table, rows.answers, node=node, sample_weight=rows.weights, language=say.language
    ).to_pylist()
    if arguments.json:  # which has no infinity
        splits = [split | {"threshold": None} if split["threshold"] == np.inf else split for split in splits]
        console.report_json({"target": rows.target, "node": node, "columns": splits})
        return
    figures = ["gain", "gain_ratio"] if tree.kind.algorithm == "c45" else ["gain"]
    lines = [[say("column"), say("split"), *map(say, ["fall_in_impurity", *figures[1:]]), say("branch_rows")]]
    for split in splits:
        sizes = list(map(printed_values.count, split["branch_rows"] or []))
        if len(sizes) > MAX_LEVELS:
            sizes[MAX_LEVELS:] = ["..."]
        gains = (printed_values.rounded(split[name], None) for name in figures)
        lines.append([split["column"], split["condition"] or "-", *gains, " | ".join(sizes)])
    title = say("rivals_title", node=node, criterion=say.term(tree.fitted_model().model.trees[0].criterion))
    console.report([title], Table(lines, n_left=2).lines())


def run(arguments: Namespace, console: Console) -> None:
    if arguments.model is not None:
        _at_node(arguments, console)
        return
    refuse_given(arguments, ["node"], "needs --model")
    if arguments.target is None:
        raise UsageError("rank needs --target, or --model for the splits at a node of a saved tree.")
    with open_data(arguments.data, arguments) as file:
        table = read_training_table(file, arguments, "auto", console)
    if not table.classifies:
        raise ValueError(
            f"rank needs a target of classes, and {table.target!r} looks like a quantity. If its values are classes, "
            f"give {flag('categorical', table.target)}; otherwise train a model and use evaluate --importance."
        )
    rows, say = table.rows(), Phrasebook(arguments.language or "en")
    found = rank_features(rows.table, rows.y, sample_weight=rows.weights, categorical_features=table.categorical)
    columns = [_with_dates(table, ranked) for ranked in found.to_pylist()]
    impurities = {measure.__name__: measure(rows.y, sample_weight=rows.weights) for measure in (entropy, gini)}
    console.note(*(f"Column {name!r} is {why_unused(table, name, Phrasebook())}." for name in table.faults))
    if arguments.json:
        console.report_json({"target": table.target, "rows": len(rows), **impurities, "columns": columns})
        return
    lines = [list(map(say, ["column", "information_gain", "gain_ratio", "split", "gini_index", "split"]))]
    for ranked in columns:
        gain, ratio, index = (f"{ranked[name]:.4f}" for name in ("gain", "gain_ratio", "gini_index"))
        by_gain, by_gini = _split(table, ranked, "threshold", say), _split(table, ranked, "gini_threshold", say)
        lines.append([ranked["column"], gain, ratio, by_gain, index, by_gini])
    if all(ranked["threshold"] == ranked["gini_threshold"] for ranked in columns):
        lines = [[*line[:3], *line[4:]] for line in lines]  # one column of splits serves both measures
    title = say("rank_title", target=table.target, n=len(rows), **impurities)
    console.report([title], Table(lines).lines(), [f"  {say('rank_note')}"])
