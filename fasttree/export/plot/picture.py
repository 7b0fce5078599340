"""A tree drawn with matplotlib. Lengths are in ems of its text, with y running downwards."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fasttree.data.alerts import warn
from fasttree.export.given import takes_decision_tree
from fasttree.export.plot import canvas, node_positions, palette
from fasttree.export.plot.boxes import Box, Boxes, either_rounding
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording
from fasttree.model.fitted import as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import PICTURES, WORDING

_LINE = 1.4
_PADDING = 0.55
_BAR = 0.6
_GAP = 0.9  # between neighbours, and around the picture
_STEM = 2.4  # from a row of boxes down to the next row's branch labels
_SLACK = 1.06  # hinting makes small text wider than its outline
_POINTS = 10.0  # an em, in a figure made to fit
_LEGIBLE_POINTS = 4.0
_LARGEST_POINTS = 16.0
_LARGEST_INCHES = 120.0


def _measurer(style: dict[str, Any]) -> Callable[[str], tuple[float, float]]:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family=style["fontfamily"], size=1)

    @cache
    def width(character: str) -> float:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of missing glyphs, which has been said once
            framed, frame = (
                text_to_path.get_text_width_height_descent(text, font, False)[0] for text in (f"|{character}|", "||")
            )
        return framed - frame

    def size(text: str) -> tuple[float, float]:
        lines = text.split("\n") if text else []
        return _SLACK * max((sum(map(width, line)) for line in lines), default=0), _LINE * len(lines)

    return size


class _Plan:
    """Where everything goes. A node has a row's worth of room for its branch label, then its box."""

    def __init__(self, nodes: Nodes, boxes: list[Box], style: dict[str, Any], legend: list[str]) -> None:
        size = _measurer(style)
        places = {box.visit.node: place for place, box in enumerate(boxes)}
        self.parents = [places.get(box.visit.parent, -1) for box in boxes]
        self.depths = np.array([box.visit.depth for box in boxes])
        self.labels = np.array([size(box.branch) for box in boxes])
        self.sizes = np.array([size(box.text) for box in boxes]) + np.array([2, 1.4]) * _PADDING
        self.sizes[:, 1] += len(nodes.model.classes) * _BAR
        widths = np.maximum(self.sizes[:, 0], self.labels[:, 0])
        self.x = node_positions.centres(self.parents, widths.tolist(), _GAP)
        self.x -= (np.min(self.x - widths / 2) + np.max(self.x + widths / 2)) / 2
        self.width = 2 * np.max(self.x + widths / 2) + 2 * _GAP
        self.legend = self._place_legend([size(name) for name in legend])
        self.label_rows, self.box_rows = np.zeros((2, self.depths.max() + 1))
        np.maximum.at(self.label_rows, self.depths, self.labels[:, 1])
        np.maximum.at(self.box_rows, self.depths, self.sizes[:, 1])
        self.stem = _STEM

    def _place_legend(self, sizes: list[tuple[float, float]]) -> list[tuple[float, float]]:
        """In rows from the top left corner."""
        self.width = max([self.width, *(width + 2 + 2 * _GAP for width, _ in sizes)])
        row_height = max((height for _, height in sizes), default=0)
        places, x, y = [], _GAP, _GAP
        for width, _ in sizes:
            if x + width + 1.4 > self.width - _GAP:
                x, y = _GAP, y + row_height
            places.append((x, y + row_height / 2))
            x += width + 2.6
        self.start = y + row_height + _GAP / 2 * bool(sizes)
        return places

    @property
    def tops(self) -> Any:
        """Of the boxes, by depth."""
        return self.start + np.cumsum(self.label_rows + np.append(0, self.box_rows[:-1] + self.stem))

    @property
    def height(self) -> float:
        return self.tops[-1] + self.box_rows[-1] + _GAP

    def fit(self, width: float, height: float) -> None:
        """Use spare height for longer branches, or squeeze into too little room."""
        if len(self.box_rows) > 1:
            self.stem = np.clip(self.stem + (height - self.height) / (len(self.box_rows) - 1), 0, 3 * _STEM)
        if width < self.width:
            widest = self.sizes[:, 0].max() + 2 * _GAP
            self.x *= max(width - widest, 0) / max(2 * np.abs(self.x).max(), 1)
            self.width = width


def _rectangle(x: float, y: float, width: float, height: float) -> list[tuple[float, float]]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def _draw_shapes(ax: Any, plan: _Plan, nodes: Nodes, boxes: list[Box], rounded: bool, line_width: float) -> None:
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.patches import BoxStyle, PathPatch

    outline = BoxStyle.Round(pad=0, rounding_size=0.5) if rounded else BoxStyle.Square(pad=0)
    tops, branches = plan.tops, []
    bars = [_rectangle(x - plan.width / 2, y - 0.5, 1, 1) for x, y in plan.legend]
    colours = list(map(palette.class_colour, range(len(bars))))
    for box, x, (width, height), parent, label in zip(
        boxes, plan.x, plan.sizes, plan.parents, plan.labels, strict=True
    ):
        depth, top = box.visit.depth, tops[box.visit.depth]
        path = outline(x - width / 2, top, width, height, 1)
        ax.add_artist(PathPatch(path, facecolor=box.fill, edgecolor=palette.LINE, linewidth=line_width, clip_on=False))
        if parent >= 0:
            fork, above = top - plan.label_rows[depth] - plan.stem / 2, plan.x[parent]
            branches.append(
                [(above, tops[depth - 1] + plan.sizes[parent, 1]), (above, fork), (x, fork), (x, top - label[1] - 0.3)]
            )
        for output, counts in enumerate(nodes.by_class(nodes.counts, box.visit.node) if nodes.model.classes else []):
            left, y = x - width / 2 + _PADDING, top + height - _PADDING - (len(nodes.model.classes) - output) * _BAR
            for position in np.flatnonzero(counts).tolist():
                length = (width - 2 * _PADDING) * counts[position] / sum(counts)
                bars.append(_rectangle(left, y + 0.1, length, _BAR - 0.05))
                colours.append(palette.class_colour(position))
                left += length
    ax.add_collection(
        LineCollection(branches, colors=palette.LINE, linewidths=line_width, clip_on=False), autolim=False
    )
    ax.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0, zorder=2, clip_on=False), autolim=False)


def _keep_text_to_scale(ax: Any) -> None:
    """Saving at another size, or laying the figure out anew, changes what an em is in points."""
    from matplotlib.artist import Artist

    class Scaler(Artist):
        def draw(self, renderer: Any) -> None:
            points = ax.transData.get_matrix()[0, 0] * 72 / ax.figure.dpi
            for text in texts:
                text.set_fontsize(max(points, 1))
                text.set_alpha(None if points >= 1 else 0)  # matplotlib draws nothing smaller than a point

    texts, scaler = list(ax.texts), Scaler()
    scaler.set_zorder(0)
    scaler.set_in_layout(False)
    ax.add_artist(scaler)


def _prepare_axes(ax: Any, plan: _Plan, fontsize: float | None) -> tuple[Any, float]:
    """The axes, showing the plan, and the points in an em."""
    ax = canvas.waiting_axes(ax)
    if ax is None:
        inches = min((fontsize or _POINTS) / 72, _LARGEST_INCHES / max(plan.width, plan.height))
        ax = canvas.new_axes(plan.width * inches, plan.height * inches, bare=True)
    ax.clear()
    ax.set_axis_off()
    room = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size * 72 / ax.figure.dpi
    fitting = min(room[0] / plan.width, room[1] / plan.height) * (1 + 1e-9)
    points = fontsize or min(fitting * (1 - 2e-9), _LARGEST_POINTS)
    mend = "Pass max_depth, use a larger figure, or read it with export_html."
    if points > fitting:
        warn(f"At fontsize={fontsize} the tree does not fit, and boxes may overlap. Leave fontsize out. {mend}")
    elif points < _LEGIBLE_POINTS and fontsize is None:
        warn(f"The {len(plan.x):,} boxes of this tree leave {points:.1f} points for text, too small to read. {mend}")
    width, height = room / points
    plan.fit(width, height)
    ax.set(xlim=(-width / 2, width / 2), ylim=(max(height, plan.height), 0), aspect="auto" if fontsize else "equal")
    return ax, points


@documented(WORDING, PICTURES)
@takes_decision_tree
def plot_tree(
    model: Any,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool | None = None,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = None,
    ax: Any = None,
    fontsize: float | None = None,
    style: str = "standard",
    level_names: LevelNames = None,
    decimals: int | None = None,
    max_levels: int | None = MAX_LEVELS,
    language: str = "en",
) -> list[Any]:
    """Draw a tree with matplotlib. It takes all of scikit-learn's arguments.

    Parameters
    ----------
    fontsize : float or None
        In points. By default text is scaled so that no boxes overlap.

    Returns
    -------
    list of matplotlib.text.Text
        The text of each box, the root's first.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.plot_tree(tree, style="plain")[0].get_text()
    '2 of 3 no'
    """
    fitted, decimals = as_fitted_tree(model).model, either_rounding(precision, decimals)
    canvas.require_matplotlib()
    if fontsize is not None and not (isinstance(fontsize, int | float | np.number) and fontsize > 0):
        raise ValueError(f"fontsize must be None or a number of points above 0, not {fontsize!r}.")
    wording = Wording(
        fitted, style, feature_names, class_names, level_names, decimals, max_levels, language, line_breaks=True
    )
    nodes = Nodes(fitted, wording)
    boxes = list(Boxes(nodes, max_depth, label, filled, impurity, node_ids, proportion))
    has_legend = len(fitted.classes) == 1 and len(fitted.classes[0]) <= len(palette.COLOURS)
    legend = wording.classes[0] if has_legend else []
    lettering = canvas.text_style([*legend, *(box.branch + box.text for box in boxes)])
    plan = _Plan(nodes, boxes, lettering, legend)
    ax, points = _prepare_axes(ax, plan, fontsize)
    _draw_shapes(ax, plan, nodes, boxes, rounded, line_width=min(0.09 * points, 1))
    lettering |= {"fontsize": max(points, 1), "verticalalignment": "center"}
    tops, bars = plan.tops[plan.depths], len(fitted.classes) * _BAR
    middles = tops + (plan.sizes[:, 1] - bars) / 2 - 0.1 * bool(bars)
    artists = [
        ax.text(x, y, box.text, ha="center", **lettering) for box, x, y in zip(boxes, plan.x, middles, strict=True)
    ]
    for box, x, y in list(zip(boxes, plan.x, tops - plan.labels[:, 1] / 2 - 0.15, strict=True))[1:]:
        ax.text(x, y, box.branch, ha="center", **lettering)
    for name, (x, y) in zip(legend, plan.legend, strict=True):
        ax.text(x - plan.width / 2 + 1.4, y, name, **lettering)
    if fontsize is None:
        _keep_text_to_scale(ax)
    return artists
