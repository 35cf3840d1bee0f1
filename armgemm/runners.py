"""Runs a compiled model from any number of threads, each in a session of its own."""

import io
from typing import TYPE_CHECKING, Any, NamedTuple

from ._core import PackedModel, Session, open_model, pack_model
from .interface import Array, Port

if TYPE_CHECKING:
    from .compiler import Source

KEPT_VARIANTS = 16


class StepTime(NamedTuple):
    """One line of `Model.profile`."""

    node: str
    kernel: str
    shape: tuple[int, ...]
    seconds: float


class Runner:
    """A compiled model, with a session for each call that has run at the same time as others."""

    def __init__(self, packed: PackedModel) -> None:
        self.packed = packed
        self.idle_sessions: list[Session] = []

    def __getstate__(self) -> bytes:
        from .saving import write_model

        # Packed weights suit one instruction set only, so a pickle holds an .agm file.
        inputs, outputs, _ = self.packed.interface()
        file = io.BytesIO()
        write_model(file, self.packed, [*map(Port._make, inputs)], [*map(Port._make, outputs)], {})
        return file.getvalue()

    def __setstate__(self, contents: bytes) -> None:
        self.packed = open_model(None, contents, None)
        self.idle_sessions = []

    def run(self, inputs: list[Array], profile: list[StepTime] | None) -> list[Array]:
        # Popping and appending are atomic, so there is no lock for a fork to leave held.
        try:
            session = self.idle_sessions.pop()
        except IndexError:
            session = Session(self.packed)
        try:
            outputs = session.run(inputs, profile is not None)
            if profile is not None:
                profile += map(StepTime._make, session.profile())
            return outputs
        finally:
            self.idle_sessions.append(session)


class Variants:
    """Runs a model that can be compiled only for given inputs, as when one is a list of axes."""

    def __init__(self, source: "Source") -> None:
        self.source = source
        self.runners: list[tuple[object, Runner]] = []  # the most recently used first

    def __reduce__(self) -> tuple[Any, ...]:
        return Variants, (self.source,)

    def run(self, inputs: list[Array], profile: list[StepTime] | None) -> list[Array]:
        key = self.source.key(inputs)
        runner = next((each for known, each in self.runners if known == key), None)
        if runner is None:
            key, compiled = self.source.compile_for(inputs)
            runner = Runner(pack_model(*compiled))
        # The list is replaced whole, so threads that race lose an entry at worst.
        others = [entry for entry in self.runners if entry[1] is not runner]
        self.runners = [(key, runner), *others[: KEPT_VARIANTS - 1]]
        return runner.run(inputs, profile)

    def advice(self) -> str:
        """What to change, for one graph to serve all its inputs."""
        needs = self.source.needs
        if needs.values:
            change = f"make the inputs {sorted(needs.values)} constants"
        elif needs.sizes:
            change = "give its inputs fixed sizes"
        else:
            unranked = [port.name for port in self.source.inputs if port.shape is None]
            change = f"declare the shapes of the inputs {unranked}, in which sizes may be open"
        return f"it is compiled anew for different inputs: in its ONNX file, {change}"
