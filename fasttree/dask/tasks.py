"""Building Dask graphs out of pure functions, and the arrays that travel between them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, Future, get_client

from fasttree.data.messages import Message, message_of

_FAN_IN = 4  # about so many parts are combined by one task

Handle = Delayed | Future  # of a task, before and after it is started


def _arrays_in(holder: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the container and key of each array in a dataclass or a list, or in those that it holds."""
    fields = holder if isinstance(holder, list) else vars(holder)
    for name, value in enumerate(fields) if isinstance(fields, list) else fields.items():
        if isinstance(value, np.ndarray):
            yield fields, name
        elif is_dataclass(value) or isinstance(value, list):
            yield from _arrays_in(value)


class Payload:
    """A dataclass of arrays that tells Dask its size, which decides where tasks run and what is spilled."""

    def __sizeof__(self) -> int:
        return sum(fields[name].nbytes for fields, name in _arrays_in(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for fields, name in _arrays_in(self):  # Dask unpacks arrays at any address, and kernels need them aligned
            fields[name] = np.require(fields[name], requirements="A")


def _reference(argument: Any) -> Any:
    if isinstance(argument, Delayed):
        return TaskRef(argument.key)
    return argument if isinstance(argument, Future) else DataNode(None, argument)


def _one_of_each_layer(arguments: Iterable[Any]) -> list[Any]:
    return list({task.__dask_layers__(): task for task in arguments if isinstance(task, Delayed)}.values())


def graph_of(name: str, layer: dict[Any, Any], arguments: Iterable[Any] = ()) -> HighLevelGraph:
    """Return a graph with a layer of tasks on top of those among their arguments."""
    return HighLevelGraph.from_collections(name, layer, _one_of_each_layer(arguments))


def each(function: Callable[..., Any], inputs: Sequence[Sequence[Any]], **constants: Any) -> list[Delayed]:
    """Return a task for each of `inputs`, the arguments that may be other tasks. Dask does not look into `constants`.

    The tasks share one layer: `dask.delayed` would make a graph for each, which takes longer than a small task.
    """
    name, call = f"{function.__name__}-{uuid4().hex}", partial(function, **constants)
    layer = {(name, i): Task((name, i), call, *map(_reference, arguments)) for i, arguments in enumerate(inputs)}
    graph = graph_of(name, layer, chain.from_iterable(inputs))
    return [Delayed(key, graph, layer=name) for key in layer]


def shared(value: Any) -> Delayed:
    """Return a task for a large value, which each worker fetches once, however many of its tasks need it."""
    return each(_same, [()], value=value)[0]


def _same(value: Any) -> Any:
    return value


def reduce_in_order(combine: Callable[..., Any], parts: list[Delayed], **constants: Any) -> Delayed:
    """Return a tree of one or more calls of `combine`. Its shape, and so its rounding, depends on `len(parts)` only."""
    while True:
        n_groups = max(1, round(len(parts) / _FAN_IN))
        ends = [len(parts) * i // n_groups for i in range(n_groups + 1)]
        parts = each(combine, [parts[first:end] for first, end in pairwise(ends)], **constants)
        if n_groups == 1:
            return parts[0]


def current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise RuntimeError(
            "There is no Dask client. Connect to a cluster first, with distributed.Client(address), or start one on "
            "this machine with distributed.Client()."
        ) from None


def start(tasks: Sequence[Handle]) -> list[Future]:
    """Have the cluster run the tasks, and keep their results for as long as the returned futures live."""
    graph = HighLevelGraph.merge(*(task.dask for task in _one_of_each_layer(tasks)))
    keys = [task.key for task in tasks if isinstance(task, Delayed)]
    started = iter(current_client().get(graph.to_dict(), keys, sync=False))
    return [next(started) if isinstance(task, Delayed) else task for task in tasks]


def by_worker(finished: list[Future]) -> list[list[int]]:
    """Return, for each worker, the positions of the results that it holds just now."""
    holders = current_client().who_has(finished)
    groups: dict[str, list[int]] = {}
    for position, task in enumerate(finished):
        groups.setdefault(min(holders.get(task.key, ()), default=""), []).append(position)
    return list(groups.values())


def compute(task: Delayed) -> Any:
    return start([task])[0].result()


@contextmanager
def naming_partition(number: int | str) -> Iterator[None]:
    """Put the partition's number in front of an error, whose row numbers count from the partition's start."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(Message("In partition {number}: {said}", number=number, said=message_of(error))) from None
