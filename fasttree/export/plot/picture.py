"""A tree drawn with matplotlib. Lengths are in ems of its text, with y running downwards."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fasttree.data.alerts import warn
from fasttree.export.given import takes_decision_tree
from fasttree.export.plot import canvas, palette
from fasttree.export.plot.boxes import Box, Boxes, either_rounding
from fasttree.export.plot.tree_layout import Point, TreeLayout, bar_segments
from fasttree.export.text.node_words import Nodes
from fasttree.export.text.wording import MAX_LEVELS, LevelNames, Names, Wording
from fasttree.model.fitted import as_fitted_tree
from fasttree.reference import documented
from fasttree.reference.functions import PICTURES, WORDING

_LINE = 1.4
_PADDING = 0.55
_BAR = 0.6
_SPACING = 0.9  # between neighbours, and around the picture
_SWATCH = 1.4  # in the legend, a class's colour and the space after it
_BETWEEN_ENTRIES = 1.2
_STEM = 2.4  # from a row of boxes down to the next row's branch labels
_SLACK = 1.06  # hinting makes small text wider than its outline
_POINTS = 10.0  # an em, in a figure made to fit
_LEGIBLE_POINTS = 4.0
_LARGEST_POINTS = 16.0
_LARGEST_INCHES = 120.0


def _measurer(style: dict[str, Any]) -> Callable[[str], tuple[float, float]]:
    """Return a function that gives the width and height of a text in this style."""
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


class _Drawing:
    """The tree's layout, centred on x = 0, below a legend of the classes."""

    def __init__(self, nodes: Nodes, boxes: list[Box], style: dict[str, Any], legend: list[str]) -> None:
        size = _measurer(style)
        box_sizes = np.array([size(box.text) for box in boxes]) + np.array([2, 1.4]) * _PADDING
        box_sizes[:, 1] += len(nodes.model.classes) * _BAR
        label_sizes = [size(box.branch) for box in boxes]
        self.layout = TreeLayout([box.visit for box in boxes], box_sizes, label_sizes, spacing=_SPACING, stem=_STEM)
        self.layout.x -= self.layout.width / 2
        name_sizes = [size(name) for name in legend]
        self.width = max([self.layout.width, *(width + 2 + 2 * _SPACING for width, _ in name_sizes)])
        self.legend, self.layout.top = self._place_legend(name_sizes)

    def _place_legend(self, sizes: list[tuple[float, float]]) -> tuple[list[Point], float]:
        """Return each entry's place, in rows from the top left corner, and the y at which the tree can start."""
        if not sizes:
            return [], _SPACING
        row_height = max(height for _, height in sizes)
        places, x, y = [], _SPACING, _SPACING
        for width, _ in sizes:
            if x + width + _SWATCH > self.width - _SPACING:
                x, y = _SPACING, y + row_height
            places.append((x, y + row_height / 2))
            x += width + _SWATCH + _BETWEEN_ENTRIES
        return places, y + row_height + _SPACING / 2

    @property
    def height(self) -> float:
        return self.layout.bottom() + _SPACING

    def fit(self, width: float, height: float) -> None:
        """Use spare height for longer branches, or squeeze into too little room."""
        layout = self.layout
        if layout.n_rows > 1:
            layout.stem = np.clip(layout.stem + (height - self.height) / (layout.n_rows - 1), 0, 3 * _STEM)
        if width < self.width:
            widest = layout.box_widths.max() + 2 * _SPACING
            layout.x *= max(width - widest, 0) / max(2 * np.abs(layout.x).max(), 1)
            self.width = width


def _rectangle(x: float, y: float, width: float, height: float) -> list[tuple[float, float]]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def _draw_shapes(ax: Any, drawing: _Drawing, nodes: Nodes, boxes: list[Box], rounded: bool, line_width: float) -> None:
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.patches import BoxStyle, PathPatch

    outline = BoxStyle.Round(pad=0, rounding_size=0.5) if rounded else BoxStyle.Square(pad=0)
    layout, n_bars = drawing.layout, len(nodes.model.classes)
    bars = [_rectangle(x - drawing.width / 2, y - 0.5, 1, 1) for x, y in drawing.legend]
    colours = list(map(palette.class_colour, range(len(bars))))
    for box, x, top, width, height in zip(
        boxes, layout.x, layout.box_tops(), layout.box_widths, layout.box_heights, strict=True
    ):
        path = outline(x - width / 2, top, width, height, 1)
        ax.add_artist(PathPatch(path, facecolor=box.fill, edgecolor=palette.LINE, linewidth=line_width, clip_on=False))
        for output in range(n_bars):
            y = top + height - _PADDING - (n_bars - output) * _BAR
            counts = nodes.counts[box.visit.node, output]
            for position, left, length in bar_segments(counts, x - width / 2 + _PADDING, width - 2 * _PADDING):
                bars.append(_rectangle(left, y + 0.1, length, _BAR - 0.05))
                colours.append(palette.class_colour(position))
    branches = list(layout.branches(clearance=0.3).values())
    ax.add_collection(
        LineCollection(branches, colors=palette.LINE, linewidths=line_width, clip_on=False), autolim=False
    )
    ax.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0, zorder=2, clip_on=False), autolim=False)


def _draw_texts(
    ax: Any, drawing: _Drawing, nodes: Nodes, boxes: list[Box], legend: list[str], lettering: dict[str, Any]
) -> list[Any]:
    """Write in the boxes, on the branches and in the legend. Return the texts of the boxes."""
    layout, tops = drawing.layout, drawing.layout.box_tops()
    middles = tops + (layout.box_heights - len(nodes.model.classes) * _BAR) / 2
    if nodes.model.classes:
        middles -= 0.1  # clear of the bars
    in_boxes = [
        ax.text(x, y, box.text, ha="center", **lettering) for box, x, y in zip(boxes, layout.x, middles, strict=True)
    ]
    label_middles = tops - layout.label_heights / 2 - 0.15
    for place in range(1, len(boxes)):
        ax.text(layout.x[place], label_middles[place], boxes[place].branch, ha="center", **lettering)
    for name, (x, y) in zip(legend, drawing.legend, strict=True):
        ax.text(x - drawing.width / 2 + _SWATCH, y, name, **lettering)
    return in_boxes


def _keep_text_to_scale(ax: Any) -> None:
    """Resize the text at each drawing: another size of figure, or a new layout, changes an em's points."""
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


def _prepare_axes(ax: Any, drawing: _Drawing, fontsize: float | None) -> tuple[Any, float]:
    """Return axes that show the whole drawing, and the points in an em."""
    ax = canvas.waiting_axes(ax)
    if ax is None:
        inches = min((fontsize or _POINTS) / 72, _LARGEST_INCHES / max(drawing.width, drawing.height))
        ax = canvas.new_axes(drawing.width * inches, drawing.height * inches, bare=True)
    ax.clear()
    ax.set_axis_off()
    room = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size * 72 / ax.figure.dpi
    fitting = min(room[0] / drawing.width, room[1] / drawing.height) * (1 + 1e-9)
    points = fontsize or min(fitting * (1 - 2e-9), _LARGEST_POINTS)
    mend = "Pass max_depth, use a larger figure, or read it with export_html."
    if points > fitting:
        warn(f"At fontsize={fontsize} the tree does not fit, and boxes may overlap. Leave fontsize out. {mend}")
    elif points < _LEGIBLE_POINTS and fontsize is None:
        n_boxes = len(drawing.layout.x)
        warn(f"The {n_boxes:,} boxes of this tree leave {points:.1f} points for text, too small to read. {mend}")
    width, height = room / points
    drawing.fit(width, height)
    ax.set(xlim=(-width / 2, width / 2), ylim=(max(height, drawing.height), 0), aspect="auto" if fontsize else "equal")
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
    gains: bool = False,
    positive: Any = None,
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
    fitted = as_fitted_tree(model)
    decimals = either_rounding(precision, decimals)
    canvas.require_matplotlib()
    if fontsize is not None and not (isinstance(fontsize, int | float | np.number) and fontsize > 0):
        raise ValueError(f"fontsize must be None or a number of points above 0, not {fontsize!r}.")
    wording = Wording(
        fitted.model, style, feature_names, class_names, level_names, decimals, max_levels, language, line_breaks=True
    )
    nodes = Nodes(fitted.model, wording, positive)
    boxes = list(Boxes(nodes, max_depth, label, filled, impurity, node_ids, proportion, gains))
    has_legend = len(wording.classes) == 1 and len(wording.classes[0]) <= len(palette.COLOURS)
    legend = wording.classes[0] if has_legend else []
    lettering = canvas.text_style([*legend, *(box.branch + box.text for box in boxes)])
    drawing = _Drawing(nodes, boxes, lettering, legend)
    ax, points = _prepare_axes(ax, drawing, fontsize)
    _draw_shapes(ax, drawing, nodes, boxes, rounded, line_width=min(0.09 * points, 1))
    lettering |= {"fontsize": max(points, 1), "verticalalignment": "center"}
    artists = _draw_texts(ax, drawing, nodes, boxes, legend, lettering)
    if fontsize is None:
        _keep_text_to_scale(ax)
    return artists
