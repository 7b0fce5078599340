"""What a report opens with: how good the model is, in plain sentences, and what its figures mean."""

from typing import Any

from fasttree.assess.results import FIGURES, Evaluation, loss_names, written
from fasttree.export.plot.effect_charts import Chart
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook


def _roughly(amount: float) -> str:
    """Write an amount to three digits."""
    return f"{float(f'{amount:.3g}'):,.15g}"


def _of_classes(evaluation: Evaluation, say: Phrasebook) -> list[str]:
    figures, sentences = evaluation._figures, []
    cheapest, commonest = figures["constants"][0], figures["constants"][-1]
    for name, constant in ("cost", cheapest), ("accuracy", commonest):
        if name in figures:
            own, other = (written(name, each[name]) for each in (figures["model"], constant))
            label = evaluation._label(constant["answer"])
            sentences.append(say(f"answer_{name}", own=own, other=other, label=label))
    if figures.get("deciles"):
        top = figures["deciles"][0]
        rate, base = written("share", top["rate"]), written("share", figures["positive_rate"])
        sentences.append(say("answer_lift", label=evaluation._positive, rate=rate, base=base))
    return sentences


def _of_quantities(figures: dict[str, Any], say: Phrasebook) -> list[str]:
    sentences, names = [], loss_names(figures)
    if "quantile" in figures:
        aim, met = written("share", figures["quantile"]), written("share", figures["quantile_coverage"])
        sentences.append(say("answer_quantile", aim=aim, met=met))
    else:
        own, other = figures["model"]["mae"], figures["constants"][0]["mae"]
        sentences.append(say("answer_error", own=_roughly(own), other=_roughly(other)))
    if names and names[0] != "mae":
        own, other = (figures["loss"][whose][names[0]] for whose in ("model", "constant"))
        if own is not None and other:
            key, share = "answer_less_loss" if own <= other else "answer_more_loss", abs(1 - own / other)
            sentences.append(say(key, name=say(names[0]), share=written("share", share)))
    if ranges := figures.get("ranges"):
        aim, met, width = f"{ranges['aim']:.0%}", written("share", ranges["coverage"]), _roughly(ranges["width"])
        sentences.append(say("answer_ranges", aim=aim, met=met, width=width))
    return sentences


def how_good(evaluation: Evaluation, say: Phrasebook) -> list[str]:
    """Return the score in sentences, each beside what needs no model; and then any model that did clearly better."""
    figures = evaluation._figures
    first, *rest = _of_classes(evaluation, say) if "classes" in figures else _of_quantities(figures, say)
    rows = "on_held_out_rows" if evaluation._is_held_out else "on_given_rows"
    sentences = [say("on_training_rows" if evaluation._has_training_rows else rows, sentence=first)]
    sentences += map(printed_values.capitalised, rest)
    for n_leaves, name, figure, own in evaluation._stronger:
        rival = say("a_boosted_rival") if n_leaves is None else say("a_larger_rival", n=n_leaves)
        scores = {"other": written(name, figure, own), "own": written(name, own)}
        if name == "rmse" and own:  # the sentence above gave another kind of error, so figures alone would mislead
            scores["share"] = printed_values.percent(1 - figure / own)
        key = "answer_smaller_errors" if "share" in scores else "answer_stronger"
        sentences.append(say(key, rival=rival, name=say(name), **scores))
    return sentences


def effect_sentence(chart: Chart, say: Phrasebook) -> str:
    """Return the range of one column's effect, among the stretches that are not rare."""
    total = sum(bar.rows for bar in chart.bars)
    common = [bar for bar in chart.bars if bar.rows >= total / 50]
    bars = sorted(common if len(common) > 1 else chart.bars, key=lambda bar: bar.effect)
    low, high = bars[0], bars[-1]
    ends = {"low": low.prediction_text, "high": high.prediction_text}
    text = say("effect_range", subject=chart.subject, where_low=low.condition, where_high=high.condition, **ends)
    return printed_values.capitalised(text)


def meanings(figures: dict[str, Any], say: Phrasebook) -> list[tuple[str, str]]:
    """Return the name of each figure on the page, and what it means."""
    names = dict.fromkeys([*(name for name in FIGURES if name in figures), *loss_names(figures)])
    return [(say(name), say("deviance_means" if name.endswith("deviance") else f"{name}_means")) for name in names]
