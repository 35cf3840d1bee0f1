"""Says what keeps a model from running, in a few lines, and what can be done about it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...interface import UnsupportedModelError
from ..graph import Label
from .reading import NEWEST_OPSET, OLDEST_OPSET

MAX_CAUSES = 8
MAX_NAME = 60  # characters
NO_RULE = "no such operator"


class Problem(NamedTuple):
    label: Label
    reason: str


def quoted(name: str) -> str:
    return repr(name if len(name) <= MAX_NAME else f"...{name[-MAX_NAME:]}")


def remedy(op: str, reason: str) -> str:
    if reason == NO_RULE and re.fullmatch(r"\w+-\d+", op):
        return (
            f"Convert the model to an opset from {OLDEST_OPSET} to {NEWEST_OPSET}, "
            "as onnx.version_converter does."
        )
    if reason == NO_RULE and op.startswith("com.microsoft"):
        return "Use the file from before onnxruntime optimized it."
    if "computed values" in reason:
        return "Export the model with constants there."
    return "Export the model without these."


def refusal(problems: Iterable[Problem], cut: Sequence[str]) -> UnsupportedModelError:
    """`cut` names the tensors that the first refused node reads, if nodes make them."""
    causes: dict[tuple[str, str], list[str]] = {}
    for label, reason in problems:
        causes.setdefault((label.origin, reason), []).append(label.name)
    lines = ["armgemm does not support:"]
    for (op, reason), names in list(causes.items())[:MAX_CAUSES]:
        others = f" and {len(names) - 1} more" if names[1:] else ""
        lines.append(f"  {op} {quoted(names[0])}{others}: {reason}")
    if rest := list(causes)[MAX_CAUSES:]:
        ops = list(dict.fromkeys(op for op, _ in rest))
        listed = ", ".join(ops[:MAX_CAUSES]) + (", ..." if ops[MAX_CAUSES:] else "")
        lines.append(f"  and {len(rest)} more causes, in {listed}")
    lines += dict.fromkeys(remedy(*cause) for cause in causes)
    if cut:
        lines.append(f"Or run only the part before the first, with outputs={list(cut)}.")
    return UnsupportedModelError("\n".join(lines))
