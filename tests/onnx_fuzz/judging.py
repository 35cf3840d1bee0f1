"""The verdict on one model."""

import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import armgemm as ag
from onnx_models import plain_session

OUTCOMES = RIGHT, REFUSED, UNJUDGED, FAULT = "right", "refused", "not judged", "faults"


def is_clear(error):
    """It has a documented type, and armgemm raised it on purpose."""
    if isinstance(error, MemoryError):
        return True
    origin = traceback.extract_tb(error.__traceback__)[-1]
    on_purpose = origin.filename.endswith(".pxi") or (origin.line or "").startswith("raise ")
    documented = type(error) in (ValueError, TypeError, ag.UnsupportedModelError)
    return documented and on_purpose and "armgemm" in Path(origin.filename).parts


def is_tame(model, feeds):
    """Operators, and their fused forms, differ on NaN, on infinity and on what overflows to it."""
    constants = map(onnx.numpy_helper.to_array, model.graph.initializer)
    attributes = (each.f for node in model.graph.node for each in node.attribute)
    return all(np.all(np.abs(x) < 1e20) for x in (*feeds.values(), *constants, *attributes))


def has_exact_levels(model):
    """Fused steps may round a near tie the other way, unless scales are powers of two."""
    conversions = [node for node in model.graph.node if node.op_type.endswith("uantizeLinear")]
    names = {node.input[1] for node in conversions} if len(conversions) > 1 else ()
    scales = [onnx.numpy_helper.to_array(x) for x in model.graph.initializer if x.name in names]
    return all(np.all(np.frexp(scale)[0] == 0.5) for scale in scales)


def difference(our_outputs, their_outputs, by_value):
    for ours, theirs in zip(our_outputs, their_outputs, strict=True):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        largest = abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1)
        bound = 1e-3 * largest if ours.dtype.kind == "f" else 0
        wrong = ~np.isclose(ours, theirs, rtol=0, atol=bound, equal_nan=True)
        if by_value and wrong.any():
            return f"{ours[wrong][:4]}, not {theirs[wrong][:4]}"
    return ""


def has_no_one_answer(model, feeds, theirs, by_value):
    """ONNX leaves much open, and onnxruntime has faults: its own reference may then differ."""
    with suppress(Exception):
        reference = ReferenceEvaluator(model).run(None, feeds)
        return bool(difference(map(np.asarray, reference), theirs, by_value))
    return True


def compare(ours, data, feeds):
    try:
        theirs = plain_session(data).run(None, feeds)
        model = onnx.ModelProto.FromString(data)
        by_value = is_tame(model, feeds) and has_exact_levels(model)
    except Exception:
        return UNJUDGED, ""
    if not (reason := difference(ours, theirs, by_value)):
        return RIGHT, ""
    return UNJUDGED if has_no_one_answer(model, feeds, theirs, by_value) else FAULT, reason


def judge(data, feeds, judging):
    """Returns an outcome and its reason. Other libraries run only within `judging()`."""
    try:
        ours = ag.load(data).run(None, feeds)
        if len(data) % 4 == 0:  # its values may overflow, but it must not fail in any other way
            ag.load(data, precision="float16").run(None, feeds)
    except Exception as error:
        return (REFUSED, "") if is_clear(error) else (FAULT, traceback.format_exc(-2))
    with judging():
        return compare(ours, data, feeds)
