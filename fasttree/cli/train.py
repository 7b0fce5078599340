"""`fasttree train`."""

import copy
from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa

from fasttree.cli import trials
from fasttree.cli.arguments import UsageError, refuse_given
from fasttree.cli.console import Console, aligned, counted
from fasttree.cli.fitting import FORESTS, SIZE_FLAGS, Trainer, given_parameters, make_trainer, task_of
from fasttree.cli.inputs import levels_of, open_data
from fasttree.cli.labels import adopt_labels, wording
from fasttree.cli.output import check_destination
from fasttree.cli.saved import read_labelled, remember_origin
from fasttree.cli.scoring import Scorer
from fasttree.cli.splits import HOLDOUT, SCORING_FLAGS, Splitter, check_scoring_flags, scoring_splits
from fasttree.cli.study import Study, column_facts, describe_columns, read_study
from fasttree.export.text import export_text
from fasttree.files.parquet import Parquet
from fasttree.files.read_options import flag
from fasttree.files.reader import TableFile

_NAMES = {"cart": "CART", "id3": "ID3", "c45": "C4.5", "forest": "Random forest", "extra-trees": "Extra trees"}
_PRUNED = {
    None: "not pruned",
    "pre": "stopped early on held-out rows",
    "reduced_error": "pruned on held-out rows",
    "error_based": "pruned by estimated errors",
    "cv": "pruned by cross-validation",
    "cv_1se": "pruned by cross-validation",
}
_MOST_LEAVES_PRINTED = 64
_MOST_IMPORTANCES = 10
_CLUSTER_DEPTHS = {"cart": 5, "forest": 12}

Trained = tuple[Study, Any, dict[str, Any] | None]  # the estimator fitted on all rows, and its score


def _routing(estimator: Any) -> Any:
    """Scores count every row, whatever the saved model will do about unknown values."""
    return copy.copy(estimator).set_params(on_unknown="route")


def _advise(study: Study, trainer: Trainer, estimator: Any, arguments: Namespace, console: Console) -> None:
    types = study.table.schema
    dates = [n for n in study.features if pa.types.is_date(t := types.field(n).type) or pa.types.is_timestamp(t)]
    if dates and not (arguments.split_by_time or arguments.test or arguments.no_score):
        console.note(
            f"Column {dates[0]!r} holds dates. If the model is for later rows, a random split flatters it: "
            f"{flag('split_by_time', dates[0])} scores it on the latest."
        )
    if trainer.capped and estimator.get_n_leaves() >= 0.75 * estimator.max_leaf_nodes:
        console.note(
            f"The tree was held to {estimator.max_leaf_nodes} leaves to stay readable. A larger --max-leaf-nodes, or "
            "--algorithm forest, may score better."
        )


def _train_here(file: TableFile, arguments: Namespace, console: Console) -> Trained:
    study = read_study(file, arguments, task_of(arguments), console)
    rows, trainer = study.rows, make_trainer(arguments, study)
    classes = levels_of(rows.y) if study.classifies else ()
    if len(classes) == 1:
        raise ValueError(f"Column {study.target!r}, the target, is {classes[0]!r} in every row: nothing to learn.")
    splitter = Splitter.of(study, arguments.random_state)
    scores_here = not (arguments.no_score or arguments.test)
    method, folds = scoring_splits(study, splitter, arguments, console) if scores_here else ("", [])
    estimator = trainer.changed(verbose=int(console.shows_progress and len(rows) > 50_000)).fit(rows, splitter)
    estimator.verbose = 0
    remember_origin(estimator, study.target, arguments)
    adopt_labels(estimator, arguments)  # a mistyped label should not wait for the trials
    scorer, score = Scorer(classes, trainer.parameters.get("costs")), None
    if arguments.test:
        held = read_labelled(arguments.test, estimator, arguments, console, weight=study.parts.get("weight"))
        fitted = {"model": _routing(estimator), "one_split": trials.one_split(trainer, study, rows)}
        method = f"the {counted(len(held), 'row')} of {arguments.test}"
        score = trials.score(method, [(fitted, held)], Scorer.of(estimator, held), held)
    elif folds:
        scored_rows = rows.take(np.unique(np.concatenate([held for _, held in folds])))
        score = trials.score(method, trials.run_trials(trainer, study, splitter, folds, console), scorer, scored_rows)
    console.note(*trials.leak_notes(trainer, study, scorer, arguments.random_state))
    _advise(study, trainer, estimator, arguments, console)
    return study, estimator, score


def _train_on_cluster(file: TableFile, arguments: Namespace, console: Console) -> tuple[Trained, int, int]:
    """Also the numbers of rows with a target and without. Columns are judged by a sample of the parts."""
    refuse_given(arguments, [name for name in SCORING_FLAGS if name != "holdout"], "cannot be used with --scheduler")
    if arguments.algorithm not in _CLUSTER_DEPTHS:
        raise UsageError(f"--scheduler trains --algorithm cart or forest, not {arguments.algorithm}.")
    if not isinstance(file.source, Parquet) or arguments.data == "-":
        raise ValueError(f"--scheduler needs Parquet files that the workers can read, and {file.label} is not such.")
    from fasttree.cli.cluster import train_on_cluster

    study = read_study(file, arguments, task_of(arguments), console, file.source.sample(n_parts=16, n_rows=5000))
    _, parameters = given_parameters(arguments, study)
    if not parameters.keys() & set(SIZE_FLAGS):
        parameters["max_depth"] = _CLUSTER_DEPTHS[arguments.algorithm]
    fit = train_on_cluster(
        file.source,
        arguments.scheduler,
        target=study.target,
        features=study.features,
        weight=study.parts.get("weight"),
        classify=study.classifies,
        forest=arguments.algorithm == "forest",
        parameters=parameters | {"verbose": int(console.shows_progress)},
        holdout=0 if arguments.no_score else arguments.holdout or HOLDOUT,
        seed=arguments.random_state,
    )
    fit.estimator.verbose = 0
    remember_origin(fit.estimator, study.target, arguments)
    adopt_labels(fit.estimator, arguments)
    if fit.n_without_target:
        console.note(f"Dropped {counted(fit.n_without_target, 'row')} with no target ({study.target}).")
    score = None
    if fit.trial is not None and fit.held_out is not None and fit.held_out.num_rows:
        held = study.rows_of(fit.held_out)
        method = f"{counted(len(held), 'row')} of a random hold-out"
        score = trials.score(method, [({"model": _routing(fit.trial)}, held)], Scorer.of(fit.estimator, held), held)
    return (study, fit.estimator, score), fit.n_rows, fit.n_without_target


def _model_facts(estimator: Any, n_rows: int, arguments: Namespace) -> dict[str, Any]:
    model = estimator._fitted()
    shares, pruning = estimator.feature_importances_, getattr(estimator, "pruning", None)
    return {
        "trees": len(model.trees),
        "leaves": sum(tree.n_leaves for tree in model.trees),
        "depth": max(int(tree.depths().max()) for tree in model.trees),
        "pruning": pruning,
        "rows_set_aside": n_rows - round(float(model.trees[0].rows[0])) if pruning in ("pre", "reduced_error") else 0,
        "importances": {model.schema.names[c]: float(shares[c]) for c in np.argsort(-shares, kind="stable")},
        "file": arguments.model,
    }


def _describe_model(
    estimator: Any, facts: dict[str, Any], words: dict[str, Any], target: str, algorithm: str
) -> list[str]:
    if algorithm in FORESTS:
        leading = list(facts["importances"].items())[:_MOST_IMPORTANCES]
        rows = [[estimator._fitted().display.columns.get(name, name), f"{share:.1%}"] for name, share in leading]
        title = f"{_NAMES[algorithm]} for {target}: {counted(facts['trees'], 'tree')}, fitted on all rows"
        return [title, "", *aligned([["column", "share of the gain"], *rows])]
    pruned = "pruned by cost-complexity" if estimator.ccp_alpha else _PRUNED[facts["pruning"]]
    size = counted(facts["leaves"], "leaf", "leaves")
    fitted_on = (
        f"all but {counted(facts['rows_set_aside'], 'row')} set aside" if facts["rows_set_aside"] else "all rows"
    )
    lines = [f"{_NAMES[algorithm]} tree for {target}, fitted on {fitted_on}: {size}, {pruned}", ""]
    if facts["leaves"] <= _MOST_LEAVES_PRINTED:
        return lines + export_text(estimator, max_depth=None, **words).splitlines()
    texts = [export_text(estimator, max_depth=depth, **words).splitlines() for depth in range(4)]
    lines += next((text for text in reversed(texts) if len(text) <= 2 * _MOST_LEAVES_PRINTED), texts[0])
    return [*lines, "", "  This is the top of the tree. `fasttree show` gives all of a saved one."]


def run(arguments: Namespace, console: Console) -> None:
    check_scoring_flags(arguments)
    if arguments.model == "-":
        raise UsageError("--model needs a file name, since the report goes to standard output.")
    if arguments.data == arguments.test == "-":
        raise UsageError("Only one of DATA and --test can be standard input.")
    check_destination(arguments.model, [arguments.data, arguments.test])
    with open_data(arguments.data, arguments) as file:
        if arguments.scheduler is None:
            study, estimator, score = _train_here(file, arguments, console)
            n_rows, n_dropped = study.table.num_rows, study.n_dropped
        else:
            (study, estimator, score), n_rows, n_dropped = _train_on_cluster(file, arguments, console)
    columns, facts = column_facts(study), _model_facts(estimator, n_rows, arguments)
    words = wording(arguments, estimator._fitted(), study.target, "plain")
    if arguments.model is not None:
        estimator.save(arguments.model)
    if arguments.json:
        task = "classification" if study.classifies else "regression"
        about = {"target": study.target, "task": task, "algorithm": arguments.algorithm}
        counts = {"rows": n_rows, "dropped_rows": n_dropped}
        console.report_json({**about, **counts, "columns": columns, "model": facts, "score": score})
        return
    console.report(
        describe_columns(study, columns, n_rows + n_dropped),
        _describe_model(estimator, facts, words, study.target, arguments.algorithm),
        trials.describe_score(score, "forest" if arguments.algorithm in FORESTS else "tree") if score else [],
        [f"Saved the model to {arguments.model}"] if arguments.model else [],
    )
