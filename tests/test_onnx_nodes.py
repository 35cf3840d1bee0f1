"""All of ONNX's own tests of nodes. Each gives the right results, or is refused with a reason."""

import warnings
from collections import defaultdict

import numpy as np
import pytest

import armgemm as ag
from armgemm._core import ELEMENTS

onnx = pytest.importorskip("onnx")

pytestmark = pytest.mark.lengthy  # onnx takes seconds to make its cases

MIN_SHARE = 0.9  # of the cases in scope, that must pass
MIN_OPSET_FOR_SHARE = 29  # older releases of onnx have other cases


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def holds_supported_numbers(value):
    code = value.type.tensor_type.elem_type
    return bool(code) and onnx.helper.tensor_dtype_to_np_dtype(code) in ELEMENTS


def is_in_scope(case):
    """It has numeric and bool tensors, and the default domain, and is not about training."""
    graph = case.model.graph
    return (
        all(map(holds_supported_numbers, [*graph.input, *graph.output]))
        and all(node.domain in ("", "ai.onnx") for node in nodes_of(graph))
        and "training" not in case.name
    )


def as_array(value):
    is_message = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_message else np.asarray(value)


def is_random(case):
    kinds = ("Bernoulli", "Random", "Multinomial")
    drops = "training_dropout" in case.name and "zero_ratio" not in case.name
    return drops or any(node.op_type.startswith(kinds) for node in nodes_of(case.model.graph))


def compare(case, ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if is_random(case):
        return
    if ours.dtype.kind != "f":
        np.testing.assert_array_equal(ours, theirs)
    elif ours.dtype == np.float16:
        # The reference rounds after each operation, and armgemm only at the end.
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, max(case.rtol, 2e-3), 1e-3 * min(largest, 1))
    else:
        np.testing.assert_allclose(ours, theirs, case.rtol, max(case.atol, 1e-6))


def run_case(case):
    model = ag.load(case.model.SerializeToString())
    for inputs, outputs in case.data_sets:
        feeds = {each.name: as_array(x) for each, x in zip(model.inputs, inputs, strict=True)}
        for ours, theirs in zip(model.run(None, feeds), outputs, strict=True):
            compare(case, ours, as_array(theirs))


@pytest.fixture(scope="module")
def outcomes():
    """Each case, with what it raised or None."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in load_model_tests(kind="node") if case.model]
    if not cases:
        pytest.skip("this release of onnx keeps its tests in files")
    found = []
    for case in cases:
        try:
            run_case(case)
            found.append((case, None))
        except Exception as error:
            found.append((case, error.with_traceback(None)))
    return found


def is_refusal(error):
    return isinstance(error, ag.UnsupportedModelError) or "needs onnx 1.19" in str(error)


def test_no_result_is_wrong_and_no_error_unclear(outcomes):
    faults = [
        f"{case.name}: {type(error).__name__}: {' '.join(str(error).split())[:200]}"
        for case, error in outcomes
        if error and not is_refusal(error)
    ]
    assert not faults, "\n".join(faults)


def test_most_cases_pass(outcomes):
    errors = [error for case, error in outcomes if is_in_scope(case)]
    refused = defaultdict(list)
    for error in errors:
        if isinstance(error, ag.UnsupportedModelError):
            first_cause = str(error).splitlines()[1]
            refused[first_cause.split()[0]].append(first_cause.partition(": ")[2])
    for op, reasons in sorted(refused.items(), key=lambda item: -len(item[1])):
        print(f"{op}: {len(reasons)} refused: {'; '.join(sorted(set(reasons)))}")
    passed = errors.count(None)
    print(f"{passed} of the {len(errors)} cases in scope pass, of {len(outcomes)} in all")
    if onnx.defs.onnx_opset_version() >= MIN_OPSET_FOR_SHARE:
        assert passed >= MIN_SHARE * len(errors)
