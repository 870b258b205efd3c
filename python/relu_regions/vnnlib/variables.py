"""The inputs and outputs that a file declares."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from relu_regions.vnnlib.syntax import Form

_NUMBERED = re.compile(r"([XY])_(0|[1-9][0-9]{0,17})")
_INDEXED = re.compile(r"([^\[]+)(?:\[((?:[0-9]{1,18}(?:,[0-9]{1,18})*)?)\])?")


class Variable(NamedTuple):
    """An entry of the flattened input or output."""

    is_output: bool
    position: int


@dataclass
class Variables:
    """Version 1 declares scalars named X_i and Y_i. Version 2 declares a network with one tensor at each end."""

    _scalars: dict[str, Variable] = field(default_factory=dict)
    _tensors: dict[str, tuple[bool, tuple[int, ...]]] = field(default_factory=dict)

    def declare_scalar(self, form: Form) -> None:
        """Take `(declare-const X_0 Real)` or `(declare-fun X_0 () Real)`."""
        words = [item.word for item in form.items[1:] if item.word or item.items]
        if len(words) != 2 or words[1] != "Real" or self._tensors or not (name := _NUMBERED.fullmatch(words[0])):
            raise form.error("declare inputs as (declare-const X_0 Real), and outputs as (declare-const Y_0 Real)")
        self._scalars[words[0]] = Variable(name[1] == "Y", int(name[2]))

    def declare_network(self, form: Form) -> None:
        """Take `(declare-network f (declare-input X float32 [1, 5]) (declare-output Y float32 [1, 2]))`."""
        ends = form.items[2:]
        if self._tensors or self._scalars or [end.head for end in ends] != ["declare-input", "declare-output"]:
            raise form.error("only a property of one network, with one input and one output, can be read")
        for is_output, end in enumerate(ends):
            if len(end.items) < 3 or not (kind := _INDEXED.fullmatch(end.items[2].word)) or 0 in _integers(kind[2]):
                raise end.error(f"expected a name, a type and a shape, as in ({end.head} X float32 [1, 5])")
            self._tensors[end.items[1].word] = bool(is_output), _integers(kind[2])

    def find(self, form: Form) -> Variable:
        """The variable that a word names."""
        if form.word in self._scalars:
            return self._scalars[form.word]
        name = _INDEXED.fullmatch(form.word)
        if not name or name[1] not in self._tensors:
            raise form.error(f"{form} is neither a decimal number nor a declared variable")
        (is_output, shape), index = self._tensors[name[1]], _integers(name[2])
        if len(index) != len(shape) or any(entry >= size for entry, size in zip(index, shape, strict=True)):
            raise form.error(f"{form} is outside the declared shape, {list(shape)}")
        return Variable(is_output, sum(entry * math.prod(shape[axis + 1 :]) for axis, entry in enumerate(index)))

    def shape(self, *, of_output: bool) -> tuple[int, ...]:
        """The shape of the input or the output."""
        for is_output, shape in self._tensors.values():
            if is_output == of_output:
                return shape or (1,)
        positions = {variable.position for variable in self._scalars.values() if variable.is_output == of_output}
        if missing := set(range(len(positions))) - positions:
            raise ValueError(
                f"{'XY'[of_output]}_{min(missing)} is not declared; number the variables from 0, with no gap"
            )
        return (len(positions),)


def _integers(text: str | None) -> tuple[int, ...]:
    return tuple(map(int, text.split(","))) if text else ()
