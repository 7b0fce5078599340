"""`fasttree rank`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa

from fasttree.cli.console import Console, aligned, counted
from fasttree.cli.inputs import open_data
from fasttree.cli.study import Study, read_study
from fasttree.data.encoding import learn_schema
from fasttree.data.tables import as_table
from fasttree.export import values
from fasttree.files.read_options import flag
from fasttree.learn.scores import entropy, gini, rank_features


def _with_dates(study: Study, ranked: dict[str, Any]) -> dict[str, Any]:
    """A threshold among dates or times is shown as one."""
    if not pa.types.is_temporal(study.table.schema.field(ranked["column"]).type) or ranked["threshold"] is None:
        return ranked
    source, schema = learn_schema(as_table(study.table.select([ranked["column"]])), None)
    whole = not np.any(source.rows(0, source.n_rows) % 1 > 0)
    return ranked | {
        key: values.temporal(schema.columns[0], ranked[key], whole) for key in ("threshold", "gini_threshold")
    }


def _split(ranked: dict[str, Any], key: str) -> str:
    threshold = ranked[key]
    if threshold is None:
        return "-" if ranked["levels"] is None else counted(ranked["levels"], "level")
    return f"<= {threshold if isinstance(threshold, str) else values.exact(threshold)}"


def run(arguments: Namespace, console: Console) -> None:
    with open_data(arguments.data, arguments) as file:
        study = read_study(file, arguments, "auto", console)
    if not study.classifies:
        raise ValueError(
            f"rank needs a target of classes, and {study.target!r} looks like a quantity. If its values are classes, "
            f"give {flag('categorical', study.target)}; otherwise train a model and use evaluate --importance."
        )
    rows = study.rows
    table = rank_features(rows.X, rows.y, sample_weight=rows.weights, categorical_features=study.categorical)
    columns = [_with_dates(study, ranked) for ranked in table.to_pylist()]
    impurities = {measure.__name__: measure(rows.y, sample_weight=rows.weights) for measure in (entropy, gini)}
    console.note(*(f"Column {name!r} is {why}." for name, why in study.left_out.items() if why.startswith("left out")))
    if arguments.json:
        console.report_json({"target": study.target, "rows": len(rows), **impurities, "columns": columns})
        return
    differ = any(ranked["threshold"] != ranked["gini_threshold"] for ranked in columns)
    lines = [["column", "gain", "gain ratio", *["split"] * differ, "Gini index", "split"]]
    for ranked in columns:
        gain, ratio, index = (f"{ranked[name]:.4f}" for name in ("gain", "gain_ratio", "gini_index"))
        by_gain, by_gini = _split(ranked, "threshold"), _split(ranked, "gini_threshold")
        lines.append([ranked["column"], gain, ratio, *[by_gain] * differ, index, by_gini])
    console.report(
        [
            f"What each column tells about {study.target}, in {counted(len(rows), 'row')} "
            f"(entropy {impurities['entropy']:.4f} bits, Gini impurity {impurities['gini']:.4f})"
        ],
        aligned(lines),
        ["  A higher gain or gain ratio is better, and a lower Gini index. Each split is the best for its figures."],
    )
