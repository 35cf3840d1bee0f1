"""For the rare model that can be compiled only once its inputs are there to be seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...interface import Array, Port
from ..graph import Shape


@dataclass
class Fixed:
    """What a compilation takes as given, by the inputs' names."""

    values: dict[str, Array] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)

    def key(self) -> object:
        return self.shapes, {name: (x.shape, x.tobytes()) for name, x in self.values.items()}


@dataclass(frozen=True)
class Needs:
    """What a model needs to have fixed, besides the rank of any input that declares none."""

    values: frozenset[str] = frozenset()
    sizes: bool = False  # of all inputs

    def __or__(self, other: Needs) -> Needs:
        return Needs(self.values | other.values, self.sizes or other.sizes)

    def of(self, ports: Sequence[Port], inputs: Sequence[Array]) -> Fixed:
        fixed = Fixed()
        for port, x in zip(ports, inputs, strict=True):
            if port.name in self.values:
                fixed.values[port.name] = x.copy()
            if self.sizes or port.shape is None:
                fixed.shapes[port.name] = x.shape if self.sizes else (None,) * x.ndim
        return fixed
