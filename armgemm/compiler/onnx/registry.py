"""The table of ONNX's operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Parameter, signature
from typing import Any, TypeVar, get_args

from ..graph import Value
from ..inference import UnsupportedError
from .nodes import OnnxNode, ValueList

# Takes the Lowering, the node and its inputs. Returns a Value, or a list of them. A Tensor in place
# of a Value says what type it has in the file.
Rule = TypeVar("Rule", bound=Callable[..., Any])


def has_type(value: Any, kind: Any) -> bool:
    """`kind` is a class, or a list of one as in list[int]."""
    if items := get_args(kind):
        return isinstance(value, list) and all(isinstance(each, items) for each in value)
    return isinstance(value, kind)


@dataclass
class Operator:
    rule: Callable[..., Any]
    # The values supported of some attributes, of which the first is the default.
    choices: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    # Its results have the types that its rule gives them. Otherwise a float32 result stands for
    # whatever type its first real input has in the file.
    sets_types: bool = False
    # The types of its attributes, if onnx does not know the operator and so cannot check them.
    attributes: dict[str, Any] | None = None

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Those of its rule that are the node's inputs."""
        return list(signature(self.rule).parameters.values())[2:]

    def check_attributes(self, node: OnnxNode) -> None:
        for name, value in node.attributes.items() if self.attributes is not None else ():
            kind = (self.attributes or {}).get(name)
            if kind is None:
                raise UnsupportedError(f"the attribute {name}")
            if not has_type(value, kind):
                raise TypeError(f"its {name} is {value!r}, but must be of type {kind.__name__}")
        for name, choices in self.choices.items():
            if node.get(name, choices[0]) not in choices:
                raise UnsupportedError(f"{name}={node.get(name)!r}")

    def check_inputs(self, inputs: Sequence[Value | None]) -> None:
        """Against the rule's annotations, which say what may be absent and what is a sequence."""
        named = [each for each in self.parameters if each.kind != each.VAR_POSITIONAL]
        if len(inputs) > len(named) == len(self.parameters):
            raise ValueError(f"it has {len(inputs)} inputs, but takes {len(named)} at most")
        for index, parameter in enumerate(named):
            kinds = get_args(parameter.annotation) or (parameter.annotation,)
            if index >= len(inputs) and parameter.default is not parameter.empty:
                continue
            if index >= len(inputs) or (inputs[index] is None and type(None) not in kinds):
                raise ValueError(f"its input {index} is missing")
            if kinds == (ValueList,) and not isinstance(inputs[index], ValueList):
                raise TypeError(f"its input {index} must be a sequence")
            if ValueList not in kinds and isinstance(inputs[index], ValueList):
                raise TypeError(f"its input {index} must be a tensor")


OPERATORS: dict[str, Operator] = {}
# Those that take sequences. Here are also the rules for a Loop or an Identity that is given one.
SEQUENCE_OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, table: dict[str, Operator] = OPERATORS, **traits: Any
) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(names, Operator(rule, **traits)))
        return rule

    return register
