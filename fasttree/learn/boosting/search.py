"""A race between some settings, on the same bins and folds, and the blend of them that has the least held-out loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.learn.boosting.loop import boost
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.rows import ScoredRows
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import LocalStages, RowSplit
from fasttree.learn.boosting.stopping import EarlyStopping, ScoreHistory

_FEWEST_STAGES_A_ROUND = 8
_FEWEST_STAGES = 24  # some patterns show only after a few
_ROUND_SHARE = 0.1  # of the stages so far
_STALLING = EarlyStopping(patience=3, tolerance=2e-4)  # in rounds
_ROUNDS_BACK = 7  # about half the stages
_MOST_ROWS_A_THREAD = 200_000


def add_stages(runs: Sequence[LocalStages], counts: Sequence[int], team: Team, on_stage: Callable[[], object]) -> None:
    """Add so many stages to each of some models. Each has a thread to itself, unless they are few or large."""

    def advance(number: int, own_team: Team) -> None:
        runs[number].team = own_team
        try:
            boost(runs[number], counts[number], [], None, on_stage)
        finally:
            runs[number].team = team

    if len(runs) >= team.size and runs[0].n_training <= _MOST_ROWS_A_THREAD:
        team.map(advance, len(runs))
    else:
        for number in range(len(runs)):
            advance(number, team)


class Trial:
    """One setting, boosted on all folds in step. It keeps no trees, but the held-out raw scores of its best round."""

    def __init__(
        self, problem: BoostingProblem, settings: BoostingSettings, splits: Sequence[RowSplit], seed: int, team: Team
    ) -> None:
        self.settings = settings
        self.runs = [problem.begin(settings, split, seed + fold, team)[1] for fold, split in enumerate(splits)]
        self.loss = self.runs[0].loss_for_residuals()  # every round is judged by the same
        self.weight = sum(run.rows.weight_of(run.split.held_out) for run in self.runs)
        self.history = ScoreHistory(self._score, self.runs[0].loss_size)
        self.n_stages = self.best_n_stages = 0
        self.best_raw = np.empty((0, 0))
        self.end_round(0)

    def _score(self) -> float:
        totals = [run.rows.scores.total_loss(self.loss, run.split.held_out, run.team) for run in self.runs]
        return -sum(totals) / self.weight

    def end_round(self, n_stages: int) -> None:
        self.n_stages += n_stages
        self.history.record()
        if self.history.best_stage(0) == len(self.history.scores) - 1:
            self.best_n_stages = self.n_stages
            held_out = [run.rows.raw[:, run.split.held_out] for run in self.runs]
            self.best_raw = np.ascontiguousarray(np.hstack(held_out))
        for run in self.runs:
            run.forget_trees()

    def is_over(self) -> bool:
        if self.n_stages >= self.settings.max_stages:
            return True
        return self.n_stages >= _FEWEST_STAGES and self.history.has_stalled(_STALLING)

    def can_reach(self, score: float) -> bool:
        """Tell whether gaining twice as much again as in its last half would bring it to this score."""
        scores = self.history.scores
        if len(scores) <= _ROUNDS_BACK + 2:  # the first three rounds make one
            return True
        return max(scores) + 2 * (max(scores) - scores[-1 - _ROUNDS_BACK]) >= score


def _next_round(n_stages: int) -> int:
    """Return the stages of the round after so many. The first are short, as a weak signal is soon overfitted."""
    if n_stages < _FEWEST_STAGES_A_ROUND:
        return max(n_stages, 2)
    return max(int(_ROUND_SHARE * n_stages), _FEWEST_STAGES_A_ROUND)


def race(trials: Sequence[Trial], team: Team, on_stages: Callable[[int], object]) -> None:
    """Boost each trial until it stalls, reaches its most stages, or is too far behind the best to catch up."""
    running = list(trials)
    while running:
        n_stages = min(_next_round(running[0].n_stages), running[0].settings.max_stages - running[0].n_stages)
        runs = [run for trial in running for run in trial.runs]
        add_stages(runs, [n_stages] * len(runs), team, lambda: None)
        for trial in running:
            trial.end_round(n_stages)
        on_stages(n_stages)
        best = max(max(trial.history.scores) for trial in trials)
        for trial in running:
            if trial.is_over() or not trial.can_reach(best):
                trial.runs = []
        running = [trial for trial in running if trial.runs]


@dataclass(frozen=True, eq=False)
class Blend:
    shares: NDArray[np.float64]  # of each trial, in the raw score
    raw: NDArray[np.float64]  # of the held-out rows
    loss: float  # their mean loss, in the units of the trials' scores


def best_blend(trials: Sequence[Trial], held_out: ScoredRows, n_picks: int, team: Team) -> Blend:
    """Pick the best trial, and then again and again the one whose raw scores most improve the mean of those picked.

    A trial may be picked several times (Caruana and others, 2004). `held_out` has the rows of all folds in turn.
    """
    loss, weight = trials[0].loss, held_out.weight_of(None)

    def loss_of(raw: NDArray[np.float64]) -> float:
        return held_out.total_loss_at(raw, loss, team) / weight

    picks, total_raw = np.zeros(len(trials)), np.zeros(held_out.raw.shape)
    best = Blend(picks, total_raw, np.inf)
    for n_picked in range(1, n_picks + 1):
        losses = np.nan_to_num([loss_of((total_raw + trial.best_raw) / n_picked) for trial in trials], nan=np.inf)
        pick = int(losses.argmin())
        picks[pick] += 1
        total_raw += trials[pick].best_raw
        if n_picked == 1 or losses[pick] < best.loss:
            best = Blend(picks / n_picked, total_raw / n_picked, float(losses[pick]))
    return best
