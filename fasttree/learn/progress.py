"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fasttree.kernels.base.team import Team


@contextmanager
def progress_bar(team: Team, verbose: int, total: int, unit: str) -> Iterator[None]:
    """Show, on standard error, the work that the team finishes inside the block."""
    if not verbose:
        yield
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc="Growing", unit=unit) as bar:
        team.watch(lambda done: bar.update(min(done, total) - bar.n))
        try:
            yield
        finally:
            team.watch(None)
        bar.update(total - bar.n)


@contextmanager
def row_bar(verbose: int, title: str, total: int) -> Iterator[Callable[[int], object]]:
    """Show a reading of a scan on standard error. The block calls what it is given with each batch's rows."""
    if not verbose:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=title, unit=" rows", unit_scale=True, leave=False) as bar:
        yield bar.update


@contextmanager
def stage_bar(verbose: int, done: int, total: int, score_name: str) -> Iterator[Callable[[float], None]]:
    """Show boosting's stages on standard error. The block calls what it is given with the score of each."""
    if not verbose:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    def advance(score: float) -> None:
        bar.set_postfix({score_name: f"{score:.5g}"}, refresh=False)
        bar.update()

    with tqdm(total=total, initial=done, desc="Boosting", unit="stage") as bar:
        yield advance


@contextmanager
def share_bar(verbose: int) -> Iterator[Callable[[float], float]]:
    """Show how much of a search is done. The block, on any thread, calls what it is given with each further share of
    the work, and gets the share so far."""
    if not verbose:
        yield lambda _: 0.0
        return
    from tqdm.auto import tqdm

    def advance(share: float) -> float:
        with bar.get_lock():
            bar.update(min(share, 1 - bar.n))
        return float(bar.n)

    with tqdm(total=1.0, desc="Boosting", bar_format="{l_bar}{bar}| {elapsed}") as bar:
        yield advance
        advance(1.0)
