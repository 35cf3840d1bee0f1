"""The table of operators."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..ir import ELEMENTS, FLOAT, DType, Graph, Node

# Takes the builder, the node and its inputs. Returns a value, or a list of them.
Rule = TypeVar("Rule", bound=Callable[..., Any])


@dataclass
class Operator:
    rule: Callable[..., Any]
    # Inputs that a plan must know by value. The rule finds them among the node's attributes, which
    # is where older opsets have them.
    parameters: dict[int, str] = field(default_factory=dict)
    as_arrays: bool = False  # the parameters stay arrays, rather than become lists
    choices: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # the attributes supported
    objection: Callable[[Node, Graph], str] | None = None  # any other reason to refuse a node
    moves: bool = False  # only rearranges elements, so it works on known values too
    input_types: tuple[DType, ...] = (FLOAT,)
    result_types: tuple[DType, ...] = ELEMENTS

    def parameters_of(self, node: Node) -> dict[int, str]:
        given = len(node.inputs)
        return {i: name for i, name in self.parameters.items() if i < given and node.inputs[i]}


OPERATORS: dict[str, Operator] = {}


def operator(*names: str, **traits: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        OPERATORS.update(dict.fromkeys(names, Operator(rule, **traits)))
        return rule

    return register
