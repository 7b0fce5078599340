from typing import Any

from fasttree.kernels.table.table import Table

class SplitProblem:
    def __init__(
        self, table: Table, target: Any, weights: Any, whole: bool, count_classes: bool, learner: int, limits: Any
    ) -> None: ...
    @property
    def bin_width(self) -> int: ...
