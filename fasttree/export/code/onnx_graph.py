"""Building an ONNX graph, one operator at a time."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

import fasttree
from fasttree.export.given import optional_package

ML = "ai.onnx.ml"
_OPSETS = {"": 18, ML: 4}
_IR_VERSION = 9


class Graph:
    def __init__(self, names: list[str]) -> None:
        self.onnx = optional_package("onnx", "onnx")
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        prefix = "_"  # for inner values, which share a namespace with the columns
        while any(name.startswith(prefix) for name in names):
            prefix += "_"
        self._names = (f"{prefix}{number}" for number in count())

    def add(self, operator: str, *inputs: str, domain: str = "", name: str | None = None, **attributes: Any) -> str:
        name = name or next(self._names)
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self.onnx.numpy_helper.from_array(value)
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        return self.add("Constant", value=np.array(value, dtype=dtype))

    def required(self, is_wrong: str, value: str, fault: str) -> str:
        """Return the doubles in `value`, by way of a step that fails if any `is_wrong`.

        ONNX cannot raise, but an index out of range is an error, in which runtimes quote the step's name: `fault`.
        """
        one = self.add("Gather", self.constant([1], np.float64), self.cast(is_wrong, np.int64))
        self.nodes[-1].name = fault
        return self.add("Mul", value, one)

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def _type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _declared(self, name: str, dtype: Any, *shape: int | str | None) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def input(self, name: str, dtype: Any, *widths: int) -> str:
        self.inputs.append(self._declared(name, dtype, "rows", *widths))
        return name

    def output(self, name: str, value: str, dtype: Any, *widths: int) -> None:
        self.add("Identity", value, name=name)
        self.outputs.append(self._declared(name, dtype, "rows", *widths))

    def loop(self, start: str, most: int, step: Callable[[str], tuple[str, str]]) -> str:
        """Update an integer matrix up to `most` times. `step` gives whether to go on, and the next matrix."""
        outer, self.nodes = self.nodes, []
        turn, going, before = (next(self._names) for _ in range(3))
        go_on, after = step(before)
        body = self.onnx.helper.make_graph(
            self.nodes,
            "step",
            [self._declared(turn, np.int64), self._declared(going, bool), self._declared(before, np.int64, None, None)],
            [self._declared(go_on, bool), self._declared(after, np.int64, None, None)],
        )
        self.nodes = outer
        return self.add("Loop", self.constant(most), self.constant(True, bool), start, body=body)

    def serialised(self) -> bytes:
        helper = self.onnx.helper
        return helper.make_model(
            helper.make_graph(self.nodes, "fasttree", self.inputs, self.outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="fasttree",
            producer_version=fasttree.__version__,
        ).SerializeToString()
