"""The messages between the workers that boost one model. They travel as calls of each other's actors."""

import asyncio
import pickle
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from distributed import Worker

from fasttree.learn.boosting.peers import Peers, Value

SECONDS_BETWEEN_CHECKS = 0.2


class ContactLostError(Exception):
    """A worker cannot be reached, or the client has let go of the actors."""


class ActorAddress(NamedTuple):
    worker: str
    key: str


class Mailbox:
    """An actor that keeps what others send it. Its methods are coroutines, so they need none of a worker's threads."""

    def __init__(self) -> None:
        self.letters: queue.SimpleQueue[tuple[int, int, bytes]] = queue.SimpleQueue()

    async def deliver(self, sender: int, turn: int, content: bytes) -> None:
        self.letters.put((sender, turn, content))


class Doubling(Peers):
    """Combines values by recursive doubling, in which each of n processes sends about log2(n) messages.

    In each step, groups of neighbours that have combined their values swap these with the next group. Where n is no
    power of two, some processes first hand their value to a neighbour, and get the result from it.
    """

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        self.turn = 0  # the number of calls of `reduce`. One process sends another at most one message in each.

    def send(self, receiver: int, value: Any) -> None:
        raise NotImplementedError

    def receive(self, sender: int) -> Any:
        raise NotImplementedError

    def reduce(self, value: Value, combine: Callable[[Any, Any], Any]) -> Value:
        self.turn += 1
        n_steps = self.size.bit_length() - 1
        n_pairs = self.size - (1 << n_steps)
        is_paired = self.rank < 2 * n_pairs
        if is_paired and self.rank % 2:
            self.send(self.rank - 1, value)
            result: Value = self.receive(self.rank - 1)
            return result
        if is_paired:
            value = combine(value, self.receive(self.rank + 1))
        place = self.rank // 2 if is_paired else self.rank - n_pairs
        for step in range(n_steps):
            other_place = place ^ (1 << step)
            other = other_place + min(other_place, n_pairs)
            self.send(other, value)
            theirs = self.receive(other)
            value = combine(value, theirs) if self.rank < other else combine(theirs, value)
        if is_paired:
            self.send(self.rank + 1, value)
        return value


class WorkerPeers(Doubling):
    """The workers that have a `Mailbox` at each of the `addresses`, as one of them sees them."""

    def __init__(self, worker: Worker, rank: int, addresses: Sequence[ActorAddress]) -> None:
        super().__init__(rank, len(addresses))
        self.worker, self.addresses = worker, addresses
        self.arrived: dict[tuple[int, int], bytes] = {}
        self.sending: list[Future[None]] = []

    def own_actor(self) -> Any:
        """Return this worker's actor. The client ends a fit by letting go of it, as it does by ending itself."""
        try:
            return self.worker.state.actors[self.addresses[self.rank].key]
        except KeyError:
            raise ContactLostError("The fit was given up.") from None

    async def _deliver(self, address: ActorAddress, letter: list[Any]) -> None:
        # This is the call that a distributed.Actor makes. That would need a client on each worker, and would wait
        # for ever for a worker that is gone.
        await self.worker.rpc(address.worker).actor_execute(actor=address.key, function="deliver", args=letter)

    def _check_contact(self) -> None:
        self.own_actor()
        for call in [call for call in self.sending if call.done()]:
            self.sending.remove(call)
            if call.cancelled() or call.exception() is not None:
                raise ContactLostError(f"The worker {self.worker.address} could not reach another: {call!r}")

    def send(self, receiver: int, value: Any) -> None:
        self._check_contact()
        letter = [self.rank, self.turn, pickle.dumps(value, pickle.HIGHEST_PROTOCOL)]
        call = self._deliver(self.addresses[receiver], letter)
        loop = self.worker.loop.asyncio_loop  # type: ignore[attr-defined]
        self.sending.append(asyncio.run_coroutine_threadsafe(call, loop))

    def receive(self, sender: int) -> Any:
        while (sender, self.turn) not in self.arrived:
            try:
                source, turn, content = self.own_actor().letters.get(timeout=SECONDS_BETWEEN_CHECKS)
                self.arrived[source, turn] = content
            except queue.Empty:
                self._check_contact()
        return pickle.loads(self.arrived.pop((sender, self.turn)))
