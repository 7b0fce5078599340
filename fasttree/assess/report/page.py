"""One page about a model, to send to someone. It has no script, and loads nothing."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import resources
from typing import Any

import numpy as np

from fasttree import __version__
from fasttree.assess.report.ranking_charts import ranking_charts
from fasttree.assess.results import Evaluation, Section, kind_of, section_html, written
from fasttree.export.plot import palette
from fasttree.export.plot.model_charts import importance_caption, ranked_importances
from fasttree.export.plot.svg import tree_svg
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrase
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.printed_values import escaped
from fasttree.export.text.rules import Rule, Rulebook
from fasttree.export.text.text_tables import Table
from fasttree.export.text.wording import LevelNames, Names, Wording, classes_with_target
from fasttree.model.display import Display
from fasttree.model.fitted import as_fitted
from fasttree.model.model import Model
from fasttree.model.tree import Tree
from fasttree.reference import documented
from fasttree.reference.functions import WORDING

_MOST_RULES = 64
_MOST_NAMED = 12
_MOST_BARS = 20


def _paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escaped(text)}</p>' if kind else f"<p>{escaped(text)}</p>"


def _part(section: Section) -> str:
    return f'<div class="part" id="{section.name}">{section_html(section, "h3")}</div>'


def _table(headings: list[str], kinds: list[str], rows: Iterable[list[str]]) -> str:
    """The cells are HTML. On a phone, each can show its own heading."""
    head = "".join(f'<th class="{kind}">{escaped(text)}</th>' for text, kind in zip(headings, kinds, strict=True))
    starts = [f'<td class="{kind}" data-heading="{escaped(text)}">' for text, kind in zip(headings, kinds, strict=True)]
    body = ("".join(f"{start}{cell}</td>" for start, cell in zip(starts, row, strict=True)) for row in rows)
    lines = "\n".join(f"<tr>{cells}</tr>" for cells in body)
    return f'<div class="scrolls"><table><thead><tr>{head}</tr></thead><tbody>{lines}</tbody></table></div>'


def _depth_for_rules(tree: Tree) -> int | None:
    """The greatest at which the tree has few enough ends to list."""
    if tree.n_leaves <= _MOST_RULES:
        return None
    depths = tree.depths()
    ends = np.bincount(depths[~tree.is_leaf], minlength=depths.max() + 1) + np.cumsum(np.bincount(depths[tree.is_leaf]))
    return max(int(np.argmax(ends > _MOST_RULES)) - 1, 1)


class _Report:
    def __init__(self, estimator: Any, evaluation: Evaluation | None, wording: Wording) -> None:
        self.estimator, self.model, self.wording, self.say = (
            estimator,
            estimator.fitted_model().model,
            wording,
            wording.say,
        )
        self.evaluation, self.facts = evaluation, evaluation._facts if evaluation else {}
        self.sections = {section.name: section for section in evaluation._sections()} if evaluation else {}
        self.shares = [(name, share) for name, share in ranked_importances(self.model, wording) if share > 0]
        self.nodes = Nodes(self.model if self.model.is_one_tree else self.model.member(0), wording)

    def _some(self, names: list[str]) -> str:
        more = [self.say("more_levels", n=len(names) - _MOST_NAMED)] * (len(names) > _MOST_NAMED)
        return self.say("comma").join(names[:_MOST_NAMED] + more)

    def subject(self, target: str | None, data_name: str | None) -> Iterator[str]:
        model, say = self.model, self.say
        n_rows = (self.estimator.fitted_model().attributes.get("bagging") or {}).get("n_rows") or round(
            float(model.trees[0].rows[0])
        )
        if model.is_one_tree:
            kind = say("a_tree", leaves=say("leaves", n=model.trees[0].n_leaves))
        else:
            kind = say(
                "a_boosted_model" if model.combination.sums else "a_forest", trees=say("trees", n=len(model.trees))
            )
        rows = say("rows", n=f"{n_rows:,}")
        rows = rows if data_name is None else say("rows_of", rows=rows, name=data_name)
        yield _paragraph(say("subject", model=kind, rows=rows, target=target or say("the_target")))
        if model.classes:
            costs = say("by_costs") * (model.costs is not None)
            yield _paragraph(say("its_classes", classes=self._some(self.wording.classes[0])) + costs)
        used = [name for name, _ in self.shares]
        key = "columns_used" if used else "no_column_used"
        yield _paragraph(
            say(key, n=model.schema.n_inputs, **({"used": len(used), "names": self._some(used)} if used else {}))
        )

    def score(self) -> Iterator[str]:
        if self.evaluation is None:
            yield _paragraph(self.say("not_scored"))
            return
        how = "how_on_folds" if self.facts["splits"] > 1 or "leaves" in self.facts else "how_held_out"
        if not self.evaluation._is_held_out:
            how = "how_trained_on" if self.evaluation._has_training_rows else "how_given"
        yield _paragraph(self.say(how) + self.say("how_baselines"), "note")
        yield from (_part(self.sections[name]) for name in ("score", "classes") if name in self.sections)

    def ranking(self) -> Iterator[str]:
        if "lift" in self.sections:
            yield ranking_charts(self.facts, self.say)
            yield from (_part(self.sections[name]) for name in ("lift", "thresholds"))

    def tree(self) -> Iterator[str]:
        model, say, picture = self.model, self.say, tree_svg(self.nodes)
        which = "" if model.is_one_tree else say("first_boosted_tree" if model.combination.sums else "first_tree")
        if model.combination.sums and len(model.classes[0] if model.classes else ()) > 1:
            which += say("score_favours", label=self.wording.classes[0][model.combination.n_groups == 1])
        how = say("how_to_read_classes" if self.nodes.model.classes else "how_to_read_values")
        classes, legend = self.wording.classes[0] if self.nodes.model.classes else [], ""
        if 0 < len(classes) <= len(palette.COLOURS):
            swatch = '<span class="swatch" style="background:{}"></span>{}'
            legend = f"<p>{' '.join(map(swatch.format, palette.COLOURS, map(escaped, classes)))}</p>"
        yield _paragraph(which + how + say("only_the_top") * (not picture.is_whole), "note")
        yield f'{legend}<div class="scrolls">{picture.svg}</div>'

    def _rule_cells(self, rule: Rule) -> list[str]:
        def figure(number: float | None) -> str:
            return written("share", number) if self.model.classes else written("rmse", number, rule.rate)

        low, high = map(figure, rule.rate_interval or (None, None))
        cells = [self.wording.premise(rule.conditions), self.nodes.prediction(rule.id)]
        cells += written("count", rule.support), figure(rule.rate)
        cells += self.say("from_to", low=low, high=high) if rule.rate_interval else "-", written("lift", rule.lift)
        return list(map(escaped, cells))

    def rules(self) -> Iterator[str]:
        if not self.model.is_one_tree:
            return
        say, tree, leaves = self.say, self.model.trees[0], self.evaluation and self.evaluation._leaves
        if leaves and not np.array_equal(leaves.thresholds, tree.threshold):
            leaves = None
        positive, depth = self.facts.get("positive"), _depth_for_rules(tree)
        positive = positive if positive in self.model.class_levels() else None
        reached, answers = leaves[1:] if leaves else (None, None)
        book = Rulebook(self.nodes, depth, reached, answers, None, positive)
        rules = book.rules().by_lift()
        if book.positive is not None:
            about = say("rates_of_class", label=self.wording.classes[0][book.positive])
        else:
            about = say("rates_of_own_class" if self.model.classes else "means_of_rules")
        about += say("rules_on_scored_rows" if leaves else "rules_on_training_rows")
        about += "" if depth is None else say("rules_cut", n=depth)
        about += say("first_rules", n=_MOST_RULES, all=len(rules)) * (len(rules) > _MOST_RULES)
        figure = "rate" if self.model.classes else "mean"
        headings = [say("if_heading"), say("then_heading"), say.term("rows"), say.term(figure)]
        kinds = ["words if", "words then", "", "", "", ""]
        yield _paragraph(about, "note")
        yield _table([*headings, say("interval"), say("lift")], kinds, map(self._rule_cells, rules[:_MOST_RULES]))

    def columns(self) -> Iterator[str]:
        if "importance" in self.sections:
            _, title, (table, *_) = self.sections["importance"]
            assert not isinstance(table, str)
            (headings, *rows), used = table.rows, self.facts["columns_used"]
            ranked = [each for each in self.facts["importance"] if each["column"] in used]
            rows = [row for row, each in zip(rows, self.facts["importance"], strict=False) if each["column"] in used]
            if not rows:
                return
            more = [self.say("more_columns", n=n) for n in [len(self.facts["importance"]) - len(rows)] if n]
            by = min(ranked[0]["sd"], key=lambda name: name == "accuracy", default=None)
            lengths = [max(each.get(by) or 0, 0) for each in ranked]
            yield _paragraph(title, "note")
        else:
            headings, more = [self.say("column"), importance_caption(self.wording)], []
            rows = [[name, printed_values.percent(share)] for name, share in self.shares[:_MOST_BARS]]
            lengths = [share for _, share in self.shares]
            if not rows:
                return
            yield _paragraph(self.say("impurity_caveat"), "note")
        bars = (f'<div style="width:{length / (max(lengths) or 1):.0%}"></div>' for length in lengths)
        cells = ([escaped(row[0]), bar, *map(escaped, row[1:])] for row, bar in zip(rows, bars, strict=False))
        yield _table([headings[0], "", *headings[1:]], ["words", "bar", *[""] * len(headings[1:])], cells)
        yield from (_paragraph(text, "note") for text in more)


def _without_folders(method: list[Phrase]) -> list[Phrase]:
    """Returns how the rows were held out, with only the name of a file: the page is for other people."""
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
    classes, own = evaluation._facts.get("classes", []), model.class_levels()
    same_columns = set(evaluation.columns_used) <= set(model.schema.names)
    if not (same_columns and evaluation._kind == kind_of(model) and (set(classes) & set(own) or classes == own)):
        raise ValueError("The evaluation is of another model: it differs in its kind, its columns or its classes.")


@documented(WORDING)
def export_report(
    model: Any,
    evaluation: Evaluation | None = None,
    *,
    title: str | None = None,
    target_name: str | None = None,
    data_name: str | None = None,
    notes: Iterable[str] = (),
    style: str = "plain",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    language: str = "en",
) -> str:
    """One HTML page to send to someone: the score, the tree, its rules, the columns that matter and the warnings.

    The page has no script and loads nothing. Write it as UTF-8.

    Parameters
    ----------
    model : fitted estimator
        Any of fasttree's, with one output. Of several trees the first is drawn, and no rules are listed.
    evaluation : Evaluation
        What `evaluate` gave for this model. Without it, the page says that nothing was scored.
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
    fitted = as_fitted(model).model
    _check_evaluation(fitted, evaluation)
    origin = model.fitted_model().attributes.get("trained_from")
    trained_for = origin.get("target") if isinstance(origin, dict) else None
    target = target_name or (evaluation and evaluation.target) or trained_for
    if class_names is None:
        class_names = classes_with_target(fitted, target) or None
    wording = Wording(fitted, style, feature_names, class_names, level_names, decimals, language=language)
    say, warnings = wording.say, [notes] if isinstance(notes, str) else list(map(str, notes))
    if evaluation is not None:
        classes = dict(zip(fitted.class_levels(), wording.classes[0], strict=True)) if fitted.classes else {}
        display = Display(dict(zip(fitted.schema.names, wording.columns, strict=True)), {}, classes)
        evaluation = replace(
            evaluation, _method=_without_folders(evaluation._method), _language=language, _display=display
        )
        warnings = evaluation.warnings + warnings
    report = _Report(model, evaluation, wording)
    heading = escaped(
        str(title) if title is not None else say("predicting", target=target) if target else say("report")
    )
    positive = evaluation._positive if evaluation and "positive" in report.facts else ""
    sections = {
        "how-good": (say("how_good"), report.score()),
        "ranking": (say("finding_class", label=positive), report.ranking()),
        "tree": (say("decision_tree"), report.tree()),
        "rules": (say("rules"), report.rules()),
        "columns": (say("columns_that_matter"), report.columns()),
        "warnings": (say("warnings"), [Table([[text] for text in warnings], is_prose=True).html()] * bool(warnings)),
    }
    body = [f"<h1>{heading}</h1>", *report.subject(target, data_name)]
    if warnings:
        rest = f' <a href="#warnings">{say("see_warnings", n=len(warnings))}</a>' * (len(warnings) > 1)
        body.append(f'<p class="alert">{escaped(warnings[0])}{rest}</p>')
    for name, (text, parts) in sections.items():
        if content := "\n".join(parts):
            whole = ' class="part"' * (name in ("tree", "columns", "warnings"))
            body.append(f'<section id="{name}"{whole}><h2>{escaped(text)}</h2>\n{content}</section>')
    sheet = resources.files("fasttree.assess.report").joinpath("report.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            f'<!DOCTYPE html>\n<html lang="{language}">\n<head>\n<meta charset="utf-8">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{heading}</title>\n<style>\n{sheet}</style>\n</head>\n<body>",
            *body,
            f"<footer>fasttree {__version__}</footer>\n</body>\n</html>\n",
        ]
    )
