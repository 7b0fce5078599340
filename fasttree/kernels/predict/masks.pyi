from collections.abc import Sequence
from typing import Any

class MaskPlan:
    def __init__(self, trees: Sequence[Any], n_columns: int) -> None: ...
