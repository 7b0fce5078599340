"""The boosting loop. It knows nothing of where the rows are, or of how a tree is grown on them."""

from collections.abc import Callable, Sequence
from typing import Protocol

from fasttree.learn.boosting.stopping import EarlyStopping, ScoreHistory


class Stages(Protocol):
    """Training rows, and the stages that have been grown on them."""

    def add_stage(self) -> None:
        """Grow one more stage, and add it to the raw scores of all rows, held out or not."""


def boost(
    stages: Stages,
    n_stages: int,
    histories: Sequence[ScoreHistory],
    stopping: EarlyStopping | None,
    after_stage: Callable[[], object] | None = None,
) -> bool:
    """Add up to `n_stages`, recording each history's score. Returns whether the last history stalled.

    It can be called again with the same arguments, to go on.
    """
    for history in histories:
        if not history.scores:
            history.record()
    for _ in range(n_stages):
        stages.add_stage()
        for history in histories:
            history.record()
        if after_stage is not None:
            after_stage()
        if stopping is not None and histories[-1].has_stalled(stopping):
            return True
    return False
