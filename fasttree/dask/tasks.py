"""Building Dask graphs out of pure functions, and the arrays that travel between them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from dask.delayed import Delayed, delayed
from distributed import Client, futures_of, get_client

_FAN_IN = 4  # about


def _arrays_in(holder: Any) -> Iterator[tuple[dict[str, Any], str]]:
    for name, value in vars(holder).items():
        if isinstance(value, np.ndarray):
            yield vars(holder), name
        elif is_dataclass(value):
            yield from _arrays_in(value)


class Parcel:
    """A dataclass of arrays that tells Dask its size, which decides where tasks run and what is spilled."""

    def __sizeof__(self) -> int:
        return sum(fields[name].nbytes for fields, name in _arrays_in(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for fields, name in _arrays_in(self):  # Dask unpacks arrays at any address, and kernels need them aligned
            fields[name] = np.require(fields[name], requirements="A")


def each(function: Callable[..., Any], inputs: Sequence[Sequence[Any]], **constants: Any) -> list[Delayed]:
    """A task for each of `inputs`, the arguments that may be other tasks. Dask does not look into `constants`."""
    name = f"{function.__name__}-{uuid4().hex}"
    task = delayed(partial(function, **constants), name=name, traverse=False)
    return [task(*arguments, dask_key_name=(name, i)) for i, arguments in enumerate(inputs)]


def shared(value: Any) -> Delayed:
    """A large value that each worker fetches once, however many of its tasks need it."""
    return each(_same, [()], value=value)[0]


def _same(value: Any) -> Any:
    return value


def reduce_in_order(combine: Callable[..., Any], parts: list[Delayed], **constants: Any) -> Delayed:
    """A tree of at least one call of `combine`, whose shape, and so whose rounding, depends on `len(parts)` alone."""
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


def start(tasks: Sequence[Delayed]) -> list[Delayed]:
    """Have the cluster run the tasks, and keep their results for as long as the returned handles live."""
    return list(current_client().persist(list(tasks), optimize_graph=False))


def fetch(started: Delayed) -> Any:
    return futures_of(started)[0].result()


def by_worker(finished: Sequence[Delayed]) -> list[list[int]]:
    """The positions of the results that each worker holds just now."""
    holders = current_client().who_has(futures_of(list(finished)))
    groups: dict[str, list[int]] = {}
    for position, task in enumerate(finished):
        groups.setdefault(min(holders.get(task.key, ()), default=""), []).append(position)
    return list(groups.values())


def compute(task: Delayed) -> Any:
    return fetch(start([task])[0])


@contextmanager
def naming_partition(number: int) -> Iterator[None]:
    """Row numbers in an error count from the start of a partition, so say which."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In partition {number}: {error}") from None
