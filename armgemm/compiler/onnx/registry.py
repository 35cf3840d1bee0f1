"""The table of ONNX's operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from types import NoneType
from typing import Any, NamedTuple, TypeVar, get_args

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


class Input(NamedTuple):
    kinds: tuple[type, ...]  # of Value, ValueList and NoneType
    has_default: bool
    takes_the_rest: bool


@dataclass
class Operator:
    rule: Callable[..., Any]
    # The values supported of some attributes, of which the first is the default.
    choices: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    # Its results have the types that its rule gives them. Otherwise a float32 result stands for
    # whatever type its first real input has in the file.
    sets_types: bool = False
    is_random: bool = False  # so two nodes that are alike give different results
    # The types of its attributes, if onnx does not know the operator and so cannot check them.
    attributes: dict[str, Any] | None = None

    @cached_property
    def inputs(self) -> list[Input]:
        """What the annotations of its rule say of them."""
        found = []
        for each in list(signature(self.rule).parameters.values())[2:]:
            kinds = get_args(each.annotation) or (each.annotation,)
            found.append(
                Input(kinds, each.default is not each.empty, each.kind == each.VAR_POSITIONAL)
            )
        return found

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

    def check_inputs(self, values: Sequence[Value | None]) -> None:
        for index, (kinds, has_default, takes_the_rest) in enumerate(self.inputs):
            if takes_the_rest or (has_default and index >= len(values)):
                return
            if index >= len(values) or (values[index] is None and NoneType not in kinds):
                raise ValueError(f"its input {index} is missing")
            if type(values[index]) not in kinds:
                wanted = "a sequence" if ValueList in kinds else "a tensor"
                raise TypeError(f"its input {index} must be {wanted}")
        if len(values) > len(self.inputs):
            raise ValueError(f"it has {len(values)} inputs, but takes {len(self.inputs)} at most")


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
