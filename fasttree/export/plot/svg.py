"""The top of a tree as SVG, for a page. It needs no font, so the widths of texts are estimates. Lengths are pixels."""

import heapq
import re
from typing import NamedTuple

import numpy as np

from fasttree.export.conditions import Visit, walk
from fasttree.export.plot import palette
from fasttree.export.plot.tree_layout import Point, TreeLayout, bar_segments
from fasttree.export.text import printed_values
from fasttree.export.text.node_words import Nodes

_FONT, _LINE = 12, 15
# In ems, as in the widest of the usual fonts. Any other character takes 0.65, and a Chinese one 1.
_EMS = (
    dict.fromkeys(" ,.:;'!|ijlI", 0.34)
    | dict.fromkeys("ftr()-", 0.43)
    | dict.fromkeys("ABCDGHNOQRUVX", 0.77)
    | dict.fromkeys("<=>+~&#w", 0.85)
    | dict.fromkeys("mMW%@", 1.0)
)
_PADDING, _SPACING, _STEM, _BAR = 7, 10, 22, 7
_LABEL_MARGIN, _BOTTOM_MARGIN = 3, 2
_WIDEST, _TALLEST = 960, 1200  # which an A4 page shrinks to text of about 6.5 points
_CELLS_A_LINE, _MOST_LINES = 17, 5
_MOST_BRANCHES, _MOST_SPLITS_TRIED = 10, 60
_THINNEST_SEGMENT = 0.005  # of a bar of classes
# What a line does not break: any sign of comparison, with up to 20 ASCII characters or 9 others after it.
_WORD = re.compile(r"\s*(?:[<>=!]+ )?(?:[!-~]{1,20}|[^\s、]{1,9}、?|、)")


class Picture(NamedTuple):
    svg: str
    is_whole: bool


class _Box(NamedTuple):
    visit: Visit
    branch: list[str]  # the lines of its label
    text: list[str]


def _wrapped(text: str) -> list[str]:
    """Break a text into a few short lines."""
    lines = [""]
    for word in _WORD.findall(printed_values.printable(text)):
        if lines[-1] and printed_values.width(lines[-1] + word) > _CELLS_A_LINE:
            lines.append("")
        lines[-1] = (lines[-1] + word).lstrip()
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "…"]


def _width(lines: list[str]) -> float:
    ems = (sum(_EMS.get(sign, 1.0 if printed_values.width(sign) > 1 else 0.65) for sign in line) for line in lines)
    return _FONT * max(ems, default=0)


def _box(nodes: Nodes, visit: Visit, shown: set[int]) -> _Box:
    node, tree = visit.node, nodes.tree
    # The root of boosting's first tree is 0, but for rounding.
    is_noise = node == 0 and not nodes.model.classes and abs(tree.value[0, 0]) < 1e-6 * np.ptp(tree.value)
    lines = ["0" if is_noise else nodes.prediction(node), nodes.evidence(node)]
    if tree.children(node) and shown.isdisjoint(tree.children(node)):
        lines.append(nodes.left_out(node))
    branch = [] if visit.branch is None else _wrapped(nodes.branch(visit.branch, visit.parent))
    return _Box(visit, branch, [part for line in lines for part in _wrapped(line)])


def _lay_out(nodes: Nodes, shown: set[int]) -> tuple[list[_Box], TreeLayout]:
    boxes = [_box(nodes, visit, shown) for visit in walk(nodes.tree, among=shown)]
    bar = _BAR if len(nodes.model.classes) == 1 else 0
    box_sizes = [(_width(box.text) + 2 * _PADDING, _LINE * len(box.text) + _PADDING + bar + 2) for box in boxes]
    label_sizes = [(_width(box.branch), _LINE * len(box.branch) + _LABEL_MARGIN) for box in boxes]
    return boxes, TreeLayout([box.visit for box in boxes], box_sizes, label_sizes, spacing=_SPACING, stem=_STEM)


def _nodes_that_fit(nodes: Nodes) -> set[int]:
    """Return the top of the tree. The nodes with the most rows are split first, and the root in any case."""
    shown = {0}
    waiting = [(0.0, 0)] if nodes.tree.n_nodes > 1 else []  # a heap of (-rows, node)
    for _ in range(_MOST_SPLITS_TRIED):
        if not waiting:
            break
        _, node = heapq.heappop(waiting)
        children = heapq.nlargest(_MOST_BRANCHES, nodes.tree.children(node), key=lambda child: nodes.rows[child])
        _, layout = _lay_out(nodes, shown | set(children))
        if node == 0 or (layout.width <= _WIDEST and layout.bottom() + _BOTTOM_MARGIN <= _TALLEST):
            shown.update(children)
            for child in children:
                if nodes.tree.children(child):
                    heapq.heappush(waiting, (-float(nodes.rows[child]), child))
    return shown


def _text(lines: list[str], x: float, top: float, extra: str = "") -> str:
    return "".join(
        f'<text x="{x:.0f}" y="{top + _FONT + k * _LINE:.0f}"{extra}>{printed_values.escaped(line)}</text>'
        for k, line in enumerate(lines)
    )


def _fill(nodes: Nodes, node: int) -> str:
    if len(nodes.model.classes) == 1:
        return palette.tint(palette.class_colour(nodes.decisions[node, 0]), 0.45)
    levels = nodes.tree.value[:, 0]
    return palette.tint(palette.MAIN, (levels[node] - levels.min()) / (np.ptp(levels) or 1))


def _bar(nodes: Nodes, node: int, left: float, top: float, width: float) -> str:
    parts = []
    for position, start, length in bar_segments(nodes.counts[node, 0], left, width):
        if length > _THINNEST_SEGMENT * width:
            place = f'x="{start:.1f}" y="{top:.0f}" width="{length:.1f}" height="{_BAR - 2}"'
            parts.append(f'<rect {place} fill="{palette.class_colour(position)}"/>')
    return "".join(parts)


def _branch(corners: list[Point], label: list[str]) -> str:
    (parent_x, start), (_, fork), _, (x, end) = corners
    path = f"M{parent_x:.0f} {start:.0f}V{fork:.0f}H{x:.0f}V{end:.0f}"
    return f'<path d="{path}" fill="none" stroke="{palette.LINE}"/>' + _text(label, x, end)


def _framed(nodes: Nodes, box: _Box, x: float, top: float, width: float, height: float) -> str:
    node, left = box.visit.node, x - width / 2
    frame = f'x="{left:.0f}" y="{top:.0f}" width="{width:.0f}" height="{height:.0f}" rx="4"'
    parts = [
        f'<rect {frame} fill="{_fill(nodes, node)}" stroke="{palette.LINE}"/>',
        _text(box.text[:1], x, top + 3, ' font-weight="600"'),
        _text(box.text[1:], x, top + 3 + _LINE),
    ]
    if len(nodes.model.classes) == 1:
        parts.append(_bar(nodes, node, left + _PADDING, top + height - _BAR - 2, width - 2 * _PADDING))
    return "".join(parts)


def tree_svg(nodes: Nodes) -> Picture:
    """Draw as much of a tree as a page can show."""
    shown = _nodes_that_fit(nodes)
    boxes, layout = _lay_out(nodes, shown)
    tops, branches, parts = layout.box_tops(), layout.branches(), []
    for k, box in enumerate(boxes):
        if k in branches:
            parts.append(_branch(branches[k], box.branch))
        parts.append(_framed(nodes, box, layout.x[k], tops[k], layout.box_widths[k], layout.box_heights[k]))
    width, whole_height = layout.width, layout.bottom() + _BOTTOM_MARGIN
    svg = (
        f'<svg class="tree" role="img" aria-label="{nodes.say("decision_tree")}" width="{1.2 * width:.0f}" '
        f'viewBox="0 0 {width:.0f} {whole_height:.0f}" font-size="{_FONT}" text-anchor="middle" '
        f'fill="{palette.INK}" style="max-width:100%;min-width:{0.72 * width:.0f}px">{"".join(parts)}</svg>'
    )
    return Picture(svg, len(shown) == nodes.tree.n_nodes)
