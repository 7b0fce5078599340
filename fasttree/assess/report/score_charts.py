"""The report's charts of scores, as SVG."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fasttree.export.plot import palette
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook

_LEFT, _TOP, _WIDTH, _HEIGHT = 52, 8, 230, 170

Points = tuple[Sequence[float], Sequence[float]]


def _percentage(share: float) -> str:
    return f"{100 * share:g}%"


def _chart(
    title: str,
    axes: tuple[str, str],
    curve: Points,
    chance: Points,
    ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1),
    dots: Sequence[float] = (),
    tick_text: Callable[[float], str] = _percentage,
) -> str:
    """Return one chart, whose axes both have these `ticks`.

    The curve is a line, unless `dots` gives an area for each of its points. `chance` is a dashed line.
    """
    least, span = ticks[0], ticks[-1] - ticks[0]

    def placed(points: Points) -> list[tuple[float, float]]:
        shares = (((x - least) / span, (y - least) / span) for x, y in zip(*points, strict=True))
        return [(_LEFT + _WIDTH * x, _TOP + _HEIGHT * (1 - y)) for x, y in shares]

    def line(points: Points, style: str) -> str:
        return f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in placed(points))}" fill="none" {style}/>'

    parts = []
    for tick, (x, y) in zip(ticks, placed((ticks, ticks)), strict=True):
        parts.append(f'<path d="M{x} {_TOP}v{_HEIGHT}M{_LEFT} {y}h{_WIDTH}" stroke="#e3e7eb"/>')
        parts.append(f'<text x="{x}" y="{_TOP + _HEIGHT + 15}">{tick_text(tick)}</text>')
        parts.append(f'<text x="{_LEFT - 4}" y="{y + 4}" text-anchor="end">{tick_text(tick)}</text>')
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
            np.linspace(0, top, 5).tolist(),
            dots=[each["rows"] for each in figures["calibration"]],
        ),
    ]
    return "".join(charts)


def _round_ticks(low: float, high: float) -> list[float]:
    """Return a few round numbers that span a range."""
    span = max(high / 4 - low / 4, 1e-6 * abs(high), 1e-300) if high > low else abs(high) / 4 or 1
    power = 10.0 ** math.floor(math.log10(span))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span)
    first = math.floor(low / step)
    return [step * k for k in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _brief(number: float) -> str:
    for suffix, unit in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if unit <= abs(number) < 1e13:
            return f"{number / unit:g}{suffix}"
    return f"{number:g}"


def actual_chart(figures: dict[str, Any], say: Phrasebook) -> str:
    """Return the chart of a quantity's actual values against the predicted ones, as HTML."""
    groups = figures["actual_by_predicted"]
    predicted, actual, rows = ([group[name] for group in groups] for name in ("predicted", "actual", "rows"))
    ticks = _round_ticks(min(*predicted, *actual), max(*predicted, *actual))
    up = say("actual_quantile", share=_percentage(figures["quantile"])) if "quantile" in figures else say("actual_mean")
    return _chart(say("actual_chart"), (say("predicted"), up), (predicted, actual), (ticks, ticks), ticks, rows, _brief)
