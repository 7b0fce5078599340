"""`fasttree predict`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import fasttree
from fasttree.cli import output
from fasttree.cli.console import Console
from fasttree.cli.flags import refuse_given
from fasttree.cli.inputs import listed_columns, open_data
from fasttree.cli.model_input import ModelInput
from fasttree.cli.origin import origin_of
from fasttree.data.alerts import counted
from fasttree.files.table_file import TableFile
from fasttree.model.file.saving import open_model
from fasttree.model.fitted import FittedModel


def _results(fitted: FittedModel, X: pa.Table, unknown: NDArray[np.bool_], arguments: Namespace) -> dict[str, pa.Array]:
    """Return the output columns for one batch, with null in the `unknown` rows."""
    model, columns = fitted.model, {}
    if X.num_rows:
        predictions = model.predictions(model.encode(X), arguments.n_jobs)
    else:
        predictions = np.empty((0, model.n_predictions))
    for k in range(model.n_outputs):
        suffix = f"_{k + 1}" if model.n_outputs > 1 else ""
        if not model.classes:
            columns["prediction" + suffix] = pa.array(predictions[:, k].copy(), mask=unknown)
            continue
        classes, shares = model.class_levels(k), model.probabilities(predictions, k)
        columns["prediction" + suffix] = pa.array(classes).take(pa.array(model.decide(shares), mask=unknown))
        if arguments.proba:
            for c, label in enumerate(classes):
                columns[f"probability{suffix}_{label}"] = pa.array(shares[:, c].copy(), mask=unknown)
    if arguments.interval is not None:
        ends = fitted.predict_interval(X, arguments.interval) if X.num_rows else np.empty((0, 2))
        columns["lower"], columns["upper"] = (pa.array(end.copy(), mask=unknown) for end in ends.T)
    if arguments.explain:
        explanations = fasttree.explain(fitted, X, language=arguments.language or "en") if X.num_rows else []
        if fitted.kind.family == "tree":
            columns["rule_id"] = pa.array([each.rule_id for each in explanations], pa.int64(), mask=unknown)
        columns["explanation"] = pa.array([each.grounds for each in explanations], pa.string(), mask=unknown)
    return columns


def _predicted(
    file: TableFile, fitted: FittedModel, policy: str, arguments: Namespace, console: Console
) -> Iterator[pa.Table]:
    """Yield the output a batch at a time, and make the notes after the last."""
    kept = listed_columns(file, arguments.keep, "--keep")
    reader = ModelInput(file, fitted.model, origin_of(fitted), kept)
    n_done = n_unknown = 0
    with console.progress("Predicting", "rows") as bar:
        for batch in file.batches([*reader.wanted, *kept]):
            X = reader.features(file.convert(batch, reader.wanted, n_done), batch.num_rows, n_done)
            unknown = reader.unknown_rows(X, policy if X.num_rows else "route", arguments.n_jobs, n_done)
            results = _results(fitted, X, unknown, arguments)
            if taken := results.keys() & set(kept):
                name = min(taken)
                raise ValueError(f"--keep {name}: the output has a column of that name. Rename it in {file.label}.")
            yield pa.table({name: batch[name] for name in kept} | results)
            n_done, n_unknown = n_done + batch.num_rows, n_unknown + int(unknown.sum())
            bar.update(batch.num_rows)
    console.note(*reader.notes(policy))
    if n_unknown:
        console.note(f"Left {counted(n_unknown, 'row')} of {n_done:,} without a prediction, for an unknown value.")
    if n_done == 0:
        console.note(f"{file.label} has column names but no rows.")


def run(arguments: Namespace, console: Console) -> None:
    if not arguments.explain:
        refuse_given(arguments, ["language"], "is for --explain")
    output.check_destination(arguments.output, [arguments.data, arguments.model])
    fitted = open_model(arguments.model)
    if arguments.proba and not fitted.model.classes:
        raise ValueError("--proba is for a model of classes, and this one predicts numbers.")
    if arguments.interval is not None and fitted.model.intervals is None:
        raise ValueError("--interval needs a model with ranges: an AutoTreeRegressor or an AutoBoostingRegressor.")
    policy = arguments.on_unknown or fitted.on_unknown
    fitted = replace(fitted, on_unknown="route", n_jobs=arguments.n_jobs)  # the reader applies the policy
    with open_data(arguments.data, arguments, origin_of(fitted), keep_blank_rows=True) as file:
        tables = _predicted(file, fitted, policy, arguments, console)
        output.write_tables(arguments.output, tables, console)
