"""The verdict on one model."""

import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import armgemm as ag
from campaign import FAULT
from onnx_models import plain_session

RIGHT, REFUSED, UNJUDGED = "right", "refused", "not judged"
OUTCOMES = RIGHT, REFUSED, UNJUDGED, FAULT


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


def tolerance(model, feeds):
    """As a share of the largest float. None if only shapes and types can be compared."""
    if not is_tame(model, feeds):
        return None
    if any(node.domain == "com.microsoft" for node in model.graph.node):
        return None  # onnxruntime's kernels round ties their own ways
    conversions = [node for node in model.graph.node if node.op_type.endswith("uantizeLinear")]
    if len(conversions) < 2:
        return 1e-3
    # An integer layer rounds its bias, which may move a few results by a level. Many are near a
    # tie, and may round either way, unless the scales are powers of two.
    names = {node.input[1] for node in conversions}
    scales = [onnx.numpy_helper.to_array(x) for x in model.graph.initializer if x.name in names]
    return 1e-2 if all(np.all(np.frexp(scale)[0] == 0.5) for scale in scales) else None


def difference(our_outputs, their_outputs, share):
    for ours, theirs in zip(our_outputs, their_outputs, strict=True):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        if share is None:
            continue
        largest = abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1)
        bound = share * largest if ours.dtype.kind == "f" else 0
        wrong = ~np.isclose(ours, theirs, rtol=0, atol=bound, equal_nan=True)
        if wrong.any():
            return f"{ours[wrong][:4]}, not {theirs[wrong][:4]}"
    return ""


def has_no_one_answer(model, feeds, theirs, share):
    """ONNX leaves much open, and onnxruntime has faults: its own reference may then differ."""
    with suppress(Exception):
        reference = ReferenceEvaluator(model).run(None, feeds)
        return bool(difference(map(np.asarray, reference), theirs, share))
    return True


def compare(ours, data, feeds):
    try:
        theirs = plain_session(data).run(None, feeds)
        model = onnx.ModelProto.FromString(data)
        share = tolerance(model, feeds)
    except Exception:
        return UNJUDGED, ""
    if not (reason := difference(ours, theirs, share)):
        return RIGHT, ""
    return UNJUDGED if has_no_one_answer(model, feeds, theirs, share) else FAULT, reason


def judge(data, feeds, judging):
    """Returns an outcome and its reason. Other libraries run only within `judging()`."""
    try:
        ours = ag.load(data).run(None, feeds)
        if len(data) % 4 == 0:  # its values may overflow, but it must not fail in any other way
            ag.load(data, precision="float16").run(None, feeds)
    except Exception as error:
        return (REFUSED, "") if is_clear(error) else (FAULT, traceback.format_exc(-2))
    with judging(), suppress(MemoryError):
        return compare(ours, data, feeds)
    return UNJUDGED, ""  # the result is too large to compare
