"""`fasttree evaluate`."""

from argparse import Namespace
from dataclasses import replace

import fasttree
from fasttree.assess.evaluate import SHUFFLES, Evaluator
from fasttree.assess.results import sections_of
from fasttree.cli import output
from fasttree.cli.console import Console, label_of
from fasttree.cli.labels import class_named
from fasttree.cli.model_input import read_labelled


def run(arguments: Namespace, console: Console) -> None:
    output.check_report(arguments, [arguments.data, arguments.model])
    estimator, language = fasttree.load(arguments.model), arguments.language or "en"
    policy = arguments.on_unknown or estimator.on_unknown
    estimator.set_params(n_jobs=arguments.n_jobs).check_parameters()
    positive = class_named("--positive", arguments.positive, estimator.fitted_model().model.class_levels())
    rows = read_labelled(arguments.data, estimator, arguments, console, policy, arguments.weight)
    n_shuffles = SHUFFLES if arguments.importance or arguments.report else 0
    evaluator = Evaluator(positive, n_shuffles, arguments.random_state, language)
    with console.progress("Shuffling", "columns") as bar:
        method = "by_file", {"n": len(rows), "name": label_of(arguments.data)}
        evaluation = replace(evaluator, on_shuffle=bar.update).on_rows(estimator, rows, method)
    console.note(*evaluation.warnings)
    if arguments.report:
        page = fasttree.export_report(estimator, evaluation, title=arguments.title, language=language)
        output.write(arguments.report, [page], console)
    if arguments.json:
        console.report_json(evaluation.to_dict())
    else:
        console.report(*(section.lines() for section in sections_of(evaluation)))
