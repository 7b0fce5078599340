"""This tree's fits beside those of an earlier release, taking turns, as a Markdown table.

    python -m asv_benchmarks.beside_release FOLDER [WORDS...] [--cliffs] [--seconds S]

FOLDER holds the release's built `fasttree` package, and nothing else of the project, as
`pip install --no-deps --target FOLDER` leaves it.
The work is that of the asv suite, or with --cliffs that of cliffs.py.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache, partial
from multiprocessing import get_context
from pathlib import Path

import fasttree
from asv_benchmarks import cliffs
from asv_benchmarks.benchmarks import suite
from asv_benchmarks.timing import print_head, print_row, print_versions, shown

RANKING = "rank_features dense"
TURN = 0.1  # seconds. Shorter work is repeated within a turn.


@cache
def cliff_work() -> dict[str, cliffs.Work]:
    return {title: work for group in cliffs.GROUPS for title, work in group()}


def titles(of_cliffs: bool) -> list[str]:
    return list(cliff_work()) if of_cliffs else [*suite.WORK, RANKING]


def facts_of_fit(title: str, test: tuple[object, object]) -> str:
    model = suite.WORK[title][1]
    return f"{sum(tree.n_nodes for tree in model._fitted().trees):,}, {model.score(*test):.4f}"


@lru_cache(maxsize=1)
def set_up(title: str) -> tuple[Callable[[], object], Callable[[], str]]:
    """The work, and what says afterwards which model it gave."""
    warnings.simplefilter("ignore")
    if title == RANKING:
        return partial(fasttree.rank_features, *suite.dense()), str
    if title not in suite.WORK:
        return partial(cliff_work()[title], True), str
    tables, model = suite.WORK[title]
    train, test = tables()
    return partial(model.fit, *train), partial(facts_of_fit, title, test)


def take_turn(title: str) -> float:
    work, _ = set_up(title)
    best, end = float("inf"), time.perf_counter() + TURN
    while (start := time.perf_counter()) < end:
        work()
        best = min(best, time.perf_counter() - start)
    return best


def facts(title: str) -> str:
    return set_up(title)[1]()


def package_folder() -> Path:
    return Path(fasttree.__file__).resolve().parents[1]


def process_with(folder: Path) -> ProcessPoolExecutor:
    sys.path.insert(0, str(folder))  # a spawned process inherits the path
    process = ProcessPoolExecutor(1, get_context("spawn"))
    found = process.submit(package_folder).result()
    del sys.path[0]
    if found != folder:
        raise SystemExit(f"{folder} holds no fasttree package.")
    return process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", help="only the work whose title ends in one of these")
    parser.add_argument("--cliffs", action="store_true")
    parser.add_argument("--seconds", type=float, default=5, help="start no more turns after this long")
    options = parser.parse_intermixed_args()
    print_versions()
    print_head("work", "release", "now", "ratio", "nodes, score: release", "now")
    with process_with(options.folder.resolve()) as before, process_with(package_folder()) as now:
        for title in before.submit(titles, options.cliffs).result():
            if options.words and not title.endswith(tuple(options.words)):
                continue
            turns: list[list[float]] = []
            try:
                while sum(max(seconds, TURN) for turn in turns for seconds in turn) < options.seconds:
                    turns.append([side.submit(take_turn, title).result() for side in (before, now)])
            except FileNotFoundError:  # a real table is absent
                continue
            old, new = map(min, zip(*turns, strict=True))
            models = [side.submit(facts, title).result() for side in (before, now)]
            print_row(title, shown(old), shown(new), f"{old / new:.2f}", *models)


if __name__ == "__main__":
    main()
