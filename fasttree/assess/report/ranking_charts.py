"""The report's charts of a class of interest, as SVG."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasttree.export.plot import palette
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook

_LEFT, _TOP, _WIDTH, _HEIGHT = 52, 8, 230, 170

Points = tuple[Sequence[float], Sequence[float]]


def _chart(
    title: str, axes: tuple[str, str], curve: Points, chance: Points, top: float = 1, dots: Sequence[float] = ()
) -> str:
    """Return one chart, whose axes are both shares from 0 to `top`.

    The curve is a line, unless `dots` gives an area for each of its points. `chance` is a dashed line.
    """

    def placed(points: Points) -> list[tuple[float, float]]:
        return [(_LEFT + _WIDTH * x / top, _TOP + _HEIGHT * (1 - y / top)) for x, y in zip(*points, strict=True)]

    def line(points: Points, style: str) -> str:
        return f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in placed(points))}" fill="none" {style}/>'

    parts, ticks = [], np.linspace(0, top, 5).tolist()
    for tick, (x, y) in zip(ticks, placed((ticks, ticks)), strict=True):
        parts.append(f'<path d="M{x} {_TOP}v{_HEIGHT}M{_LEFT} {y}h{_WIDTH}" stroke="#e3e7eb"/>')
        parts.append(f'<text x="{x}" y="{_TOP + _HEIGHT + 15}">{100 * tick:g}%</text>')
        parts.append(f'<text x="{_LEFT - 4}" y="{y + 4}" text-anchor="end">{100 * tick:g}%</text>')
    parts.append(line(chance, f'stroke="{palette.LINE}" stroke-dasharray="4 3"'))
    for (x, y), area in zip(placed(curve), dots, strict=False):
        radius = 1.5 + 6 * math.sqrt(area / max(dots))
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{palette.MAIN}"/>')
    if not dots:
        parts.append(line(curve, f'stroke="{palette.MAIN}" stroke-width="2" stroke-linejoin="round"'))
    across, up = map(printed_values.escaped, axes)
    parts.append(f'<text x="{_LEFT + _WIDTH / 2}" y="{_TOP + _HEIGHT + 32}">{across}</text>')
    parts.append(f'<text transform="translate(11 {_TOP + _HEIGHT / 2}) rotate(-90)">{up}</text>')
    title = printed_values.escaped(title)
    return (
        f'<figure><figcaption>{title}</figcaption><svg role="img" aria-label="{title}" viewBox="0 0 300 216" '
        f'font-size="11" text-anchor="middle" fill="{palette.INK}">{"".join(parts)}</svg></figure>'
    )


def _through_ties(recall: list[float], shares: list[float], rate: float) -> Points:
    """Return the curve of precision by recall, with points added between the thresholds.

    Among tied rows, hits and rows grow in step, so precision does not follow a straight line.
    """
    taken = np.union1d(shares, np.linspace(0, 1, 101)[1:])
    found = np.interp(taken, [0, *shares], [0, *recall])
    precision = (found * rate / taken).tolist()
    return [0, *found.tolist()], [precision[0], *precision]


def ranking_charts(figures: dict[str, Any], say: Phrasebook) -> str:
    """Return the charts of gains, ROC, precision and calibration, as HTML."""
    curves, rate, diagonal = figures["curves"], figures["positive_rate"], ([0, 1], [0, 1])
    recall, shares, false_rate = ([0, *curves[name]] for name in ("recall", "share_of_rows", "false_positive_rate"))
    predicted, actual = ([each[name] for each in figures["calibration"]] for name in ("predicted_rate", "rate"))
    highest = max(*predicted, *actual)
    top = math.ceil(25 * highest) / 25 if highest < 0.4 else 1  # a multiple of 4%, so that the ticks are whole
    charts = [
        _chart(say("gains_chart"), (say("rows_flagged"), say("recall")), (shares, recall), diagonal),
        _chart(say("roc_chart"), (say("false_positive_rate"), say("recall")), (false_rate, recall), diagonal),
        _chart(
            say("precision_chart"),
            (say("recall"), say("precision")),
            _through_ties(recall[1:], shares[1:], rate),
            ([0, 1], [rate, rate]),
        ),
        _chart(
            say("calibration_chart"),
            (say("predicted_rate"), say("rate")),
            (predicted, actual),
            ([0, top], [0, top]),
            top,
            dots=[each["rows"] for each in figures["calibration"]],
        ),
    ]
    return "".join(charts)
