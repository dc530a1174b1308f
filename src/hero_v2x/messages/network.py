"""The one kind of learned model: a linear map plus a small hidden layer, stored as plain numbers."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from hero_v2x.arrays import Floats
from hero_v2x.stored import Stored


class Network(Stored):
    """outputs = [1, x, tanh([1, x] hidden)] output, with each input first held to the range it was fitted on."""

    inputs: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    hidden: tuple[tuple[float, ...], ...] = ()
    """One row a hidden unit: its bias, then its weight for each input."""
    output: tuple[tuple[float, ...], ...]
    """One row an output: its bias, then its weight for each input, then for each hidden unit."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        width = len(self.inputs)
        if len(self.low) != width or len(self.high) != width:
            raise ValueError("low and high need one value for each input")
        if any(len(row) != 1 + width for row in self.hidden):
            raise ValueError(f"each row of hidden needs {1 + width} values")
        if any(len(row) != 1 + width + len(self.hidden) for row in self.output):
            raise ValueError(f"each row of output needs {1 + width + len(self.hidden)} values")
        return self

    def require(self, inputs: tuple[str, ...], outputs: int) -> Self:
        """Raise unless this network has these inputs and this many outputs."""
        if self.inputs != inputs or len(self.output) != outputs:
            raise ValueError(f"needs {outputs} output(s) from the inputs {', '.join(inputs)}")
        return self

    def __call__(self, x: Floats) -> Floats:
        """(n, inputs) to (n, outputs)."""
        low, high, bias, first, second = self._arrays
        y = np.minimum(np.maximum(x, low), high) @ first + bias
        units = len(self.hidden)
        result: Floats = y[:, units:] + np.tanh(y[:, :units]) @ second
        return result

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        width = 1 + len(self.inputs)
        output = np.array(self.output)
        first = np.vstack((np.reshape(self.hidden, (-1, width)), output[:, :width])).T
        return (
            np.array(self.low),
            np.array(self.high),
            first[0].copy(),
            first[1:].copy(),
            output[:, width:].T.copy(),
        )


def sigmoid(logit: Floats) -> Floats:
    """The probability with these log-odds."""
    return 0.5 + 0.5 * np.tanh(logit / 2)
