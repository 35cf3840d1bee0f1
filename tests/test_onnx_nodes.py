"""ONNX's own tests of single nodes."""

import re
import warnings

import numpy as np
import pytest

import armgemm as ag
from armgemm.compiler.onnx.registry import OPERATORS

onnx = pytest.importorskip("onnx")

pytestmark = pytest.mark.lengthy  # onnx takes seconds to make its cases

# The kinds of case that docs/onnx.md lists as left out.
LEFT_OUT = re.compile(
    r"of type|its type must be|its opset is 1,|3 spatial axes|Sequence|Optional|training"
    r"|Indices output|block_size"
)


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.loader import load_model_tests

    by_operator = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in load_model_tests(kind="node"):
            if case.model and len(case.model.graph.node) == 1:
                by_operator.setdefault(case.model.graph.node[0].op_type, []).append(case)
    if not by_operator:
        pytest.skip("this release of onnx keeps its tests in files")
    return by_operator


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@pytest.mark.parametrize("op", sorted(filter(onnx.defs.has, OPERATORS)))
def test_onnx_node_tests_pass(op, cases):
    passed = 0
    for case in cases[op]:
        try:
            model = ag.load(case.model.SerializeToString())
        except ValueError as error:
            assert LEFT_OUT.search(str(error)), case.name
            continue
        for inputs, outputs in case.data_sets:
            feeds = {each.name: as_array(x) for each, x in zip(model.inputs, inputs, strict=True)}
            for ours, theirs in zip(model.run(None, feeds), map(as_array, outputs), strict=True):
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), case.name
                np.testing.assert_allclose(ours, theirs, case.rtol, 1e-6, err_msg=case.name)
        passed += 1
    print(f"{op}: {passed} of {len(cases[op])}")
    assert passed or op == "Not"  # whose tests are of opset 1
