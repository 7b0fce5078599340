"""An evaluation's figures, and the sections in which text, notebooks and the report all show them."""

import copy
import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.columns import Finding
from fasttree.assess.metrics import LOWER_IS_BETTER
from fasttree.data.tables import InputTable
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrase, Phrasebook
from fasttree.export.text.text_tables import Table
from fasttree.model.display import NO_LABELS, Display
from fasttree.model.model import Model

FIGURES = ("cost", "accuracy", "auc", "rmse", "mae", "r2")

_FEWEST_ROWS_RANKED = 30  # of fewer, a tenth is a row or two, whose rate says nothing
_MOST_CLASSES_SHOWN = 30
_MOST_COLUMNS_SHOWN = 20


class Section(NamedTuple):
    name: str
    title: str
    blocks: list[Table | str]

    def lines(self) -> list[str]:
        lines = [self.title]
        for block in self.blocks:
            lines.append("")
            lines.extend([f"  {block}"] if isinstance(block, str) else block.lines())
        return lines


class Leaves(NamedTuple):
    """Where the scored rows ended in a single tree, so that a report can judge its rules on them."""

    reached: NDArray[np.int64]
    answers: NDArray[Any]


def fingerprint(model: Model) -> int:
    """Return a number by which to know a model's splits again."""
    checksum = 0
    for tree in model.trees:
        checksum = zlib.crc32(tree.feature.tobytes() + np.where(tree.is_leaf, 0, tree.threshold).tobytes(), checksum)
    return checksum


def loss_names(figures: dict[str, Any]) -> list[str]:
    """Return the names of the figures of a model's own loss."""
    return [name for name in figures["loss"]["model"] if name != "spread"] if "loss" in figures else []


def kind_of(model: Model) -> str:
    """Return the word for a model in a table of scores, where boosting is just a "model"."""
    if model.is_one_tree:
        return "tree"
    return "model" if model.combination.sums else "forest"


def written(name: str, figure: float | None, beside: float | None = None) -> str:
    """Return a figure as text. A loss gets about four digits, and a spread the decimals of the figure `beside` it."""
    if figure is None:
        return "-"
    if name == "lift":
        return f"{figure:.2f}"
    if name in ("count", "whole"):
        if name == "whole" or abs(figure - round(figure)) <= 1e-6 * max(figure, 1e-3) or figure >= 1000:
            return f"{figure:z,.0f}"
        return f"{figure:.1f}" if figure >= 0.1 else f"{figure:.2g}"
    if name in ("accuracy", "share", "coverage", "quantile_coverage"):
        return f"{figure:z.2%}" if name == "share" and 0 < figure < 0.01 else f"{figure:z.1%}"
    size = abs(figure if beside is None else beside)
    has_units = name in (*LOWER_IS_BETTER, "width") or name.endswith(("_deviance", "pinball_loss", "huber_loss"))
    if not has_units or not 0 < size < math.inf or 0.1 <= size < 1:
        return f"{figure:z.3f}"
    if not 1e-6 < size < 1e15:
        return f"{figure:z.4g}"
    decimals = max(3 - math.floor(math.log10(size)), 0)
    return f"{figure:z,.{decimals}f}"


def with_spread(name: str, figure: float | None, spread: float | None) -> str:
    return written(name, figure) + ("" if spread is None else f" ± {written(name, spread, figure)}")


def _cells(title: str, found: dict[str, Any], names: list[str]) -> list[str]:
    """Return a row of a table of scores."""
    spread = found.get("spread", {})
    return [title, *(with_spread(name, found[name], spread.get(name, {}).get("sd")) for name in names)]


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` found. It prints as text and shows as tables in a notebook.

    Each key of `to_dict()` is an attribute too.

    Attributes
    ----------
    method : str
        How the rows were held out, in words.
    warnings : list of str
        What should make a reader doubt the score.

    Examples
    --------
    >>> import fasttree
    >>> X, y = [[k] for k in range(40)], ["low"] * 20 + ["high"] * 20
    >>> tree = fasttree.DecisionTreeClassifier().fit(X, y)
    >>> fasttree.evaluate(tree, [[3], [25], [30]], ["low", "low", "high"]).confusion_matrix
    [[1, 0], [1, 1]]
    """

    _figures: dict[str, Any]
    _method: list[Phrase]
    _is_held_out: bool  # for certain: the rows were set aside here
    _kind: str  # of model: "tree", "forest" or "model"
    _warnings: list[Phrase]
    _findings: list[Finding] = field(default_factory=list)
    _leaves: Leaves | None = None
    _display: Display = NO_LABELS
    _language: str = "en"
    _has_training_rows: bool = False
    _scored_model: int | None = None  # its fingerprint, unless the scores are those of other fits like it
    _rows: InputTable | None = None  # the user's, for the effects in a report
    _stronger: tuple[tuple[int | None, str, float, float], ...] = ()  # each a StrongerModel

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rows": None}  # a pickle of figures must not carry the table

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as plain data that JSON can hold."""
        return {"method": self.method, **copy.deepcopy(self._figures), "warnings": self.warnings}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._figures:
            raise AttributeError(f"This Evaluation has no {name!r}. to_dict() has all its figures.")
        return self._figures[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures]

    @property
    def _say(self) -> Phrasebook:
        return Phrasebook(self._language)

    @property
    def method(self) -> str:
        """How the rows were held out, in words."""
        return "".join(self._say(key, **fields) for key, fields in self._method)

    @property
    def warnings(self) -> list[str]:
        say = self._say
        about_columns = (each.warning(say, self._display) for each in self._findings)
        return [*(say(key, **fields) for key, fields in self._warnings), *about_columns]

    def _label(self, label: Any) -> str:
        return self._display.classes.get(label, str(label))

    @property
    def _positive(self) -> str:
        """The class of interest as a sentence names it: one that is a mere number gets the target's name."""
        label, target = self._figures["positive"], self._figures["target"]
        is_telling = isinstance(label, str) or label in self._display.classes or target is None
        return self._label(label) if is_telling else f"{target} = {label}"

    @property
    def _count_format(self) -> str:
        """The format of counts of rows, for `written`. Means over repeats are rounded, unless they may be small."""
        return "count" if self._figures["weighted"] or self._figures["rows"] < 200 else "whole"

    def _score(self) -> Section:
        figures, say = self._figures, self._say
        names = [name for name in FIGURES if name in figures]
        rows = [["", *map(say, names)], _cells(say(f"this_{self._kind}"), figures["model"], names)]
        if "one_split" in figures:
            rows.append(_cells(say("baseline_split"), figures["one_split"], names))
        for constant in figures["constants"]:
            answer = constant["answer"]
            if "classes" not in figures:
                title = say("baseline_mean", mean=written("rmse", answer))
            elif constant["varies"]:
                title = say("baseline_class_by_split")
            else:
                title = say("baseline_class", label=self._label(answer))
            rows.append(_cells(title, constant, names))
        blocks: list[Table | str] = [Table(rows)]
        first, notes = names[0], []
        if spread := figures["model"].get("spread", {}).get(first):
            low, high = (written(first, spread[end]) for end in ("min", "max"))
            notes.append(say("spread_note", n=figures["splits"], name=say(first), low=low, high=high))
        for name in names:
            if interval := figures.get(f"{name}_interval"):
                low, high = (written(name, end) for end in interval)
                key = "pooled_interval_note" if figures["splits"] > 1 else "interval_note"
                notes.append(say(key, name=say(name), figure=written(name, figures[name]), low=low, high=high))
        if sizes := figures.get("leaves"):
            size = say("leaves", n=sizes["min"]) if sizes["min"] == sizes["max"] else say("leaves_from_to", **sizes)
            notes.append(say("sizes_note", n=figures["splits"], leaves=size))
        if notes:
            blocks.append(Table([[note] for note in notes], is_prose=True))
        return Section("score", say("held_out_score" if self._is_held_out else "score_on", method=self.method), blocks)

    def _loss(self) -> Section:
        figures, say = self._figures, self._say
        loss, names = figures["loss"], loss_names(figures)
        constant = say("baseline_offset" if loss["has_offset"] else "baseline_constant")
        rows = [["", *map(say, names)], _cells(say(f"this_{self._kind}"), loss["model"], names)]
        blocks: list[Table | str] = [Table([*rows, _cells(constant, loss["constant"], names)])]
        if "quantile" in figures:
            blocks.append(say("coverage_note", aim=written("share", figures["quantile"])))
        return Section("loss", say("probabilities_title" if "classes" in figures else "loss_title"), blocks)

    def _ranges(self) -> Section:
        ranges, say, names = self._figures["ranges"], self._say, ["coverage", "width"]
        table = Table([["", *map(say, names)], _cells(say(f"this_{self._kind}"), ranges, names)])
        return Section("ranges", say("ranges_title", aim=f"{ranges['aim']:.0%}"), [table])

    def _costs(self) -> Section:
        figures, say = self._figures, self._say
        labels, blocks = list(map(self._label, figures["classes"])), list[Table | str]()
        rows = [
            [label, *(f"{cost:,.12g}" for cost in row)] for label, row in zip(labels, figures["costs"], strict=True)
        ]
        blocks.append(Table([[say("actual_by_predicted"), *labels], *rows]))
        if threshold := figures.get("decision_threshold"):
            share = written("share", threshold["probability"])
            blocks.append(say("threshold_in_use", label=self._label(threshold["class"]), share=share))
        return Section("costs", say("costs_title"), blocks)

    def _notes_on_counts(self) -> list[str]:
        """Return why rounded counts may not add up, if they are means."""
        return [self._say("repeats_note")] if self._figures["predictions"] > self._figures["rows"] else []

    def _classes(self) -> Section:
        figures, say = self._figures, self._say
        labels, blocks = list(map(self._label, figures["classes"])), list[Table | str]()
        if len(labels) <= _MOST_CLASSES_SHOWN:
            rows = [
                [label, *(written(self._count_format, n) for n in row)]
                for label, row in zip(labels, figures["confusion_matrix"], strict=True)
            ]
            shades = [[n / (sum(row) or 1) for n in row] for row in figures["confusion_matrix"]]
            blocks.append(Table([[say("actual_by_predicted"), *labels], *rows], shades=shades))
        commonest_first = sorted(range(len(labels)), key=lambda k: -figures["per_class"][k]["rows"])
        shown = sorted(commonest_first[:_MOST_CLASSES_SHOWN])
        rows = [[say.term("class"), say("precision"), say("recall"), say.term("rows")]]
        for label, each in ((labels[k], figures["per_class"][k]) for k in shown):
            rows.append(
                [label, written("share", each["precision"]), written("share", each["recall"]), f"{each['rows']:,}"]
            )
        blocks.append(Table(rows))
        if len(shown) < len(labels):
            blocks.append(say("many_classes", n=len(shown), all=len(labels)))
        return Section("classes", say("confusion_matrix"), [*blocks, *self._notes_on_counts()])

    def _ranking(self) -> Iterator[Section]:
        figures, say, label = self._figures, self._say, self._positive

        def table(records: list[dict[str, float]], first: str, row_names: list[str], **kinds: str) -> Table:
            kinds = {name: kind for name, kind in kinds.items() if name in records[0]}
            rows = [[say(first), *map(say, kinds)]]
            for text, each in zip(row_names, records, strict=True):
                rows.append([text, *(written(kind, each[name], records[-1][name]) for name, kind in kinds.items())])
            return Table(rows)

        row_names = [str(k + 1) for k in range(10)]
        deciles = table(
            figures["deciles"], "decile", row_names, rate="share", lift="lift", gain="share", cumulative_lift="lift"
        )
        note = say(
            "lift_note",
            label=label,
            rate=written("share", figures["positive_rate"]),
            precision=written("auc", figures["average_precision"]),
        )
        yield Section("lift", say("lift_title", label=label), [deciles, note])
        counts = dict.fromkeys(("flagged", "caught", "missed", "false_alarms"), self._count_format)
        row_names = [f"{each['threshold']:g}" for each in figures["thresholds"]]
        thresholds = table(
            figures["thresholds"], "threshold", row_names, **counts, precision="share", recall="share", cost="cost"
        )
        yield Section("thresholds", say("thresholds_title", label=label), [thresholds, *self._notes_on_counts()])
        row_names = [
            say("from_to", low=f"{each['low']:.0%}", high=f"{each['high']:.0%}") for each in figures["calibration"]
        ]
        calibration = table(figures["calibration"], "probability", row_names, predicted_rate="share", rate="share")
        for row, each in zip(calibration.rows, [None, *figures["calibration"]], strict=True):
            row.append(say.term("rows") if each is None else written(self._count_format, each["rows"]))
        yield Section("calibration", say("calibration_title", label=label), [calibration, *self._notes_on_counts()])

    def _importance(self) -> Section:
        say, columns = self._say, self._figures["importance"]
        names = list(columns[0]["sd"])
        changes = [say("rise_in" if name in LOWER_IS_BETTER else "fall_in", name=say(name)) for name in names]
        rows = [[say("column"), *changes]]
        for each in columns[:_MOST_COLUMNS_SHOWN]:
            name = self._display.columns.get(each["column"], each["column"])
            rows.append([name, *(with_spread(key, each[key], each["sd"][key]) for key in names)])
        blocks: list[Table | str] = [Table(rows)]
        if len(columns) > _MOST_COLUMNS_SHOWN:
            blocks.append(say("more_columns", n=len(columns) - _MOST_COLUMNS_SHOWN))
        return Section("importance", say("importance_title", n=self._figures["shuffles"]), blocks)

    def _sections(self) -> list[Section]:
        """Return every section but the warnings."""
        sections = [self._score()]
        if "loss" in self._figures:
            sections.append(self._loss())
        if "ranges" in self._figures:
            sections.append(self._ranges())
        if "costs" in self._figures and len(self._figures["classes"]) <= _MOST_CLASSES_SHOWN:
            sections.append(self._costs())
        if "classes" in self._figures:
            sections.append(self._classes())
        if "deciles" in self._figures and self._figures["rows"] >= _FEWEST_ROWS_RANKED:
            sections.extend(self._ranking())
        if "importance" in self._figures:
            sections.append(self._importance())
        return sections

    def _with_warnings(self) -> list[Section]:
        sections = self._sections()
        if warnings := self.warnings:
            listed = Table([[text] for text in warnings], is_prose=True)
            sections.append(Section("warnings", self._say("warnings"), [listed]))
        return sections

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join(map(printed_values.printable, section.lines())) for section in self._with_warnings()
        )

    def _repr_html_(self) -> str:
        return "".join(section_html(section, "h4") for section in self._with_warnings())


def sections_of(evaluation: Evaluation) -> list[Section]:
    """Return all that an evaluation shows, but its warnings."""
    return evaluation._sections()


def of_sibling_model(evaluation: Evaluation, display: Display) -> Evaluation:
    """Return the evaluation of a model that was fitted without the scored rows, to stand for one fitted on all."""
    return replace(evaluation, _is_held_out=True, _leaves=None, _scored_model=None, _display=display)


def beside_stronger(evaluation: Evaluation, models: Iterable[tuple[int | None, str, float, float]]) -> Evaluation:
    """Return the evaluation with the models that scored clearly better, for a report to name."""
    return replace(evaluation, _stronger=tuple(models))


def section_html(section: Section, heading: str) -> str:
    blocks = (
        f"<p>{printed_values.escaped(block)}</p>" if isinstance(block, str) else block.html()
        for block in section.blocks
    )
    return f"<{heading}>{printed_values.escaped(section.title)}</{heading}>{''.join(blocks)}"
