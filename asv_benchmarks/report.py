"""Writes the tables of docs/benchmarks.md from asv's saved results.

    python -m asv_benchmarks.report

Runs may be partial: the newest result of each benchmark and set of parameters counts. So peers can be measured once,
and fasttree again after each change. A row without its results is left out.
"""

import json
import re
from ast import literal_eval
from collections.abc import Callable, Iterator
from itertools import product
from math import isnan, nan
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

from asv_benchmarks.benchmarks import auto_boosting, boosting, cluster, files, tables, trees

RESULTS = Path(__file__).parent / ".asv" / "results"
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
BETWEEN_MARKS = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

Rows = Iterator[list[str]]  # the heading first


class Results:
    """The newest value of each benchmark and set of parameters, among the results of one machine."""

    def __init__(self, folder: Path) -> None:
        paths = [path for path in folder.glob("*/*.json") if path.name != "machine.json"]
        machines = {path.parent.name for path in paths}
        if not machines:
            raise SystemExit(f"{folder} holds no results. With --python=same, asv saves them given --set-commit-hash.")
        if len(machines) > 1:
            raise SystemExit(f"{folder} mixes the machines {sorted(machines)}, whose times cannot be compared.")
        runs = []
        for path in paths:
            saved = json.loads(path.read_text(encoding="utf-8"))
            for name, cells in saved["results"].items():
                runs.append({"name": name, **dict(zip(saved["result_columns"], cells, strict=False))})
        self._values: dict[tuple[Any, ...], float] = {}
        for run in sorted(runs, key=lambda run: run["started_at"]):
            _, group, method = run["name"].split(".")
            for parameters, value in zip(product(*run["params"]), run["result"] or [], strict=False):
                if value is not None and not isnan(value):  # failed, and skipped
                    self._values[group, method.removeprefix("track_"), *map(literal_eval, parameters)] = value

    def of(self, group: str) -> Callable[..., float]:
        """Return a function of a figure's name and the parameters, which gives NaN for what was not measured."""
        return lambda *key: self._values.get((group, *key), nan)


def shown(value: float, spec: str, unit: str = "") -> str:
    """Return the value as a cell, which is empty for NaN."""
    return "" if isnan(value) else format(value, spec).rstrip(".") + unit


def duration(seconds: float) -> str:
    if seconds >= 0.1:
        return shown(seconds, "#.3g" if seconds < 999 else ",.0f", " s")
    if seconds >= 1e-4:
        return shown(seconds * 1e3, "#.3g", " ms")
    return shown(seconds * 1e6, "#.3g", " µs")


def ratio(value: float) -> str:
    return "" if isnan(value) else f"**{value:.{0 if value >= 20 else 1}f}**"


def joined(*cells: str) -> str:
    return "; ".join(filter(None, cells))


def least(values: list[float]) -> float:
    return min((value for value in values if not isnan(value)), default=nan)


def default_boosting(results: Results) -> Rows:
    figure = results.of("Defaults")
    others = ["fasttree", "LightGBM", "XGBoost"]

    def over_catboost(name: str, table: str, library: str) -> float:
        return figure(name, table, library) / figure(name, table, "CatBoost")

    def row(table: str) -> list[str]:
        own = joined(shown(figure("loss", table, "CatBoost"), "#.4g"), duration(figure("seconds", table, "CatBoost")))
        losses = [shown(over_catboost("loss", table, library) - 1, "+.1%") for library in others]
        times = [duration(figure("seconds", table, library)) for library in others]
        return [f"`{table}`", own, *map(joined, losses, times)]

    def mean_row(title: str, names: list[str]) -> list[str]:
        cells = []
        for library in others:
            losses = [over_catboost("loss", table, library) for table in names]
            if any(map(isnan, losses)):
                cells.append("")
                continue
            time = geometric_mean(over_catboost("seconds", table, library) for table in names)
            wins = sum(loss < 1 for loss in losses)
            cells.append(f"**{geometric_mean(losses) - 1:+.1%}**; {time:.2f} times; wins {wins}")
        return [f"**{title}**", "", *cells]

    yield ["table", "CatBoost", "`AutoBoosting`", "LightGBM", "XGBoost"]
    yield from map(row, tables.NOT_TUNED_ON)
    yield mean_row(f"these {len(tables.NOT_TUNED_ON)}, not tuned on", tables.NOT_TUNED_ON)
    yield from map(row, tables.TUNED_ON)
    yield mean_row(f"these {len(tables.TUNED_ON)}, tuned on", tables.TUNED_ON)
    yield mean_row(f"all {len(tables.SUITE)}", tables.SUITE)
    yield from map(row, tables.LARGE)


def ranges(results: Results) -> Rows:
    figure = results.of("Ranges")
    formats = {"coverage": ".1f", "width": ".2f", "interval_score": ".2f"}
    columns = list(product(auto_boosting.COVERAGES, formats))

    def row(title: str, names: list[str]) -> list[str]:
        means = [fmean(figure(f"{name}_{percent}", table, "fasttree") for table in names) for percent, name in columns]
        return [title, *(shown(mean, formats[name]) for mean, (_, name) in zip(means, columns, strict=True))]

    yield ["table", *(f"{percent}%: {name.replace('_', ' ')}" for percent, name in columns)]
    for table in tables.SUITE_QUANTITIES:
        yield row(f"`{table}`", [table])
    yield row("**mean**", tables.SUITE_QUANTITIES)


def small_trees(results: Results) -> Rows:
    figure = results.of("SmallTrees")
    methods = {
        "AutoTree": "`AutoTree`",
        "pruned": "pruned",
        "rpart": "rpart",
        "greedy": "greedy, 16",
        "lookahead": "lookahead, 16",
    }

    def means(name: str, names: list[str]) -> list[float]:
        return [fmean(figure(name, table, method) for table in names) for method in methods]

    yield ["mean of", *methods.values()]
    for title, names in (
        ("small tables not tuned on", tables.SMALL_NOT_TUNED_ON),
        ("small tables tuned on", tables.SMALL_TUNED_ON),
        ("tables of the suite", tables.SUITE),
    ):
        scores = [shown(mean, ".1f") for mean in means("score", names)]
        leaves = [shown(mean, ".0f", " leaves") for mean in means("leaves", names)]
        yield [f"{len(names)} {title}: accuracy or R²", *map(joined, scores, leaves)]
        two_classes = [table for table in names if not isnan(figure("auc", table, "greedy"))]
        if two_classes:
            aucs = [shown(mean, ".1f") for mean in means("auc", two_classes)]
            yield [f"the {len(two_classes)} of two classes among them: AUC", *aucs]
    yield ["time to fit a table of the suite", *map(duration, means("seconds", tables.SUITE))]


def _fastest_peer(figure: Callable[..., float], name: str, table: str) -> float:
    return least([figure(name, table, library) for library in boosting.LIBRARIES if library != "fasttree"])


def boosting_fits(results: Results) -> Rows:
    figure = results.of("Boosting")
    names, libraries = boosting.Boosting.params
    yield ["table", *libraries, "ratio"]
    for table in names:
        times = [duration(figure("seconds", table, library)) for library in libraries]
        losses = [shown(figure("loss", table, library), "#.4g") for library in libraries]
        speed_up = _fastest_peer(figure, "seconds", table) / figure("seconds", table, "fasttree")
        yield [f"`{table}`", *map(joined, times, losses), ratio(speed_up)]


def boosting_controls(results: Results) -> Rows:
    figure, plain = results.of("Controls"), results.of("Boosting")
    yield ["with", "time; loss", "over our time above"]
    for control, (table, _) in boosting.CONTROLS.items():
        seconds = figure("seconds", control)
        cell = joined(duration(seconds), shown(figure("loss", control), "#.4g"))
        yield [f"`{control}` on `{table}`", cell, shown(seconds / plain("seconds", table, "fasttree"), ".2f")]


def boosting_prediction(results: Results) -> Rows:
    figure = results.of("Boosting")
    libraries = list(boosting.LIBRARIES)
    yield ["work", *libraries]
    for table in "dense", "regression", "covertype_100k":
        yield [f"predict `{table}`", *(duration(figure("predict", table, library)) for library in libraries)]
    yield ["predict one row of `dense`", *(duration(figure("predict_row", "dense", library)) for library in libraries)]
    for table in "dense", "noisy":
        yield [f"memory to fit `{table}`", *(shown(figure("memory", table, library), ".2f") for library in libraries)]


def exact_trees(results: Results) -> Rows:
    figure = results.of("Trees")

    def cell(work: str, library: str) -> str:
        return joined(duration(figure("seconds", work, library)), shown(figure("score", work, library), ".1f"))

    def speed_up(name: str, work: str, peer: str) -> float:
        return figure(name, work, peer) / figure(name, work, "fasttree")

    yield ["work", "table", "fasttree", "peer", "ratio", "ratio to predict", "our memory"]
    for (work, (table, _, _)), peer in product(trees.WORK.items(), ["scikit-learn", "XGBoost"]):
        if not cell(work, "fasttree"):
            continue
        ratios = [ratio(speed_up("seconds", work, peer)), shown(speed_up("predict", work, peer), ".1f")]
        if peer == "scikit-learn":
            memory = shown(figure("memory", work, "fasttree"), ".1f")
            yield [work, f"`{table}`", cell(work, "fasttree"), cell(work, peer), *ratios, memory]
        elif cell(work, peer):
            yield [f"the same, beside {peer}'s exact method", "", "", cell(work, peer), *ratios, ""]


def streaming(results: Results) -> Rows:
    figure = results.of("Streaming")
    sizes, ways = files.Streaming.params
    yield ["rows", *(f"`{way}`" for way in ways)]
    for millions in sizes:
        times = [duration(figure("seconds", millions, way)) for way in ways]
        peaks = [shown(figure("peak", millions, way) / 1e9, ".2f", " GB") for way in ways]
        yield [f"{millions} million", *map(joined, times, peaks)]


def cluster_fits(results: Results) -> Rows:
    figure = results.of("Cluster")
    sizes, _ = cluster.Cluster.params
    yield ["fit", *(f"{rows // 10**6} million rows" for rows in sizes)]
    for on_cluster in cluster.ON_CLUSTER:
        for fit in on_cluster, f"{on_cluster}, one process":
            times = [duration(figure("seconds", rows, fit)) for rows in sizes]
            losses = [shown(figure("loss", rows, fit), "#.4g") for rows in sizes]
            yield [fit, *map(joined, times, losses)]


def small_workers(results: Results) -> Rows:
    figure = results.of("SmallWorkers")
    memory = {"size": "the files", "worker_peak": "a worker's peak", "client_rise": "rise of client and scheduler"}
    yield ["rows", "time", *memory.values()]
    for millions in cluster.SmallWorkers.params[0]:
        megabytes = [shown(figure(name, millions) / 1e6, ",.0f", " MB") for name in memory]
        yield [f"{millions} million", duration(figure("seconds", millions)), *megabytes]


def other_work(results: Results) -> Rows:
    yield ["work", "fasttree", "peer"]
    for title, group, peer in (
        ("`read_table` on a million rows of numbers, dates and text, beside `pyarrow.csv`", "ReadCsv", "pyarrow"),
        ("`shap_values` of 100 rows in 50 trees of depth 10, beside `shap`, on one thread", "Shap", "shap"),
    ):
        yield [title, *(duration(results.of(group)("seconds", library)) for library in ("fasttree", peer))]


TABLES = {
    table.__name__: table
    for table in (
        default_boosting,
        ranges,
        small_trees,
        boosting_fits,
        boosting_controls,
        boosting_prediction,
        exact_trees,
        streaming,
        cluster_fits,
        small_workers,
        other_work,
    )
}


def markdown(rows: Rows) -> str:
    heading, *body = rows
    lines = [f"| {' | '.join(row)} |\n" for row in [heading, *body] if any(row[1:])]
    lines.insert(1, "|---" * len(heading) + "|\n")
    return "".join(lines)


def main() -> None:
    results = Results(RESULTS)
    page = PAGE.read_text(encoding="utf-8")
    page = BETWEEN_MARKS.sub(lambda marks: marks[1] + markdown(TABLES[marks[2]](results)) + marks[3], page)
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
