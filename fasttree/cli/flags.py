"""The commands and their flags. A released flag works for ever, so abbreviations are not accepted."""

import argparse
import math
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NoReturn

from fasttree import __version__
from fasttree.data.alerts import did_you_mean
from fasttree.data.messages import Parameter
from fasttree.files.read_options import DATE_ORDERS

ALGORITHMS = ("auto", "cart", "id3", "c45", "forest", "extra-trees", "boosting")
FORMATS = (
    "text",
    "rules",
    "by-class",
    "csv",
    "xlsx",
    "nodes",
    "effects",
    "pruning",
    "dot",
    "svg",
    "png",
    "html",
    "python",
    "sql",
    "onnx",
)

_FLAGS = {
    "costs": "--cost",
    "cv": "--pruning-folds",
    "early_stopping": "--no-early-stopping",
    "max_iter": "--trees",
    "n_estimators": "--trees",
    "n_jobs": "--jobs",
    "output": "--sql-output",
    "random_state": "--seed",
    "subtree_raising": "--no-subtree-raising",
}
_PHRASES = {  # for what the library's messages name, and no flag of that name sets
    "by_class()": "--format by-class",
    "regressor": "give --task regression",
    "y": "DATA",
    "y_val": "--validation",
}
_EXAMPLES = {
    "train": [
        "fasttree train titanic.csv --target Survived --model titanic.ftree",
        "fasttree train loans.xlsx --target class --cost bad:good=5 --report loans.html",
        "fasttree train flights.parquet --target late --algorithm forest --split-by-time date",
    ],
    "predict": [
        "fasttree predict titanic.ftree new.csv --keep Name --proba -o predictions.csv",
        "cat new.csv | fasttree predict titanic.ftree - --explain",
    ],
    "evaluate": ["fasttree evaluate titanic.ftree test.csv --importance"],
    "show": [
        "fasttree show titanic.ftree --style plain -o tree.png",
        "fasttree show titanic.ftree --format rules --data test.csv",
        "fasttree show titanic.ftree -o rules.xlsx",
        "fasttree show titanic.ftree --format sql --on-unknown null",
    ],
    "rank": ["fasttree rank titanic.csv --target Survived", "fasttree rank titanic.csv --model titanic.ftree --node 2"],
}
_DATA = "a CSV, TSV, Parquet, Arrow, Excel or ARFF file, compressed or not; - for standard input"
_MODEL = "a file written by train --model"


class UsageError(ValueError):
    """The arguments are wrong, whatever the files hold."""


def flag(option: str, value: str | int | None = None) -> str:
    """Return an option, and its value if one is given, as they are typed in a shell."""
    name = "--" + option.replace("_", "-")
    if value is None:
        return name
    text = str(value)
    return f"{name}{'=' if text.startswith('-') else ' '}{text if text.isalnum() else shlex.quote(text)}"


def flag_of(destination: str) -> str:
    """Return the flag that sets a parameter of the library, or an attribute of the parsed arguments."""
    return _FLAGS.get(destination, flag(destination))


def as_flag(parameter: Parameter) -> str:
    """Return a parameter of the library as it is typed here, or as Python has it if no flag sets it."""
    if parameter.name in _PHRASES:
        return _PHRASES[parameter.name]
    name = flag_of(parameter.name)
    action = _actions_by_flag().get(name)
    if action is None:
        return str(parameter)
    if parameter.value is None or action.nargs == 0:
        return name
    value = parameter.value
    if isinstance(value, list):
        value = ",".join(map(str, value)) or "none"
    elif action.type is _dashed:
        value = _dashed(value)
    return flag(name.removeprefix("--"), value)


@cache
def _actions_by_flag() -> dict[str, argparse.Action]:
    actions = {}
    for add_arguments, _ in _COMMANDS.values():
        parser = _Parser([])
        add_arguments(parser)
        _add_reading(parser)
        actions.update(parser.actions_by_flag())
    return actions


def refuse_given(arguments: argparse.Namespace, destinations: Iterable[str], reason: str) -> None:
    """Refuse any of these flags that was given: a flag is honoured or refused, never ignored."""
    for destination in destinations:
        if getattr(arguments, destination) not in (None, []):
            raise UsageError(f"{flag_of(destination)} {reason}.")


class _Parser(argparse.ArgumentParser):
    def __init__(self, examples: Sequence[str], **settings: Any) -> None:
        epilog = "examples:\n" + "\n".join(f"  {example}" for example in examples)
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, epilog=epilog, **settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # as from Python 3.14, so that -2,-1 is a value

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")

    def actions_by_flag(self) -> dict[str, argparse.Action]:
        return {name: action for action in self._actions for name in action.option_strings}

    def refuse_unknown_flags(self, words: Sequence[str]) -> None:
        """Refuse a misspelt flag before parsing does, which would blame the absence of the right one."""
        known = self.actions_by_flag()
        for word in words[: words.index("--")] if "--" in words else words:
            name = word.partition("=")[0]
            if name.startswith("--") and name not in known:
                raise UsageError(
                    f"There is no option {name}.{did_you_mean(name, known) or f' See {self.prog} --help.'}"
                )


def _checked(convert: Callable[[str], Any], holds: Callable[[Any], bool], wording: str) -> Callable[[str], Any]:
    """Return an argparse `type` that converts the text, and refuses a value for which `holds` is false."""

    def read(text: str) -> Any:
        try:
            if holds(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {wording}, not {text!r}")

    return read


def _whole(least: int, most: float = math.inf) -> Callable[[str], int]:
    wording = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return _checked(int, lambda value: least <= value <= most, f"a whole number {wording}")


def _line_numbers(text: str) -> list[int]:
    if text == "none":
        return []
    read = _checked(int, lambda line: line != 0, "line numbers, such as 2,3 or -1")
    return [read(part) for part in text.split(",")]


def _amount(text: str) -> int | float | str:
    if text in ("sqrt", "log2"):
        return text
    return int(text) if text.isdecimal() else float(text)


def _bins(text: str) -> int | str:
    return "none" if text.lower() == "none" else _whole(2, 65535)(text)


def _dashed(text: str) -> str:
    return text.lower().replace("_", "-")


_AMOUNT = _checked(_amount, lambda value: isinstance(value, str) or value > 0, "a count or a fraction")
_FRACTION = _checked(float, lambda value: 0 < value < 1, "a fraction between 0 and 1")
_NUMBER = _checked(float, lambda value: 0 <= value < math.inf, "a number of at least 0")
_SWITCH: dict[str, Any] = {"action": "store_true", "default": None}
_COLUMNS: dict[str, Any] = {"action": "append", "default": [], "metavar": "COL"}


def _add_reading(parser: _Parser) -> None:
    add = parser.add_argument_group("reading files (each is found from the file unless given)").add_argument
    words: dict[str, Any] = {"action": "append", "default": [], "metavar": "TEXT"}
    add("--separator", metavar="SEP", help="comma, semicolon, tab, bar, whitespace or one character")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=DATE_ORDERS, help="what 01/02/03 means")
    add("--encoding", metavar="NAME", help="such as utf-8, gb18030 or shift_jis")
    add("--header-line", type=_whole(0), metavar="N", help="the line with the column names; 0 if there is none")
    add(
        "--skip-lines",
        type=_line_numbers,
        action="extend",
        metavar="N,N",
        help="lines to leave out, from 1, or from the end if negative; none if every line is a row",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--missing", **words, help="a cell that marks a gap, besides NA, N/A, ?, null and the like")
    add("--not-missing", **words, help="one of those that does not, such as NA for Namibia")
    add("--max-unpacked-mb", type=_whole(1), metavar="MB", help="how far a compressed file may grow")


def _add_columns(parser: _Parser, needs_target: bool = True) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    add = parser.add_argument_group("columns (repeat a flag, or separate names by commas)").add_argument
    add("--target", required=needs_target, metavar="COL", help="the column to predict")
    add("--ignore", **_COLUMNS, help="leave out")
    add("--categorical", **_COLUMNS, help="read as names of categories, even if they are digits")
    add("--keep", **_COLUMNS, help="use, although it would be left out as an identifier or free text")
    add("--weight", metavar="COL", help="how much each row counts")


def _add_language(add: Callable[..., Any]) -> None:
    add("--language", choices=("en", "zh"), help="English (default) or Chinese")


def _add_positive(add: Callable[..., Any]) -> None:
    add("--positive", metavar="CLASS", help="the class whose rate leaves show; and of lift (there: the rarer of two)")


def _add_report(add: Callable[..., Any]) -> None:
    _add_positive(add)
    add("--report", metavar="FILE.html", help="write one page to send to someone")
    add("--title", metavar="TEXT", help="of that page")


def _add_wording(parser: _Parser, default_style: str) -> None:
    add = parser.add_argument_group("wording").add_argument
    labels: dict[str, Any] = {"action": "append", "default": []}
    add("--style", choices=("standard", "plain"), help=f"plain is for lay readers (default: {default_style})")
    add("--column-label", **labels, metavar="COL=TEXT", help="show a column under another name")
    add("--level-label", **labels, metavar="COL:LEVEL=TEXT", help="likewise a level")
    add("--class-label", **labels, metavar="CLASS=TEXT", help="likewise a class")
    _add_language(add)


def _add_jobs(add: Callable[..., Any]) -> None:
    count = _checked(int, bool, "a whole number other than 0")
    add("--jobs", dest="n_jobs", type=count, metavar="N", help="threads (default: one for each core)")


def _add_json(parser: _Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def _add_train(parser: _Parser) -> None:
    _add_columns(parser)
    _add_json(parser)
    add = parser.add_argument_group("the model").add_argument
    add("--model", metavar="OUT", help="save the model to this file")
    chooses = "default: auto, the best small tree; cart if a flag says how to grow or prune"
    add("--algorithm", type=_dashed, choices=ALGORITHMS, help=chooses)
    add("--task", choices=("auto", "classification", "regression"), default="auto", help="default: by the target")
    add("--cost", dest="costs", action="append", metavar="ACTUAL:PREDICTED=COST", help="other mistakes cost 1")
    add("--class-weight", choices=("balanced",), help="give each class the same total weight")
    add("--on-unknown", choices=("route", "error"), help="the saved model's default: see predict --help")
    add("--seed", dest="random_state", type=_whole(0, 2**32 - 1), default=0, metavar="N", help="default: 0")
    _add_jobs(add)
    add("--scheduler", metavar="ADDRESS", help="train on Parquet parts with this Dask cluster; local starts one")

    add = parser.add_argument_group("growing (N is a count of rows or columns, or a fraction of them)").add_argument
    criteria = ("gini", "entropy", "log-loss", "squared-error", "absolute-error", "poisson")
    add("--criterion", type=_dashed, choices=criteria, metavar="NAME", help=", ".join(criteria))
    add("--max-depth", type=_whole(1), metavar="LEVELS", help="the most questions on the way to a leaf")
    add(
        "--max-leaf-nodes", type=_whole(2), metavar="LEAVES", help="default for cart: 32, unless size or pruning is set"
    )
    add("--min-samples-split", type=_AMOUNT, metavar="N", help="the fewest rows in a node that is split")
    add("--min-samples-leaf", type=_AMOUNT, metavar="N", help="the fewest rows in a leaf")
    add("--min-impurity-decrease", type=_NUMBER, metavar="X", help="the least gain of a split")
    add("--max-features", type=_AMOUNT, metavar="N", help="columns drawn for each split; also sqrt or log2")
    add(
        "--max-bins",
        type=_bins,
        metavar="BINS",
        help="search histograms; none is exact (with --scheduler, default 255)",
    )
    add(
        "--derived-features",
        type=lambda text: text.split(","),
        metavar="KINDS",
        help="calendar, pairs, or both with a comma: also split on parts of dates, and on one column against another",
    )
    searches = "lookahead searches for the best tree of its size, and suits large tables"
    add("--splitter", choices=("best", "random", "lookahead"), help=searches)
    add("--teacher", choices=("forest",), help="also learn from its answers on made-up rows; suits small, noisy tables")
    add("--categorical-split", choices=("auto", "exact"), help="auto guards against columns with many levels")
    trees = "in a forest (default: 100); the most stages in boosting (default: 1,000, or 100 without early stopping)"
    add("--trees", "--max-iter", dest="n_estimators", type=_whole(1), metavar="TREES", help=trees)
    add("--max-samples", type=_AMOUNT, metavar="N", help="rows drawn for each tree of a forest")

    add = parser.add_argument_group(
        "boosting, which tunes itself; if told how to grow, it stops early on a tenth of the rows, or on --validation"
    ).add_argument
    losses = ("log-loss", "squared-error", "absolute-error", "huber", "poisson", "tweedie", "gamma", "quantile")
    add("--loss", type=_dashed, choices=losses, metavar="NAME", help=", ".join(losses))
    add("--quantile", type=_FRACTION, metavar="X", help="predict this quantile of the target")
    power = _checked(float, lambda value: 1 < value < 2, "a number between 1 and 2")
    add("--power", type=power, metavar="X", help="for --loss tweedie (default: 1.5)")
    add("--delta", type=_NUMBER, metavar="X", help="for --loss huber (default: from the spread of the residuals)")
    add("--offset-feature", metavar="COL", help="add this column to the raw score, such as the logarithm of exposure")
    share = _checked(float, lambda value: 0 < value <= 1, "a number above 0 and at most 1")
    add("--subsample", type=share, metavar="X", help="the share of the rows drawn for each stage (default: 1)")
    add(
        "--multi-strategy",
        type=_dashed,
        choices=("one-output-per-tree", "multi-output-tree"),
        metavar="NAME",
        help="one-output-per-tree (default), or multi-output-tree: one tree a stage for all classes",
    )
    add("--learning-rate", type=_NUMBER, metavar="X", help="how far each tree moves the prediction (default: 0.1)")
    add("--l2-regularization", type=_NUMBER, metavar="X", help="draws the leaves' values towards 0 (default: 0)")
    add("--no-early-stopping", dest="early_stopping", action="store_false", default=None, help="grow every stage")

    add = parser.add_argument_group("pruning a single tree").add_argument
    methods = ("none", "pre", "reduced-error", "error-based", "cv", "cv-1se")
    add("--pruning", type=_dashed, choices=methods, help="default: cv-1se; cv in time; error-based for c45")
    metrics = ("error", "brier", "log-loss", "cost")
    add("--pruning-metric", type=_dashed, choices=metrics, help="what held-out rows are scored by")
    add("--pruning-folds", dest="cv", type=_whole(2), metavar="K", help="for cv and cv-1se (default: 5)")
    add("--validation", metavar="FILE", help="prune on this file's rows, by pre or (default) reduced-error")
    add("--validation-fraction", type=_FRACTION, metavar="X", help="for pre and reduced-error (default: 0.25)")
    add("--confidence", type=_FRACTION, metavar="X", help="for error-based: lower prunes more (default: 0.25)")
    add("--no-subtree-raising", dest="subtree_raising", action="store_false", default=None, help="for error-based")
    add("--merge-leaves", **_SWITCH, help="drop each split below which every leaf makes the same decision")
    add("--ccp-alpha", type=_NUMBER, metavar="X", help="prune by cost-complexity at this price for a leaf")

    group = parser.add_argument_group("scoring (default: cross-validation up to 5,000 rows, and a hold-out beyond)")
    add = group.add_argument
    add("--test", metavar="FILE", help="score on this file's rows")
    add("--split-by-time", metavar="COL", help="score on the latest rows")
    add("--group", metavar="COL", help="keep rows with the same value on one side of every split")
    add("--holdout", type=_FRACTION, metavar="X", help="score on this share of the rows (default: 0.2)")
    add("--folds", type=_whole(2), metavar="K", help="score by cross-validation (default: 5)")
    add("--repeats", type=_whole(1), metavar="N", help="of the cross-validation (default: 5; 1 beyond 5,000 rows)")
    add("--no-score", **_SWITCH, help="only fit")
    _add_report(add)
    _add_wording(parser, "plain")


def _add_model_and_data(parser: _Parser, *unknown_choices: str) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    policies = (
        "for a row whose path tests an unseen level, or a gap in a column that had none: route it as a "
        "missing value (default) or stop"
    )
    if "null" in unknown_choices:
        policies += "; null leaves its prediction empty"
    add("--on-unknown", choices=unknown_choices, help=policies)
    _add_jobs(add)


def _add_predict(parser: _Parser) -> None:
    _add_model_and_data(parser, "route", "error", "null")
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="a .csv, .tsv, .xlsx or .parquet file (default: CSV on standard output)")
    add("--proba", action="store_true", help="add each class's probability")
    add("--interval", type=_FRACTION, metavar="X", help="add the ends of a range that holds this share, such as 0.8")
    add("--explain", action="store_true", help="add why: a tree's rule, or the columns that moved the row most")
    _add_language(add)
    add("--keep", **_COLUMNS, help="copy this column to the output; repeat it, or separate names by commas")


def _add_evaluate(parser: _Parser) -> None:
    _add_model_and_data(parser, "route", "error")
    add = parser.add_argument
    add("--target", metavar="COL", help="the column with the truth (default: the one that train was given)")
    add("--weight", metavar="COL", help="how much each row counts")
    add("--importance", action="store_true", help="what shuffling each column does to the score")
    add("--seed", dest="random_state", type=_whole(0, 2**32 - 1), default=0, metavar="N", help="for the shuffles")
    _add_report(add)
    _add_language(add)
    _add_json(parser)


def _add_show(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("--format", type=_dashed, choices=FORMATS, help="default: by the extension of the output, or text")
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("--max-depth", type=_whole(1), metavar="LEVELS", help="show only the top of the tree")
    add("--tree", type=_whole(1), metavar="N", help="show one tree of a forest, counting from 1")
    add("--data", metavar="FILE", help="the rows for effects; in rules and html, for each rule's figures")
    add("--target", metavar="COL", help="the column of --data with the truth (default: the one that train was given)")
    add("--title", metavar="TEXT", help="of the html page")
    _add_positive(add)
    add("--node-ids", action="store_true", default=None, help="in a picture: each node's number, for rank --node")
    add("--gains", action="store_true", default=None, help="in a picture: each split's fall in impurity")
    add = parser.add_argument_group("code").add_argument
    add(
        "--dialect",
        metavar="NAME",
        help="of SQL: sqlite (default), postgresql, duckdb, or standard for people to review",
    )
    add("--sql-output", type=_dashed, choices=("class", "proba", "rule-id"), help="what the SQL computes")
    add("--of-class", metavar="CLASS", help="whose probability --sql-output proba gives")
    add("--on-unknown", choices=("route", "error", "null"), help="as for predict: error in python, null in sql")
    _add_wording(parser, "standard")


def _add_rank(parser: _Parser) -> None:
    _add_language(parser.add_argument)
    _add_columns(parser, needs_target=False)
    _add_json(parser)
    add = parser.add_argument_group("at a node of a saved tree").add_argument
    add("--model", metavar="MODEL", help="rank each column's best split as this tree would; it knows the target")
    add("--node", type=_whole(0), metavar="N", help="as show --format nodes numbers it (default: 0, the root)")


_COMMANDS = {
    "train": (_add_train, "Score a model on held-out rows, then fit it on all rows."),
    "predict": (_add_predict, "Predict each row of a file."),
    "evaluate": (_add_evaluate, "Score a saved model on rows whose answers are known."),
    "show": (_add_show, "Write a saved model as text, rules, a picture or code."),
    "rank": (_add_rank, "List columns by how much they tell about the target."),
}


def parse(argv: Sequence[str]) -> argparse.Namespace | None:
    """Return the arguments; None if they ask for help or the version, which is then printed."""
    first_examples = [examples[0] for examples in _EXAMPLES.values()]
    parser = _Parser(first_examples, prog="fasttree", description="Trees, forests and boosting from files of rows.")
    parser.add_argument("--version", action="version", version=f"fasttree {__version__}")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, title="commands")
    for name, (add_arguments, summary) in _COMMANDS.items():
        inputs = {"train": "DATA --target COL", "rank": "DATA --target COL", "show": "MODEL"}.get(name, "MODEL DATA")
        usage = f"fasttree {name} {inputs} [options]"
        command = choices.add_parser(name, examples=_EXAMPLES[name], help=summary, description=summary, usage=usage)
        add_arguments(command)
        _add_reading(command)
        if argv and argv[0] == name:
            command.refuse_unknown_flags(argv)
    if argv and not argv[0].startswith("-") and argv[0] not in _COMMANDS:
        hint = did_you_mean(argv[0], _COMMANDS) or f" Choose from {', '.join(_COMMANDS)}."
        raise UsageError(f"There is no command {argv[0]!r}.{hint}")
    try:
        return parser.parse_args(argv or ["--help"])
    except SystemExit:
        return None
