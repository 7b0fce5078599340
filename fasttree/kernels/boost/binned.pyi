from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from fasttree.kernels.base.team import Team

LANES_A_PANEL: int

def interleaved(lanes: Sequence[NDArray[Any]], team: Team) -> NDArray[Any]: ...

class BinnedTable:
    def __init__(
        self,
        codings: Sequence[Any],
        panels: Sequence[tuple[NDArray[Any], Sequence[Any]]],
        n_rows: int,
        most_copies: int,
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_bins(self) -> int: ...
