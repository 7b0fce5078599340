"""`fasttree rank`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa

from fasttree.cli.console import Console
from fasttree.cli.describing import why_unused
from fasttree.cli.inputs import open_data
from fasttree.cli.training_table import TrainingTable, read_training_table
from fasttree.data.encoding import learn_schema
from fasttree.data.tables import as_table
from fasttree.export import values
from fasttree.export.languages import Phrasebook
from fasttree.export.tables import Table
from fasttree.files.read_options import flag
from fasttree.learn.scores import entropy, gini, rank_features


def _with_dates(table: TrainingTable, ranked: dict[str, Any]) -> dict[str, Any]:
    """A threshold among dates or times is shown as one."""
    if not pa.types.is_temporal(table.cells.schema.field(ranked["column"]).type) or ranked["threshold"] is None:
        return ranked
    source, schema = learn_schema(as_table(table.cells.select([ranked["column"]])), None)
    whole = not np.any(source.rows(0, source.n_rows) % 1 > 0)
    return ranked | {
        key: values.temporal(schema.columns[0], ranked[key], whole) for key in ("threshold", "gini_threshold")
    }


def _split(ranked: dict[str, Any], key: str, say: Phrasebook) -> str:
    threshold = ranked[key]
    if threshold is None:
        return "-" if ranked["levels"] is None else say("levels", n=f"{ranked['levels']:,}")
    return f"<= {threshold if isinstance(threshold, str) else values.exact(threshold)}"


def run(arguments: Namespace, console: Console) -> None:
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
    differ = any(ranked["threshold"] != ranked["gini_threshold"] for ranked in columns)
    lines = [list(map(say, ["column", "information_gain", "gain_ratio", *["split"] * differ, "gini_index", "split"]))]
    for ranked in columns:
        gain, ratio, index = (f"{ranked[name]:.4f}" for name in ("gain", "gain_ratio", "gini_index"))
        by_gain, by_gini = _split(ranked, "threshold", say), _split(ranked, "gini_threshold", say)
        lines.append([ranked["column"], gain, ratio, *[by_gain] * differ, index, by_gini])
    title = say("rank_title", target=table.target, n=len(rows), **impurities)
    console.report([title], Table(lines).lines(), [f"  {say('rank_note')}"])
