"""A control of direction in a name cannot reorder what is written after that name."""

import pandas as pd
import pytest
from runners import in_duckdb, in_sqlite

import fasttree
from fasttree.export.text.printed_values import DIRECTION_CONTROLS


def marked_tree(control):
    X = pd.DataFrame({f"{control}town": [f"{control}Acre", "York"] * 5})
    return fasttree.DecisionTreeClassifier().fit(X, [f"{control}yes", "no"] * 5), X


@pytest.mark.parametrize("control", DIRECTION_CONTROLS, ids=ascii)
def test_texts_and_pages_show_it_as_an_escape(control):
    model, X = marked_tree(control)
    rules = fasttree.export_rules(model, X=X, y=model.predict(X), data_name=control)
    unseen = fasttree.explain(model, {X.columns[0]: [f"{control}Hull"]})
    texts = [
        fasttree.export_text(model),
        fasttree.export_graphviz(model),
        fasttree.export_html(model, title=control),
        fasttree.export_python(model),
        model._repr_html_(),
        *(str(rules), rules._repr_html_(), *map(str, rules.by_class().values())),
        *rules.to_sheet()["conditions"].to_pylist(),
        *(str(unseen), unseen._repr_html_()),
        *fasttree.rank_splits(model, X, model.predict(X))["condition"].to_pylist(),
    ]
    assert [text for text in texts if control in text] == []
    assert ascii(control)[1:-1] + "Acre" in texts[0]


def test_pictures_show_it_as_an_escape():
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    model, _ = marked_tree("\u202e")
    for plot in fasttree.plot_tree, fasttree.plot_importances:
        figure = Figure()
        plot(model, ax=figure.add_subplot())
        drawn = "".join(text.get_text() for text in figure.findobj(Text))
        assert "\u202e" not in drawn
        assert "\\u202e" in drawn


def test_sql_keeps_it_and_ends_the_line(in_postgresql):
    model, X = marked_tree("\u202e")
    runs = {"sqlite": in_sqlite, "standard": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}
    for dialect, run in runs.items():
        expression = fasttree.export_sql(model, dialect=dialect)
        assert run([expression], X) == [model.predict(X).tolist()]
        rests = {line.partition("\u202e")[2][:-1] for line in expression.splitlines()}
        assert {"town", "yes"} <= rests <= {"", "town", "Acre", "yes"}
