"""The top of a tree as SVG, for a page. It needs no font, so the widths of texts are estimates. Lengths are pixels."""

import heapq
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.export.conditions import walk
from fasttree.export.plot import node_positions, palette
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
_PADDING, _GAP, _STEM, _BAR = 7, 10, 22, 7
_WIDEST, _TALLEST = 960, 1200  # which an A4 page shrinks to text of about 6.5 points
_CELLS_A_LINE, _MOST_LINES = 17, 5
_MOST_BRANCHES, _MOST_SPLITS_TRIED = 10, 60


class Picture(NamedTuple):
    svg: str
    is_whole: bool


class _Box(NamedTuple):
    node: int
    parent: int  # its place among the boxes
    depth: int
    branch: list[str]
    text: list[str]


def _wrapped(text: str) -> list[str]:
    lines = [""]
    for word in re.findall(r"\s*(?:[<>=!]+ )?(?:[!-~]{1,20}|[^\s、]{1,9}、?|、)", printed_values.printable(text)):
        if lines[-1] and printed_values.width(lines[-1] + word) > _CELLS_A_LINE:
            lines.append("")
        lines[-1] = (lines[-1] + word).lstrip()
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "…"]


def _width(lines: list[str]) -> float:
    ems = (sum(_EMS.get(sign, 1.0 if printed_values.width(sign) > 1 else 0.65) for sign in line) for line in lines)
    return _FONT * max(ems, default=0)


class _Plan(NamedTuple):
    boxes: list[_Box]  # in reading order
    middles: list[float]
    width: float
    heights: list[int]
    label_rows: NDArray[np.float64]  # by depth, the room for the branches' labels
    tops: NDArray[np.float64]  # by depth, of the boxes
    height: float


def _plan(nodes: Nodes, shown: set[int]) -> _Plan:
    boxes, places = list[_Box](), {-1: -1}
    for visit in walk(nodes.tree, among=shown):
        node, places[visit.node] = visit.node, len(boxes)
        # The root of boosting's first tree is 0, but for rounding.
        is_noise = (
            node == 0 and not nodes.model.classes and abs(nodes.tree.value[0, 0]) < 1e-6 * np.ptp(nodes.tree.value)
        )
        lines = ["0" if is_noise else nodes.prediction(node), nodes.support(node)]
        if nodes.tree.children(node) and shown.isdisjoint(nodes.tree.children(node)):
            lines.append(nodes.left_out(node))
        branch = [] if visit.branch is None else _wrapped(nodes.branch(visit.branch, visit.parent))
        boxes.append(
            _Box(node, places[visit.parent], visit.depth, branch, [part for line in lines for part in _wrapped(line)])
        )
    widths = np.array([max(_width(box.branch), _width(box.text) + 2 * _PADDING) for box in boxes])
    x = node_positions.centres([box.parent for box in boxes], widths.tolist(), _GAP)
    x += _GAP - np.min(x - widths / 2)
    heights = [_LINE * len(box.text) + _PADDING + _BAR * (len(nodes.model.classes) == 1) + 2 for box in boxes]
    label_rows, box_rows = np.zeros((2, max(box.depth for box in boxes) + 1))
    for box, height in zip(boxes, heights, strict=True):
        label_rows[box.depth] = max(label_rows[box.depth], _LINE * len(box.branch) + 3)
        box_rows[box.depth] = max(box_rows[box.depth], height)
    tops = np.cumsum(label_rows + np.append(0, box_rows[:-1] + _STEM))
    width, height = np.max(x + widths / 2) + _GAP, tops[-1] + box_rows[-1] + 2
    return _Plan(boxes, x.tolist(), width, heights, label_rows, tops, height)


def _top(nodes: Nodes) -> set[int]:
    """The nodes that fit. Those with the most rows are split first, and the root in any case."""
    shown, waiting = {0}, [(0.0, 0)] * (nodes.tree.n_nodes > 1)
    for _ in range(_MOST_SPLITS_TRIED):
        if not waiting:
            break
        _, node = heapq.heappop(waiting)
        children = heapq.nlargest(_MOST_BRANCHES, nodes.tree.children(node), key=nodes.rows.__getitem__)
        plan = _plan(nodes, shown | set(children))
        if node == 0 or (plan.width <= _WIDEST and plan.height <= _TALLEST):
            shown.update(children)
            for child in filter(nodes.tree.children, children):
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
    counts, parts = nodes.counts[node, 0], []
    for k in np.flatnonzero(counts > 0.005 * counts.sum()).tolist():
        start, length = left + width * counts[:k].sum() / counts.sum(), width * counts[k] / counts.sum()
        place = f'x="{start:.1f}" y="{top:.0f}" width="{length:.1f}" height="{_BAR - 2}"'
        parts.append(f'<rect {place} fill="{palette.class_colour(k)}"/>')
    return "".join(parts)


def tree_svg(nodes: Nodes) -> Picture:
    shown = _top(nodes)
    boxes, xs, width, heights, label_rows, tops, whole_height = _plan(nodes, shown)
    parts: list[str] = []
    for box, x, height in zip(boxes, xs, heights, strict=True):
        top, size = tops[box.depth], _width(box.text) + 2 * _PADDING
        if box.parent >= 0:
            label, fork = top - _LINE * len(box.branch) - 3, top - label_rows[box.depth] - _STEM / 2
            path = (
                f"M{xs[box.parent]:.0f} {tops[box.depth - 1] + heights[box.parent]:.0f}V{fork:.0f}H{x:.0f}V{label:.0f}"
            )
            parts += f'<path d="{path}" fill="none" stroke="{palette.LINE}"/>', _text(box.branch, x, label)
        frame = f'x="{x - size / 2:.0f}" y="{top:.0f}" width="{size:.0f}" height="{height:.0f}" rx="4"'
        parts.append(f'<rect {frame} fill="{_fill(nodes, box.node)}" stroke="{palette.LINE}"/>')
        parts += _text(box.text[:1], x, top + 3, ' font-weight="600"'), _text(box.text[1:], x, top + 3 + _LINE)
        if len(nodes.model.classes) == 1:
            parts.append(_bar(nodes, box.node, x - size / 2 + _PADDING, top + height - _BAR - 2, size - 2 * _PADDING))
    svg = (
        f'<svg class="tree" role="img" aria-label="{nodes.say("decision_tree")}" width="{1.2 * width:.0f}" '
        f'viewBox="0 0 {width:.0f} {whole_height:.0f}" font-size="{_FONT}" text-anchor="middle" '
        f'fill="{palette.INK}" style="max-width:100%;min-width:{0.72 * width:.0f}px">{"".join(parts)}</svg>'
    )
    return Picture(svg, len(shown) == nodes.tree.n_nodes)
