"""One page about a model, to send to someone. It has no script, and loads nothing."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fasttree import __version__
from fasttree.assess.report import answer
from fasttree.assess.report.score_charts import actual_chart, ranking_charts
from fasttree.assess.results import Evaluation, fingerprint, kind_of, section_html, written
from fasttree.data.schema import Level
from fasttree.export.conditions import walk
from fasttree.export.pages import package_text, render
from fasttree.export.plot import palette
from fasttree.export.plot.effect_charts import Charts, effect_charts
from fasttree.export.plot.model_charts import importance_caption, ranked_importances
from fasttree.export.plot.svg import tree_svg
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrase
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.rules import JudgingRows, Rule, Rulebook
from fasttree.export.text.wording import LevelNames, Names, Wording, classes_with_target
from fasttree.learn.training_rows import training_row_count
from fasttree.model.display import Display
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.model.model import Model
from fasttree.model.tree import Tree
from fasttree.reference import documented
from fasttree.reference.functions import WORDING

_MOST_RULES = 64
_MOST_NAMED = 12
_MOST_BARS = 20
_MOST_CHARTS = 8
_MOST_HIGHLIGHTS = 3


class _RankingPart(NamedTuple):
    label: str
    charts_html: str


class _Highlights(NamedTuple):
    heading: str
    sentences: list[str]


class _ListedNode(NamedTuple):
    depth: int
    condition: str
    summary: str
    is_end: bool


class _TreePart(NamedTuple):
    note: str
    legend: list[tuple[str, str]]  # each colour and what it stands for
    svg: str
    listed: list[_ListedNode]  # in place of the picture, on a narrow screen


class _RulesPart(NamedTuple):
    note: str
    headings: list[str]
    rows: list[list[str]]


class _ColumnsPart(NamedTuple):
    note: str
    headings: list[str]
    rows: list[list[str]]
    lengths: list[float]  # of each row's bar, in any unit
    n_left_out: int = 0

    def bar_width(self, row: int) -> str:
        return f"{self.lengths[row] / (max(self.lengths) or 1):.0%}"


def _depth_for_rules(tree: Tree) -> int | None:
    """Return the greatest depth at which the tree has few enough ends to list; None if all leaves fit."""
    if tree.n_leaves <= _MOST_RULES:
        return None
    depths = tree.depths()
    inner_at_depth = np.bincount(depths[~tree.is_leaf], minlength=depths.max() + 1)
    leaves_down_to_depth = np.cumsum(np.bincount(depths[tree.is_leaf]))
    first_too_many = int(np.argmax(inner_at_depth + leaves_down_to_depth > _MOST_RULES))
    return max(first_too_many - 1, 1)


class _Report:
    """The content of each part of the page, for report.html to lay out. A part that is None is left out."""

    def __init__(
        self, fitted: FittedModel, evaluation: Evaluation | None, wording: Wording, X: Any, positive: Any
    ) -> None:
        self.fitted, self.model = fitted, fitted.model
        self.wording, self.say = wording, wording.say
        self.evaluation = evaluation
        self.figures = evaluation._figures if evaluation else {}
        self.sections = {section.name: section for section in evaluation._sections()} if evaluation else {}
        self.shares = [(name, share) for name, share in ranked_importances(self.model, wording) if share > 0]
        self.nodes = Nodes(self.model, wording, positive)  # which only a single tree shows
        self.was_scored_itself = evaluation is not None and evaluation._scored_model == fingerprint(self.model)
        self.X = evaluation._rows if X is None and evaluation is not None else X
        positive = self.figures.get("positive", positive)
        self.positive = positive if positive in self.model.class_levels() else None

    def _first_few(self, names: list[str]) -> str:
        shown = names[:_MOST_NAMED]
        if len(names) > _MOST_NAMED:
            shown.append(self.say("more_levels", n=len(names) - _MOST_NAMED))
        return self.say("comma").join(shown)

    def subject(self, target: str | None, data_name: str | None) -> list[str]:
        """Return the opening paragraphs: what the model is, its classes, and the columns that it uses."""
        model, say = self.model, self.say
        if model.is_one_tree:
            kind = say("a_tree", leaves=say("leaves", n=model.trees[0].n_leaves))
        else:
            trees = say("trees", n=len(model.trees))
            kind = say("a_boosted_model" if model.combination.sums else "a_forest", trees=trees)
        rows = say("rows", n=f"{training_row_count(model, self.fitted.attributes):,}")
        if data_name is not None:
            rows = say("rows_of", rows=rows, name=data_name)
        paragraphs = [say("subject", model=kind, rows=rows, target=target or say("the_target"))]
        if model.classes:
            costs = "" if model.costs is None else say("by_costs")
            paragraphs.append(say("its_classes", classes=self._first_few(self.wording.classes[0])) + costs)
        used = [name for name, _ in self.shares]
        if used:
            paragraphs.append(say("columns_used", n=model.schema.n_inputs, used=len(used), names=self._first_few(used)))
        else:
            paragraphs.append(say("no_column_used", n=model.schema.n_inputs))
        if model.combination.offset is not None:
            paragraphs.append(say("offset_used", name=self.wording.columns[model.combination.offset]))
        return paragraphs

    @cached_property
    def effects(self) -> Charts | None:
        if self.model.is_one_tree or self.X is None:
            return None
        found = effect_charts(self.fitted, self.X, self.wording, self.positive, _MOST_CHARTS)
        return found if found.charts else None

    def highlights(self) -> _Highlights | None:
        """Return the strongest effects; of a single tree, the groups whose rate is most surely high."""
        say = self.say
        if self.effects is not None:
            sentences = [answer.effect_sentence(chart, say) for chart in self.effects.charts[:_MOST_HIGHLIGHTS]]
            return _Highlights(say("strongest_effects"), sentences)
        if not self.model.is_one_tree or self.model.trees[0].n_nodes == 1:
            return None
        book = self._rulebook
        rules = [rule for rule in book.rules() if rule.support]
        rules.sort(key=lambda rule: rule.rate_interval[0] if rule.rate_interval else -np.inf, reverse=True)
        shown = rules[: min(_MOST_HIGHLIGHTS, max(len(rules) // 2, 1))]
        sentences = []
        for rule in sorted(shown, key=lambda rule: -(rule.rate or 0)):
            group, prediction, rows, figure, *_ = self._rule_cells(rule)
            label = prediction if book.positive is None else self.wording.classes[0][book.positive]
            key = "group_rate" if self.model.classes else "group_mean"
            sentences.append(say(key, group=group, figure=figure, label=label, rows=say("rows", n=rows)))
        if book.positive is not None:
            heading = say("groups_of_class", label=self.wording.classes[0][book.positive])
        else:
            heading = say("surest_groups" if self.model.classes else "highest_groups")
        return _Highlights(heading + ("" if book.held_out is not None else say("in_training_rows")), sentences)

    def how_scored(self) -> str | None:
        if self.evaluation is None:
            return None
        if not self.evaluation._is_held_out:
            how = "how_trained_on" if self.evaluation._has_training_rows else "how_given"
        elif self.figures["splits"] > 1 or "leaves" in self.figures:
            how = "how_on_folds"
        else:
            how = "how_held_out"
        return self.say(how) + self.say("how_baselines")

    def ranking(self) -> _RankingPart | None:
        if self.evaluation is None or "lift" not in self.sections:
            return None
        return _RankingPart(self.evaluation._positive, ranking_charts(self.figures, self.say))

    def _legend(self) -> list[tuple[str, str]]:
        if self.model.classes:
            return [(palette.class_colour(k), name) for k, name in enumerate(self.wording.classes[0][:_MOST_RULES])]
        values = self.model.trees[0].value[:, 0]
        ends = (0, "lowest_value", values.min()), (1, "highest_value", values.max())
        return [
            (palette.tint(palette.MAIN, shade), self.say(key, value=self.wording.number(end)))
            for shade, key, end in ends
        ]

    def _listed_nodes(self) -> list[_ListedNode]:
        nodes, listed = self.nodes, []
        for visit in islice(walk(nodes.tree, _depth_for_rules(nodes.tree)), 2 * _MOST_RULES):
            condition = self.say("all_rows") if visit.branch is None else nodes.branch(visit.branch, visit.parent)
            summary = nodes.summary(visit.node)
            if visit.is_end and nodes.tree.children(visit.node):
                summary += f" [{nodes.left_out(visit.node)}]"
            listed.append(_ListedNode(visit.depth, condition, summary, visit.is_end))
        return listed

    def tree(self) -> _TreePart | None:
        if not self.model.is_one_tree:
            return None
        picture = tree_svg(self.nodes)
        note = self.say("how_to_read_classes" if self.model.classes else "how_to_read_values")
        if not picture.is_whole:
            note += self.say("only_the_top")
        return _TreePart(note, self._legend(), picture.svg, self._listed_nodes())

    def _rule_cells(self, rule: Rule) -> list[str]:
        def figure(number: float | None) -> str:
            return written("share", number) if self.model.classes else written("rmse", number, rule.rate)

        interval = "-"
        if rule.rate_interval:
            low, high = rule.rate_interval
            interval = self.say("from_to", low=figure(low), high=figure(high))
        return [
            self.wording.premise(rule.conditions),
            self.nodes.prediction(rule.id),
            written("count", rule.support),
            figure(rule.rate),
            interval,
            written("lift", rule.lift),
        ]

    @cached_property
    def _rulebook(self) -> Rulebook:
        """The rules of a single tree, judged on the evaluation's rows if they went down this very tree."""
        leaves = self.evaluation._leaves if self.evaluation and self.was_scored_itself else None
        rows = None if leaves is None else JudgingRows(leaves.reached, leaves.answers)
        return Rulebook(self.nodes, _depth_for_rules(self.model.trees[0]), rows, self.positive)

    def rules(self) -> _RulesPart | None:
        if not self.model.is_one_tree:
            return None
        say, book, depth = self.say, self._rulebook, self._rulebook.max_depth
        rules = book.rules().by_lift()
        if book.positive is not None:
            note = say("rates_of_class", label=self.wording.classes[0][book.positive])
        else:
            note = say("rates_of_own_class" if self.model.classes else "means_of_rules")
        note += say("rules_on_training_rows" if book.held_out is None else "rules_on_scored_rows")
        if depth is not None:
            note += say("rules_cut", n=depth)
        if len(rules) > _MOST_RULES:
            note += say("first_rules", n=_MOST_RULES, all=len(rules))
        figure = say.term("rate" if self.model.classes else "mean")
        headings = [say("if_heading"), say("then_heading"), say.term("rows"), figure, say("interval"), say("lift")]
        return _RulesPart(note, headings, [self._rule_cells(rule) for rule in rules[:_MOST_RULES]])

    def columns(self) -> _ColumnsPart | None:
        """Return the columns of the model shown. What was shuffled in the folds' models need not be among them."""
        if "importance" in self.sections and self.was_scored_itself:
            return self._columns_by_shuffling()
        return self._columns_by_impurity()

    def _columns_by_shuffling(self) -> _ColumnsPart | None:
        section, importances = self.sections["importance"], self.figures["importance"]
        table = section.blocks[0]
        assert not isinstance(table, str)
        headings, *rows = table.rows
        used = self.figures["columns_used"]
        rows = [row for row, each in zip(rows, importances, strict=False) if each["column"] in used]
        if not rows:
            return None
        ranked = [each for each in importances if each["column"] in used]
        # The bars show the first figure that was measured, and accuracy only if there is no other.
        figure = min(ranked[0]["sd"], key=lambda name: name == "accuracy", default=None)
        lengths = [max(each.get(figure) or 0, 0) for each in ranked]
        return _ColumnsPart(section.title, headings, rows, lengths, len(importances) - len(rows))

    def _columns_by_impurity(self) -> _ColumnsPart | None:
        shown = self.shares[:_MOST_BARS]
        if not shown:
            return None
        headings = [self.say("column"), importance_caption(self.wording)]
        rows = [[name, printed_values.percent(share)] for name, share in shown]
        return _ColumnsPart(self.say("impurity_caveat"), headings, rows, [share for _, share in shown])


def _without_folders(method: list[Phrase]) -> list[Phrase]:
    """Return how the rows were held out, with only the name of a file: the page is for other people."""
    return [
        (key, fields | {"name": os.path.basename(os.path.normpath(fields["name"]))} if key == "by_file" else fields)
        for key, fields in method
    ]


def _check_evaluation(model: Model, evaluation: Any) -> None:
    if model.n_outputs > 1:
        raise ValueError(f"The model has {model.n_outputs} outputs, and a report is about one.")
    if evaluation is None:
        return
    if not isinstance(evaluation, Evaluation):
        raise TypeError(f"evaluation must be what fasttree.evaluate returns, not a {type(evaluation).__name__}.")
    classes, own = evaluation._figures.get("classes", []), model.class_levels()
    same_columns = set(evaluation.columns_used) <= set(model.schema.names)
    same_classes = classes == own or bool(set(classes) & set(own))  # the scored rows may lack some, or add some
    if not (same_columns and same_classes and evaluation._kind == kind_of(model)):
        raise ValueError("The evaluation is of another model: it differs in its kind, its columns or its classes.")


def _reworded(evaluation: Evaluation, model: Model, wording: Wording) -> Evaluation:
    """Return a copy of the evaluation that speaks in the page's language and labels."""
    columns: dict[Level, str] = dict(zip(model.schema.names, wording.columns, strict=True))
    classes = dict(zip(model.class_levels(), wording.classes[0], strict=True)) if model.classes else {}
    return replace(
        evaluation,
        _method=_without_folders(evaluation._method),
        _language=wording.say.language,
        _display=Display(columns, {}, classes),
    )


@documented(WORDING)
def export_report(
    model: Any,
    evaluation: Evaluation | None = None,
    *,
    X: Any = None,
    title: str | None = None,
    target_name: str | None = None,
    data_name: str | None = None,
    notes: Iterable[str] = (),
    positive: Any = None,
    style: str = "plain",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    language: str = "en",
) -> str:
    """One HTML page to send to someone: how good the model is, its rules or its effects, and any warnings.

    The page has no script and loads nothing. Write it as UTF-8.

    Parameters
    ----------
    model : fitted estimator
        Any of fasttree's, with one output. A forest or boosting is shown by its effects.
    evaluation : Evaluation
        What `evaluate` gave for this model. Without it, the page says that nothing was scored.
    X : table
        The rows to work out effects on; by default those of the evaluation.
    title : str
        Of the page.
    target_name : str
        What was predicted; by default the name of `y`.
    data_name : str
        Where the training rows came from.
    notes : list of str
        Further warnings to list.

    Returns
    -------
    str

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"age": [k % 50 for k in range(100)]}, [k % 50 > 17 for k in range(100)]
    >>> tree = fasttree.DecisionTreeClassifier().fit(X, y)
    >>> page = fasttree.export_report(tree, fasttree.evaluate(tree, X, y, cv=5), target_name="adult")
    >>> "<h1>Predicting adult</h1>" in page
    True
    """
    fitted = as_fitted(model)
    _check_evaluation(fitted.model, evaluation)
    target = target_name or (evaluation.target if evaluation else None) or fitted.target_name
    if class_names is None:
        class_names = classes_with_target(fitted.model, target) or None
    wording = Wording(fitted.model, style, feature_names, class_names, level_names, decimals, language=language)
    warnings = [notes] if isinstance(notes, str) else list(map(str, notes))
    if evaluation is not None:
        evaluation = _reworded(evaluation, fitted.model, wording)
        warnings = evaluation.warnings + warnings
    if title is None:
        title = wording.say("predicting", target=target) if target else wording.say("report")
    report = _Report(fitted, evaluation, wording, X, positive)
    return render(
        "assess/report/report.html",
        say=wording.say,
        title=str(title),
        style_sheet=package_text("assess/report/report.css"),
        subject=report.subject(target, data_name),
        how_good=answer.how_good(evaluation, wording.say) if evaluation else [],
        highlights=report.highlights(),
        meanings=answer.meanings(report.figures, wording.say),
        actual_chart_html=actual_chart(report.figures, wording.say) if "actual_by_predicted" in report.figures else "",
        effects=report.effects,
        warnings=warnings,
        how_scored=report.how_scored(),
        sections_html={name: section_html(section, "h3") for name, section in report.sections.items()},
        ranking=report.ranking(),
        tree=report.tree(),
        rules=report.rules(),
        columns=report.columns(),
        long_lists=wording.cut_short(),
        version=__version__,
    )
