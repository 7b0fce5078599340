"""One worker's part in a fit: an actor that holds a stretch of the rows, and the task that boosts on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker, secede
from numpy.typing import NDArray

from fasttree.dask.boosting.messages import ActorAddress, Mailbox, WorkerPeers
from fasttree.dask.boosting.pieces import TrainingPiece, ValidationPiece
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.learn.boosting.binned import BinnedColumns, make_table
from fasttree.learn.boosting.learner import Boosted, up_to_best_stage
from fasttree.learn.boosting.loop import boost
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.boosting.stopping import EarlyStopping
from fasttree.learn.boosting.watching import Watcher
from fasttree.learn.dataset import Dataset
from fasttree.learn.holdout import set_aside_in_stretch
from fasttree.model.model import Model


@dataclass(frozen=True, eq=False)
class BoostingJob:
    settings: BoostingSettings
    seed: int
    stopping: EarlyStopping | None
    share_set_aside: float | None
    has_validation: bool
    verbose: int


class Checkpoint(NamedTuple):
    """All that a fit needs to go on after some stages."""

    model: Model
    scores: list[list[float]]  # of each history
    shown_scores: list[float]  # the last of those in the user's units, after each stage


def _joined(arrays: Sequence[Any], axis: int = 0) -> Any:
    return None if arrays[0] is None else np.concatenate(arrays, axis)


def _validation_rows(encoding: SharedEncoding, pieces: Sequence[ValidationPiece]) -> Dataset:
    if not pieces:
        return encoding.without_rows()
    rows = encoding.dataset(Source(_joined([p.values for p in pieces])), _joined([p.y for p in pieces]))
    return replace(rows, weights=_joined([piece.weights for piece in pieces]))


class Member(Mailbox):
    """It joins neighbouring pieces into one table, after which Dask lets go of them."""

    def __init__(self, job: BoostingJob, encoding: SharedEncoding, *pieces: TrainingPiece | ValidationPiece) -> None:
        super().__init__()
        own = [piece for piece in pieces if isinstance(piece, TrainingPiece)]
        schema = reduce(Schema.including, [piece.schema for piece in own])
        codes = [_joined(column) for column in zip(*(piece.codes for piece in own), strict=True)]
        self.problem = BoostingProblem(
            make_table(BinnedColumns(schema, encoding.codings(job.settings.guard_levels), codes), Team(1)),
            schema,
            _joined([piece.y for piece in own]),
            encoding.classes,
            _joined([piece.weights for piece in own]),
            _joined([piece.offsets for piece in own]),
        )
        self.raw: NDArray[np.float64] = _joined([piece.raw for piece in own], axis=1)
        self.validation = _validation_rows(encoding, [piece for piece in pieces if isinstance(piece, ValidationPiece)])
        self.checkpoint: Checkpoint | None = None

    async def news(self, n_known_trees: int) -> Checkpoint | None:
        """Return the latest checkpoint without the trees that the client has, or None if it has them all."""
        latest = self.checkpoint
        if latest is None or len(latest.model.trees) <= n_known_trees:
            return None
        return latest._replace(model=replace(latest.model, trees=latest.model.trees[n_known_trees:]))


def _row_split(problem: BoostingProblem, job: BoostingJob) -> RowSplit:
    if job.share_set_aside is None:
        return RowSplit()
    labels = problem.y[:, 0] if problem.classes else np.zeros(len(problem.y), dtype=np.uint8)
    counts = np.bincount(labels, minlength=len(problem.classes[0]) if problem.classes else 1)
    before, totals = problem.peers.before_and_total(counts)
    return RowSplit.of(set_aside_in_stretch(labels, before, totals, job.share_set_aside, job.seed))


def _boost(member: Member, peers: WorkerPeers, job: BoostingJob, start: Checkpoint | None, team: Team) -> Boosted:
    problem, stopping = member.problem, job.stopping
    problem = replace(problem, peers=peers, schema=peers.reduce(problem.schema, Schema.including))
    earlier = None if start is None else (start.model, member.raw)
    model, stages = problem.begin(job.settings, _row_split(problem, job), job.seed, team, earlier)
    watcher = Watcher(model, stages)
    histories = []
    if stopping or job.verbose:
        histories = watcher.histories(member.validation if job.has_validation else None)
    n_stages = job.settings.max_stages - stages.n_earlier
    if start is not None:
        for history, scores in zip(histories, start.scores, strict=True):
            history.scores = list(scores)
        if stopping is not None and histories[-1].has_stalled(stopping):
            n_stages = 0

    def after_stage() -> None:
        peers.own_actor()  # a worker that is alone sends nothing, and would not notice that the fit was given up
        if peers.rank == 0:
            shown = histories[-1].in_users_units()[1:].tolist() if job.verbose else []
            member.checkpoint = Checkpoint(watcher.model_so_far(), [list(each.scores) for each in histories], shown)

    boost(stages, n_stages, histories, stopping, after_stage)
    return up_to_best_stage(watcher.model_so_far(), 0, histories if stopping else [])


def run_member(rank: int, addresses: list[ActorAddress], job: BoostingJob, start: Checkpoint | None) -> Boosted | None:
    """Boost together with the other members, from any checkpoint. The first of them returns the result."""
    worker = get_worker()
    peers = WorkerPeers(worker, rank, addresses)
    secede()  # or two fits could each wait for a thread that the other holds
    with Team(worker.state.nthreads) as team:
        boosted = _boost(peers.own_actor(), peers, job, start, team)
    return boosted if rank == 0 else None
