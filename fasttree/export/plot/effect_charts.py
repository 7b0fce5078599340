"""Effects as small charts of bars, one for each column. Pictures and the report draw the same ones."""

import math
from typing import Any, NamedTuple

from fasttree.export.given import check_count
from fasttree.export.plot import canvas, palette
from fasttree.export.tables.effects import Effects, chosen_outputs, is_additive, stretch_text
from fasttree.export.text import printed_values
from fasttree.export.text.wording import LevelNames, Names, Wording
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL, ROWS, WORDING

RAISES, LOWERS = palette.MAIN, palette.COLOURS[0]

_MOST_BARS = 8  # of one column, besides its gaps
_LONGEST_LABEL = 48


class Bar(NamedTuple):
    condition: str
    effect: float
    effect_text: str
    prediction_text: str
    rows: int


class Chart(NamedTuple):
    column: str
    subject: str  # what is moved: the chance of a class, or the prediction
    bars: list[Bar]

    @property
    def title(self) -> str:
        return f"{self.column} → {self.subject}"


class Charts(NamedTuple):
    charts: list[Chart]
    reach: float  # the largest effect, which sets the scale of all
    caption: str


def _written(number: float, reach: float, is_share: bool, sign: str = "") -> str:
    """Write a number to the place of the third digit of the largest effect; a share, in hundredths."""
    if is_share:
        number, reach = 100 * number, 100 * reach
    if not 1e-6 < reach < 1e15:
        return f"{number:{sign}z.3g}"
    decimals = max((1 if is_share else 2) - math.floor(math.log10(reach)), 0)
    return f"{number:{sign if round(number, decimals) else ''}z,.{decimals}f}"


def effect_charts(fitted: FittedModel, X: Any, wording: Wording, positive: Any, n_columns: int | None) -> Charts:
    """Return a chart for each of the strongest columns. Of many classes or outputs, each shows what it moves most."""
    model, say, effects = fitted.model, wording.say, Effects(fitted, X)
    wording = wording.with_exact_thresholds()  # stretches come shortened, to suit X
    outputs, is_share = chosen_outputs(model, positive), bool(model.classes)
    columns = [column for column in effects.strongest(outputs, n_columns, _MOST_BARS) if len(column.stretches) > 1]
    moved = [max(outputs, key=lambda output: column.strength([output])) for column in columns]
    changes = [column.predictions[:, k] - effects.mean_prediction[k] for column, k in zip(columns, moved, strict=True)]
    reach = max((float(abs(change).max()) for change in changes), default=0.0)

    def prediction_text(number: float) -> str:
        return _written(number, reach, is_share) + ("%" if is_share else "")

    charts = []
    for column, output, change in zip(columns, moved, changes, strict=True):
        bars = []
        for stretch, effect, mean in zip(column.stretches, change.tolist(), column.predictions[:, output], strict=True):
            texts = _written(effect, reach, is_share, "+"), prediction_text(mean)
            bars.append(Bar(stretch_text(stretch, wording), effect, *texts, stretch.rows))
        if model.schema.columns[column.position].kind == "category":  # whose levels have no order of their own
            bars.sort(key=lambda bar: -bar.effect)
        if is_share:
            subject = say("chance_of", label=wording.classes[0][output])
        else:
            subject = say("nth_output", n=output) if model.n_outputs > 1 else say("the_prediction")
        charts.append(Chart(wording.columns[column.position], subject, bars))
    caption = say("effects_on_chances" if is_share else "effects_on_values")
    if len(outputs) == 1:
        caption += say("effects_average", mean=prediction_text(effects.mean_prediction[outputs[0]]))
    if is_additive(model):
        caption += say("effects_add_up")
    return Charts(charts, reach, caption)


def _draw(ax: Any, chart: Chart, reach: float, n_places: int, wording: Wording, lettering: dict[str, Any]) -> None:
    places, effects = range(len(chart.bars)), [bar.effect for bar in chart.bars]
    drawn = ax.barh(places, effects, color=[RAISES if effect > 0 else LOWERS for effect in effects], height=0.7)
    ax.bar_label(drawn, [bar.effect_text for bar in chart.bars], padding=3, fontsize=8, color=palette.INK)
    ax.axvline(0, color=palette.LINE, linewidth=0.8)
    conditions = [bar.condition for bar in chart.bars]
    labels = [text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…" for text in conditions]
    ax.set_yticks(places, labels, fontsize=9, **lettering)
    for place, bar in enumerate(chart.bars):
        rows, faint = wording.say("rows", n=f"{bar.rows:,}"), lettering | {"color": palette.SOFT_INK}
        ax.text(1, place, rows, transform=ax.get_yaxis_transform(), va="center", fontsize=8, **faint)
    ax.set_title(chart.title, fontsize=10, fontweight="bold", **lettering)
    ax.set(xlim=(-1.5 * reach, 1.5 * reach), ylim=(n_places - 0.5, -0.5), xticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


@documented(ROWS, WORDING, ANY_MODEL)
def plot_effects(
    model: Any,
    X: Any,
    *,
    positive: Any = None,
    max_columns: int | None = 8,
    style: str = "standard",
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    language: str = "en",
) -> Any:
    """Draw `column_effects` in a new figure, as small charts on one scale, the strongest column first.

    Parameters
    ----------
    positive : label or None
        The class whose probability is drawn: by default the second of two, or else the one that a column moves most.
    max_columns : int or None
        The most charts.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": [20, 30, 60]}
    >>> tree = fasttree.DecisionTreeClassifier().fit(X, ["no", "no", "yes"])
    >>> [ax.get_title() for ax in fasttree.plot_effects(tree, X).axes]
    ['age → the chance of yes']
    """
    fitted = as_fitted(model)
    check_count("max_columns", max_columns, 1)
    canvas.require_matplotlib()
    from matplotlib import pyplot

    wording = Wording(fitted.model, style, feature_names, class_names, level_names, language=language)
    charts, reach, caption = effect_charts(fitted, X, wording, positive, max_columns)
    if not charts:
        raise ValueError("There are no effects to draw: the model tests no column in which these rows differ.")
    across = min(len(charts), 2)
    sizes = [max(len(chart.bars) for chart in charts[k : k + across]) for k in range(0, len(charts), across)]
    heights = [0.22 * size + 0.45 for size in sizes]  # inches
    figure = pyplot.figure(figsize=(6.4 * across, min(sum(heights) + 0.8, 300)), layout="constrained")
    grid = figure.add_gridspec(len(sizes), across, height_ratios=sizes)
    texts = [caption, *(chart.title + "".join(bar.condition for bar in chart.bars) for chart in charts)]
    lettering = canvas.text_style([*texts, wording.say("rows", n=2)])
    for k, chart in enumerate(charts):
        _draw(figure.add_subplot(grid[k]), chart, reach or 1, sizes[k // across], wording, lettering)
    figure.supxlabel(printed_values.wrapped(caption, 85 * across), fontsize=9, **lettering)
    return figure
