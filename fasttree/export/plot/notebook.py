"""How a notebook shows a tree, its rules and explanations: as plain HTML, shortened when large."""

from collections.abc import Iterable
from itertools import islice

from fasttree.export.plot.svg import tree_svg
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.text_tables import Table
from fasttree.export.text.wording import Wording
from fasttree.model.model import Model

_MOST_ROWS = 30


class _NumberedNodes(Nodes):
    """Nodes that show the numbers that `rank_splits` and `resplit` take."""

    def prediction(self, node: int) -> str:
        return f"#{node} {super().prediction(node)}"


def _block(content: str, note: str) -> str:
    """Wrap some HTML and a note. The classes keep a notebook from typesetting users' text between dollar signs."""
    style = "<style>.fasttree table .words { text-align: left }</style>"
    paragraph = f"<p>{printed_values.escaped(note)}</p>"
    return f'<div class="fasttree tex2jax_ignore mathjax_ignore">{style}{content}{paragraph}</div>'


def tree_html(model: Model, heading: str) -> str:
    nodes = _NumberedNodes(model, Wording(model))
    picture, say = tree_svg(nodes), nodes.say
    size = say("comma").join(
        [say("leaves", n=nodes.tree.n_leaves), say("training_rows", n=printed_values.count(nodes.tree.rows[0]))]
    )
    paper = f'<div style="background:white;overflow-x:auto">{picture.svg}</div>'  # for a dark theme
    note = f"{size}." if picture.is_whole else f"{size}.{say('only_the_top')}"
    return _block(f"<pre>{printed_values.escaped(heading)}</pre>{paper}", note)


def table_html(headings: list[str], rows: Iterable[list[str]], n_rows: int, say: Phrasebook) -> str:
    table = Table([list(map(say, headings)), *islice(rows, _MOST_ROWS)], n_left=len(headings))
    note = say("first_of", shown=_MOST_ROWS, n=n_rows) if n_rows > _MOST_ROWS else ""
    return _block(table.html(), note)
