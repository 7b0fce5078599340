"""A tree as one web page that needs no other file."""

import base64
import hashlib
import html
import json
from importlib import resources
from string import Template
from typing import Any

from fasttree.export.conditions import walk
from fasttree.export.plot import palette
from fasttree.export.plot.model_charts import importance_caption, ranked_importances
from fasttree.export.text import printed_values
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.rules import Rulebook, held_out_leaves, repeats_training
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording, grouped
from fasttree.model.fitted import as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import HELD_OUT, WORDING

_FIXED_WORDS = ("tree", "rules", "importance", "needs_script", "expand", "collapse", "filter", "show_more")


def _part(name: str) -> str:
    return resources.files("fasttree.export.plot").joinpath(name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    """For the page's security policy, under which nothing else may run or load."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _tree_rows(nodes: Nodes, max_depth: int | None) -> list[list[Any]]:
    """In reading order: id, depth, condition, summary, and [class, rows] for each class that has any."""
    wording, impurities, rows = nodes.wording, nodes.tree.impurities(), []
    for visit in walk(nodes.tree, max_depth):
        node, summary = visit.node, nodes.summary(visit.node)
        if not (wording.plain or nodes.tree.is_boosted):
            summary += f", {nodes.say.term(nodes.tree.criterion)} {wording.number(impurities[node])}"
        if visit.is_end and nodes.tree.children(node):
            summary += f" [{nodes.left_out(node)}]"
        counts = nodes.by_class(nodes.counts, node)[0] if len(nodes.model.classes) == 1 else []
        bar = [[position, float(printed_values.count(count))] for position, count in enumerate(counts) if count]
        branch = nodes.say("all_rows") if visit.branch is None else nodes.branch(visit.branch, visit.parent)
        rows.append([node, visit.depth, branch, summary, bar])
    return rows


def _rule_table(book: Rulebook) -> dict[str, Any]:
    """Conditions are numbers in `phrases`, since each recurs in many rules. A cell is (text, sort key)."""
    nodes, wording, say = book.nodes, book.nodes.wording, book.nodes.say
    sets = {say("training_heading"): book.training}
    if book.held_out is not None:
        heading = say("training_heading" if book.on_training_rows else "held_out_heading")
        sets[say("file_heading", name=book.data_name) if book.data_name else heading] = book.held_out
    phrases: dict[str, int] = {}
    rows = []
    for end in book.ends:
        conditions = [phrases.setdefault(text, len(phrases)) for text in grouped(wording.conditions(end.path), say)]
        order = nodes.decisions[end.node, 0] if nodes.model.classes else nodes.tree.value[end.node, 0]
        cells = [(nodes.prediction(end.node), float(order))]
        cells += [(figures.describe(end.node, wording), float(figures.rows[end.node])) for figures in sets.values()]
        rows.append([end.node, conditions, cells])
    headings = [*map(say, ("rule_heading", "if_heading", "then_heading")), *sets]
    return {"headings": headings, "phrases": list(phrases), "rows": rows}


@documented(WORDING, HELD_OUT)
def export_html(
    model: Any,
    *,
    title: str | None = None,
    X: Any = None,
    y: Any = None,
    data_name: str | None = None,
    max_depth: int | None = None,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> str:
    """A page with the tree, which folds, its rules and its importances. It loads nothing else.

    Parameters
    ----------
    title : str or None
        Of the page.

    Returns
    -------
    str
        Write it as UTF-8.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> "<title>Who buys</title>" in fasttree.export_html(tree, title="Who buys")
    True
    """
    fitted = as_fitted_tree(model).model
    wording = Wording(
        fitted, style, feature_names, class_names, level_names, decimals, max_levels, language, line_breaks=True
    )
    nodes, tree, say = Nodes(fitted, wording), fitted.trees[0], wording.say
    leaves, repeats = held_out_leaves(model, X, y), repeats_training(model, X, y)
    rules = _rule_table(Rulebook(nodes, max_depth, leaves, y, data_name, None, on_training_rows=repeats))
    classes = wording.classes[0] if len(fitted.classes) == 1 else []
    ranked = ranked_importances(fitted, wording)
    data = {
        "classes": [[name, palette.class_colour(position)] for position, name in enumerate(classes)],
        "nodes": _tree_rows(nodes, max_depth),
        "rules": rules,
        "words": {
            "and": say("and"),
            "always": say("always"),
            "rule": say.term("rule"),
            "showing": say("showing", shown="{shown}", all="{all}"),
        },
        "importances": [[name, share, printed_values.percent(share)] for name, share in ranked if share > 0],
    }
    facts = [
        say("training_rows", n=printed_values.count(tree.rows[0])),
        say("leaves", n=tree.n_leaves),
        say("depth", n=tree.max_depth)
        + (say("shown_to_depth", n=max_depth) if len(rules["rows"]) < tree.n_leaves else ""),
    ]
    if fitted.costs is not None:
        facts.append(say("by_least_cost"))
    unused = len(ranked) - len(data["importances"])
    left_out = say("unused_columns", n=unused) if unused else ""
    script, sheet = _part("explorer.js"), _part("explorer.css")
    return Template(_part("explorer.html")).substitute(
        {key: say(key) for key in _FIXED_WORDS},
        language=language,
        title=html.escape(printed_values.printable(say("decision_tree") if title is None else str(title))),
        facts=" · ".join(facts),
        importance_note=say("importance_note", caption=importance_caption(wording)) + left_out,
        policy=f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(sheet)}",
        sheet=sheet,
        script=script,
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )
