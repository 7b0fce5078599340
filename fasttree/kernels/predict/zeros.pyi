from collections.abc import Sequence
from typing import Any

class SparsePlan:
    def __init__(self, trees: Sequence[Any], n_columns: int) -> None: ...
