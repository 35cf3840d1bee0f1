"""The table of ONNX's operators."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

# Takes the Lowering, the node and its inputs. Returns a Value, or a list of them.
Rule = TypeVar("Rule", bound=Callable[..., Any])


@dataclass
class Operator:
    rule: Callable[..., Any]
    # The values supported of some attributes, of which the first is the default.
    choices: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    # Its results have the types that its rule gives them. Otherwise a float32 result stands for
    # whatever type its first real input has in the file.
    sets_types: bool = False


OPERATORS: dict[str, Operator] = {}


def operator(*names: str, **traits: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        OPERATORS.update(dict.fromkeys(names, Operator(rule, **traits)))
        return rule

    return register
