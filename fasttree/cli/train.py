"""`fasttree train`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any, NamedTuple

import fasttree
from fasttree.assess.columns import Finding
from fasttree.assess.default_settings import CLUSTER_DEPTHS
from fasttree.assess.evaluate import SHUFFLES, Evaluator, one_split
from fasttree.assess.folds import FOLDS, HOLDOUT, FoldPlan, plan_folds
from fasttree.assess.refitting import fit_copy
from fasttree.assess.results import Evaluation, beside_stronger, of_sibling_model, sections_of
from fasttree.assess.scored_rows import LabelledRows
from fasttree.assess.stronger_models import stronger_models
from fasttree.cli import output
from fasttree.cli.advice import advise, find_leaks, point_to
from fasttree.cli.console import Console, name_of
from fasttree.cli.describing import column_summaries, describe_columns, describe_model, model_summary
from fasttree.cli.fitting import SIZE_FLAGS, algorithm_of, for_boosting, given_parameters, make_estimator, task_of
from fasttree.cli.flags import UsageError, flag_of, refuse_given
from fasttree.cli.inputs import open_data
from fasttree.cli.labels import class_named, with_labels, wording
from fasttree.cli.model_input import read_labelled
from fasttree.cli.origin import remember_origin
from fasttree.cli.streaming import fit_on_scan, held_if_needed, training_bits, wants_scan
from fasttree.cli.training_table import TrainingTable, read_training_table
from fasttree.data.alerts import counted
from fasttree.export.text.languages import Phrase, Phrasebook
from fasttree.files.parquet import Parquet
from fasttree.files.table_file import TableFile

_MOST_NAMED = 20
_QUICK_ROWS = 50_000  # up to so many, a fit needs no progress bar
_NOT_ON_A_CLUSTER = ("test", "validation", "split_by_time", "group", "folds", "repeats")
_EXCLUDED = {  # by flag: those that cannot go with it
    "no_score": ("test", "holdout", "folds", "repeats"),
    "test": ("holdout", "folds", "repeats"),
    "split_by_time": ("group", "folds", "repeats"),
    "holdout": ("folds", "repeats"),
    "validation": ("validation_fraction",),
}


class Trained(NamedTuple):
    table: TrainingTable
    estimator: Any  # fitted on all rows
    evaluation: Evaluation | None
    n_rows: int
    n_dropped: int
    leaks: list[Finding]
    advice: list[Phrase]  # for the report, whose reader has no use for flags


def _evaluator(arguments: Namespace, rows: LabelledRows) -> Evaluator:
    positive = class_named("--positive", arguments.positive, rows.classes)
    n_shuffles = SHUFFLES if arguments.report else 0
    return Evaluator(positive, n_shuffles, arguments.random_state, arguments.language or "en")


def _finish(estimator: Any, table: TrainingTable, arguments: Namespace) -> None:
    """Give the model what is saved with it: how its file was read, and the display labels."""
    estimator.verbose = 0
    remember_origin(estimator, table.file, table.target, arguments)
    estimator.set_fitted_model(with_labels(estimator.fitted_model(), arguments))


def _plan(model: Any, rows: LabelledRows, arguments: Namespace) -> FoldPlan | None:
    """Return the folds to score on, unless the flags want none."""
    if arguments.no_score or arguments.test:
        return None
    cv = arguments.holdout or arguments.folds or "auto"
    return plan_folds(rows, cv, arguments.repeats, arguments.random_state, chooses=model.kind.chooses)


def _train_here(file: TableFile, arguments: Namespace, console: Console) -> Trained:
    table = read_training_table(file, arguments, task_of(arguments), console, scans=wants_scan(file, arguments))
    model, is_capped_by_default = make_estimator(arguments, table)
    table = held_if_needed(table, model)
    rows, seed = table.rows(), arguments.random_state
    if len(rows.classes) == 1:
        raise ValueError(f"Column {table.target!r}, the target, is {rows.classes[0]!r} in every row: nothing to learn.")
    evaluator = _evaluator(arguments, rows)
    plan, evaluation, validation = _plan(model, rows, arguments), None, None

    def read_like(estimator: Any, path: str, columns: Any) -> LabelledRows:
        return read_labelled(path, estimator, arguments, console, weight=table.parts.get("weight"), columns=columns)

    if arguments.validation:  # any model of these rows knows how their columns were read
        stump = one_split(model, rows)
        remember_origin(stump, file, table.target, arguments)
        validation = read_like(stump, arguments.validation, "all")
    chooses = arguments.algorithm == "auto"

    verbose = int(console.shows_progress and len(rows) > _QUICK_ROWS)
    if rows.table.scan is None:
        estimator, of_folds = fit_copy(model, rows, validation, verbose=verbose), []
    else:
        trainings = [None, *training_bits(plan, len(rows))]
        del rows, plan  # see cli/streaming.py
        estimator, *of_folds = (fit_on_scan(model, table, training, validation, verbose) for training in trainings)
        rows = table.rows()
        plan = _plan(model, rows, arguments)
    splits = []  # of training and held-out rows, on which to try stronger models
    _finish(estimator, table, arguments)
    if arguments.test:
        held = read_like(estimator, arguments.test, "present")
        evaluation = evaluator.on_rows(estimator, held, ("by_file", {"n": len(held), "name": arguments.test}), rows)
        splits = [(rows, held)]
    elif plan is not None:
        with console.progress("Scoring", "fits", len(plan.folds)) as bar:
            evaluator = replace(evaluator, on_fold=bar.update)
            evaluation = evaluator.on_folds(estimator, rows, plan, validation, of_folds)
        if chooses:  # one round of the folds tells a clear difference
            splits = [(rows.take(train), rows.take(test)) for train, test in plan.folds[: arguments.folds or FOLDS]]
    found = find_leaks(table, rows, seed, console)
    # Where the tree was chosen and scored, a larger one is tried below, in place of a guess that it may be better.
    may_be_too_small = is_capped_by_default and not (chooses and evaluation is not None)
    advice = advise(table, estimator, may_be_too_small, arguments, console)
    if chooses and evaluation is not None:
        rivals = list(stronger_models(estimator, splits, evaluation, seed))
        evaluation = beside_stronger(evaluation, rivals)
        for rival in rivals:
            if rival.n_leaves is not None:
                advice.append(("held_to_leaves", {"n": estimator.chosen_["max_leaf_nodes"]}))
            point_to(rival, console)
    return Trained(table, estimator, evaluation, len(rows), table.n_dropped, found, advice)


def _train_on_cluster(file: TableFile, arguments: Namespace, console: Console) -> Trained:
    """Fit and score on a cluster. Columns are judged here, by a sample of the parts."""
    refuse_given(arguments, _NOT_ON_A_CLUSTER, "cannot be used with --scheduler")
    if arguments.algorithm not in (*CLUSTER_DEPTHS, "boosting"):
        raise UsageError(f"--scheduler trains --algorithm cart, forest or boosting, not {arguments.algorithm}.")
    if not isinstance(file.source, Parquet) or arguments.data == "-":
        raise ValueError(f"--scheduler needs Parquet files that the workers can read, and {file.label} is not such.")
    from fasttree.cli.cluster import train_on_cluster

    table = read_training_table(
        file, arguments, task_of(arguments), console, file.source.sample(n_parts=16, n_rows=5000)
    )
    kind, parameters = given_parameters(arguments, table)
    if arguments.algorithm == "boosting":
        parameters = for_boosting(arguments, parameters)
    elif not parameters.keys() & set(SIZE_FLAGS):
        parameters["max_depth"] = CLUSTER_DEPTHS[arguments.algorithm]
    fit = train_on_cluster(
        file.source,
        arguments.scheduler,
        target=table.target,
        features=table.features,
        weight=table.parts.get("weight"),
        kind=kind,
        parameters=parameters | {"verbose": int(console.shows_progress)},
        holdout=0 if arguments.no_score else arguments.holdout or HOLDOUT,
        seed=arguments.random_state,
    )
    _finish(fit.estimator, table, arguments)
    if fit.n_without_target:
        console.note(f"Dropped {counted(fit.n_without_target, 'row')} with no target ({table.target}).")
    evaluation = None
    if fit.scored is not None and fit.held_out is not None and fit.held_out.num_rows:
        held = replace(table, cells=fit.held_out).rows()
        evaluation = _evaluator(arguments, held).on_rows(fit.scored, held, ("by_cluster_holdout", {"n": len(held)}))
        evaluation = of_sibling_model(evaluation, fit.estimator.fitted_model().model.display)
    return Trained(table, fit.estimator, evaluation, fit.n_rows, fit.n_without_target, [], [])


def _positive(estimator: Any, arguments: Namespace) -> Any:
    """Return the class whose rate the leaves of a single tree show, if --positive names one."""
    classes = estimator.fitted_model().model.class_levels()
    return class_named("--positive", arguments.positive, classes) if estimator.kind.family == "tree" else None


def _report(trained: Trained, arguments: Namespace, say: Phrasebook) -> str:
    """Return the page of --report."""
    notes = [each.warning(say, trained.estimator.fitted_model().model.display) for each in trained.leaks]
    notes += [say(key, **fields) for key, fields in trained.advice]
    faults = trained.table.faults
    for fault in dict.fromkeys(faults.values()):
        names = [f"'{name}'" for name in faults if faults[name] == fault]
        listed = say("comma").join(names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "..."])
        notes.append(say("columns_left_out", n=len(names), names=listed, reason=say(f"reason_{fault}")))
    if trained.n_dropped:
        notes.append(say("rows_dropped", n=trained.n_dropped))
    return fasttree.export_report(
        trained.estimator,
        trained.evaluation,
        title=arguments.title,
        data_name=name_of(arguments.data),
        notes=notes,
        positive=_positive(trained.estimator, arguments),
        style=arguments.style or "plain",
        language=say.language,
    )


def _check_flags(arguments: Namespace) -> None:
    for name, others in _EXCLUDED.items():
        if getattr(arguments, name) is not None:
            refuse_given(arguments, others, f"cannot be used with {flag_of(name)}")
    if arguments.model == "-":
        raise UsageError("--model needs a file name, since the report goes to standard output.")
    inputs = [arguments.data, arguments.test, arguments.validation]
    if inputs.count("-") > 1:
        raise UsageError("Only one of DATA, --test and --validation can be standard input.")
    if arguments.validation and any(output.is_same(arguments.validation, other) for other in inputs[:2]):
        raise UsageError("--validation needs rows of its own, apart from those of DATA and --test.")
    output.check_destination(arguments.model, inputs)
    output.check_report(arguments, inputs)
    if arguments.report and output.is_same(arguments.report, arguments.model):
        raise UsageError("--report and --model name the same file.")


def run(arguments: Namespace, console: Console) -> None:
    _check_flags(arguments)
    arguments.algorithm = algorithm_of(arguments)
    with open_data(arguments.data, arguments) as file:
        train = _train_here if arguments.scheduler is None else _train_on_cluster
        trained = train(file, arguments, console)
    table, estimator, evaluation, n_rows, n_dropped, *_ = trained
    say = Phrasebook(arguments.language or "en")
    summary = model_summary(estimator, n_rows, arguments.model)
    console.note(*(evaluation.warnings if evaluation else ()))
    if arguments.model is not None:
        estimator.save(arguments.model)
    if arguments.report is not None:
        output.write(arguments.report, [_report(trained, arguments, say)], console)
    if arguments.json:
        task = "classification" if table.classifies else "regression"
        about = {"target": table.target, "task": task, "algorithm": arguments.algorithm}
        about["chosen"] = estimator.chosen_ if estimator.kind.chooses else None
        about |= {"rows": n_rows, "dropped_rows": n_dropped, "columns": column_summaries(table, Phrasebook())}
        console.report_json({**about, "model": summary, "score": evaluation and evaluation.to_dict()})
        return
    words = wording(arguments, estimator.fitted_model().model, table.target, "plain")
    words["positive"] = _positive(estimator, arguments)
    saved = {"saved_model": arguments.model, "saved_report": arguments.report}
    sections = sections_of(evaluation) if evaluation else []
    console.report(
        describe_columns(table, n_rows + n_dropped, say),
        describe_model(estimator, summary, words, table.target, arguments.algorithm),
        *(section.lines() for section in sections),
        [say(key, path=path) for key, path in saved.items() if path],
    )
