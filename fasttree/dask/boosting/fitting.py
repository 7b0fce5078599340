"""The client's part in boosting: it shares out the rows, keeps the latest checkpoint, and starts again after a loss."""

import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from distributed import Actor, Future, wait

from fasttree.dask.boosting.member import BoostingJob, Checkpoint, Member, run_member
from fasttree.dask.boosting.messages import SECONDS_BETWEEN_CHECKS, ActorAddress, ContactLostError
from fasttree.dask.boosting.pieces import training_piece, validation_piece
from fasttree.dask.partitions import Partition
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.dask.tasks import current_client, each, shared, start
from fasttree.learn.boosting.learner import Boosted
from fasttree.learn.progress import stage_bar


def stretches(sizes: Sequence[int], threads: Sequence[int]) -> list[list[int]]:
    """Return, for each worker, the positions of some neighbouring pieces, whose rows suit its number of threads."""
    middles = (np.cumsum(sizes) - np.divide(sizes, 2)) / sum(sizes)
    owners = np.searchsorted(np.cumsum(threads) / sum(threads), middles)
    return [np.flatnonzero(owners == worker).tolist() for worker in range(len(threads))]


class ClusterBoosting:
    """One fit. An *attempt* runs on the workers that there are at its start, and ends if one of them is lost."""

    def __init__(
        self, partitions: list[Partition], validation: list[Partition], encoding: SharedEncoding, job: BoostingJob
    ) -> None:
        self.partitions = [part for part in partitions if encoding.n_rows[part.number]]
        self.validation, self.encoding, self.job = validation, encoding, job
        self.client = current_client()
        self.checkpoint: Checkpoint | None = None
        self.n_shown = 0  # stages, in the progress bar
        self.workers: set[str] = set()  # of the attempt
        self.inputs: list[Future] = []  # of its actors
        self.members: list[Future] = []  # its actors
        self.runs: list[Future] = []

    def _end_attempt(self) -> None:
        self.client.cancel(self.members)  # releasing would not do: an Actor has a future of its own
        for future in *self.inputs, *self.runs:
            future.release()
        self.workers, self.inputs, self.members, self.runs = set(), [], [], []

    def _check_workers(self) -> None:
        if lost := self.workers - set(self.client.nthreads()):
            raise ContactLostError(f"The worker {min(lost)} was lost.")

    def _results(self, futures: list[Future], meanwhile: Callable[[], None] = lambda: None) -> list[Any]:
        """Return the results of tasks that are tied to their workers, for which Dask itself would wait for ever."""
        while True:
            with suppress(TimeoutError):
                wait(futures, timeout=SECONDS_BETWEEN_CHECKS)
            self._check_workers()
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()
            if all(future.status == "finished" for future in futures):
                return self.client.gather(futures)
            meanwhile()

    def _start_members(self) -> tuple[list[Actor], list[ActorAddress]]:
        """Encode the partitions, and have each worker's actor take a stretch of them."""
        encoding, model = shared(self.encoding), shared(None if self.checkpoint is None else self.checkpoint.model)
        tasks = each(training_piece, [(*part, encoding, model) for part in self.partitions], settings=self.job.settings)
        tasks += each(validation_piece, [(*part, encoding) for part in self.validation])
        self.inputs = start([encoding, *tasks])
        sent, *pieces = self.inputs
        wait(pieces)
        for piece in pieces:
            if piece.status != "finished":
                piece.result()
        self.client.wait_for_workers(1)
        threads = self.client.nthreads()
        shares = stretches([self.encoding.n_rows[part.number] for part in self.partitions], list(threads.values()))
        taken = {worker: share for worker, share in zip(threads, shares, strict=True) if share}
        self.workers, addresses = set(taken), []
        for rank, (worker, share) in enumerate(taken.items()):
            own = [pieces[i] for i in share] + pieces[len(self.partitions) + rank :: len(taken)]
            addresses.append(ActorAddress(worker, f"boosting-member-{uuid4().hex}"))
            options = {"key": addresses[-1].key, "workers": [worker], "actor": True}
            self.members.append(self.client.submit(Member, self.job, sent, *own, **options))
        actors = self._results(self.members)
        for piece in pieces:
            piece.release()
        return actors, addresses

    def _n_trees(self) -> int:
        return 0 if self.checkpoint is None else len(self.checkpoint.model.trees)

    def _note(self, news: Checkpoint | None, advance: Callable[[float], None]) -> None:
        """Add the first member's new trees to the checkpoint."""
        if news is None:
            return
        earlier = () if self.checkpoint is None else self.checkpoint.model.trees
        self.checkpoint = news._replace(model=replace(news.model, trees=(*earlier, *news.model.trees)))
        for score in news.shown_scores[self.n_shown :]:
            advance(score)
        self.n_shown = len(news.shown_scores)

    def _attempt(self, advance: Callable[[float], None]) -> Boosted:
        actors, addresses = self._start_members()
        self.runs = [
            self.client.submit(run_member, rank, addresses, self.job, self.checkpoint, workers=[own.worker], pure=False)
            for rank, own in enumerate(addresses)
        ]
        asked = None

        def follow() -> None:
            nonlocal asked
            if asked is None or asked.done():
                if asked is not None:
                    self._note(asked.result(), advance)
                asked = actors[0].news(self._n_trees())

        boosted: Boosted = self._results(self.runs, follow)[0]
        return boosted

    def run(self) -> Boosted:
        """Return the model. It gives up if more attempts in a row than Dask allows a task add no stage."""
        job, n_failures = self.job, 0
        holds_out = job.has_validation or job.share_set_aside is not None
        with stage_bar(job.verbose, 0, job.settings.max_stages, "held-out score" if holds_out else "score") as advance:
            while True:
                n_trees = self._n_trees()
                try:
                    return self._attempt(advance)
                except BaseException as error:
                    traceback.clear_frames(error.__traceback__)  # a notebook keeps it, and the results that they name
                    is_loss = isinstance(error, ContactLostError) or not self.workers <= set(self.client.nthreads())
                    if not (is_loss and isinstance(error, Exception)):
                        raise
                    n_failures = 1 if self._n_trees() > n_trees else n_failures + 1
                    if n_failures > dask.config.get("distributed.scheduler.allowed-failures"):
                        raise RuntimeError(
                            f"Boosting lost a worker {n_failures} times in a row, without finishing a stage. The "
                            "workers may lack the memory for the table, or be unable to reach each other."
                        ) from error
                finally:
                    self._end_attempt()
