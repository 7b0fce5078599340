"""A tree as one web page that needs no other file."""

import base64
import hashlib
import json
import sys
from typing import Any

from fasttree.data.tables import name_of
from fasttree.export.conditions import walk
from fasttree.export.pages import package_text, render
from fasttree.export.plot import palette
from fasttree.export.plot.model_charts import importance_caption, ranked_importances
from fasttree.export.text import printed_values
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.rules import Rulebook, rows_to_judge_on
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording, grouped
from fasttree.model.fitted import as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import HELD_OUT, WORDING


def _hash(source: str) -> str:
    """Return the digest by which the page's security policy allows this script or style, and no other."""
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _tree_rows(nodes: Nodes, max_depth: int | None) -> list[list[Any]]:
    """Return a row for each node, in reading order: id, depth, condition, summary and [class, rows] pairs."""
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


def _rate_cell(rate: float | None, nodes: Nodes) -> tuple[str, float]:
    """Return a rule's rate or mean as (text, sort key). A rule with no rows sorts below all others."""
    if rate is None:
        return "-", -sys.float_info.max
    return f"{rate:.1%}" if nodes.model.classes else nodes.wording.number(rate), rate


def _rule_table(book: Rulebook) -> dict[str, Any]:
    """Return the table of rules. A cell is (text, sort key).

    A condition is its position in `phrases`, since each recurs in many rules.
    """
    nodes, wording, say = book.nodes, book.nodes.wording, book.nodes.say
    sets = {say("training_heading"): book.training}
    if book.held_out is not None:
        heading = say("training_heading" if book.on_training_rows else "held_out_heading")
        if book.data_name:
            heading = say("file_heading", name=book.data_name)
        sets[heading] = book.held_out
    judged = book.training if book.held_out is None or book.held_out.rates is None else book.held_out
    # A training mean is the prediction, which has its column already.
    has_rate = judged.rates is not None and (bool(nodes.model.classes) or judged is book.held_out)
    phrases: dict[str, int] = {}
    rows = []
    for end in book.ends:
        conditions = [phrases.setdefault(text, len(phrases)) for text in grouped(wording.conditions(end.path), say)]
        order = nodes.decisions[end.node, 0] if nodes.model.classes else nodes.tree.value[end.node, 0]
        cells = [(nodes.prediction(end.node), float(order))]
        cells += [(figures.describe(end.node, wording), float(figures.rows[end.node])) for figures in sets.values()]
        if has_rate:
            cells.append(_rate_cell(judged.rate(end.node), nodes))
        rows.append([end.node, conditions, cells])
    headings = [*map(say, ("rule_heading", "if_heading", "then_heading")), *sets]
    if book.positive is not None:
        headings.append(say("rate_heading", label=wording.classes[0][book.positive]))
    elif has_rate:
        headings.append(say("right_heading" if nodes.model.classes else "mean_heading"))
    return {"headings": headings, "phrases": list(phrases), "rows": rows}


def _summary(nodes: Nodes, cut_at: int | None) -> list[str]:
    """Return the phrases below the title. `cut_at` is the depth below which some nodes are not shown."""
    tree, say = nodes.tree, nodes.say
    depth = say("depth", n=tree.max_depth)
    if cut_at is not None:
        depth += say("shown_to_depth", n=cut_at)
    phrases = [say("training_rows", n=printed_values.count(tree.rows[0])), say("leaves", n=tree.n_leaves), depth]
    if nodes.model.costs is not None:
        phrases.append(say("by_least_cost"))
    return phrases


@documented(WORDING, HELD_OUT)
def export_html(
    model: Any,
    *,
    title: str | None = None,
    target_name: str | None = None,
    X: Any = None,
    y: Any = None,
    data_name: str | None = None,
    max_depth: int | None = None,
    positive: Any = None,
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
    target_name : str or None
        What the tree predicts; by default the name of `y`, or the target that `fasttree train` was given.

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
    fitted = as_fitted_tree(model)
    wording = Wording(
        fitted.model, style, feature_names, class_names, level_names, decimals, max_levels, language, line_breaks=True
    )
    nodes, say = Nodes(fitted.model, wording, positive), wording.say
    tree_rows, long_lists = _tree_rows(nodes, max_depth), wording.cut_short()
    rules = _rule_table(Rulebook(nodes, max_depth, rows_to_judge_on(fitted, X, y, data_name)))
    classes = wording.classes[0] if len(wording.classes) == 1 else []
    ranked = ranked_importances(fitted.model, wording)
    importances = [[name, share, printed_values.percent(share)] for name, share in ranked if share > 0]
    data = {
        "classes": [[name, palette.class_colour(position)] for position, name in enumerate(classes)],
        "nodes": tree_rows,
        "rules": rules,
        "words": {
            "and": say("and"),
            "always": say("always"),
            "rule": say.term("rule"),
            "showing": say("showing", shown="{shown}", all="{all}"),
            "matches": say("showing_matches", shown="{shown}", matching="{matching}", all="{all}"),
        },
        "importances": importances,
    }
    importance_note = say("importance_note", caption=importance_caption(wording))
    if len(importances) < len(ranked):
        importance_note += say("unused_columns", n=len(ranked) - len(importances))
    is_cut = len(rules["rows"]) < nodes.tree.n_leaves
    summary = _summary(nodes, max_depth if is_cut else None)
    target = target_name or name_of(y) or fitted.target_name
    if title is None:
        title = say("tree_for", target=target) if target else say("decision_tree")
    elif target:
        summary.insert(0, say("it_predicts", target=target))
    script, style_sheet = package_text("export/plot/explorer.js"), package_text("export/plot/explorer.css")
    return render(
        "export/plot/explorer.html",
        say=say,
        title=str(title),
        summary=summary,
        long_lists=long_lists,
        importance_note=importance_note,
        style_sheet=style_sheet,
        style_hash=_hash(style_sheet),
        script=script,
        script_hash=_hash(script),
        # Without "<", no text in the data can end its script element.
        data_json=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )
