"""The progress bar."""

from collections.abc import Iterator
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
