"""The processes that boost one model together, each on a stretch of the rows. On one machine there is only one.

All run the same code, and whatever depends on all rows is combined through `Peers`, so all make the same decisions.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")


class Peers:
    """A process that is alone. A cluster overrides `reduce`, which all must call the same number of times."""

    rank = 0  # the place of this process's rows among the stretches
    size = 1

    def reduce(self, value: Value, combine: Callable[[Any, Any], Any]) -> Value:
        """Return the values of all processes, combined. `combine` is given those of the earlier rows first."""
        return value

    def sum(self, value: Value) -> Value:
        return self.reduce(value, operator.add)

    def gather(self, value: Value) -> list[Value]:
        """Return the value of each process, in order."""
        return self.sum([value])

    def before_and_total(self, count: Any) -> tuple[Any, Any]:
        """Return the sum of a count over the earlier processes, and that over all."""
        counts = self.gather(count)
        return sum(counts[: self.rank], 0 * count), sum(counts)


ALONE = Peers()


class Spread(NamedTuple):
    """What kernels/boost/grower.pyx must know of the other processes."""

    first_row: int  # the number of this table's row 0 among all rows
    n_training: int  # in all processes
    add_up: Callable[[NDArray[np.int64]], NDArray[np.int64]]
