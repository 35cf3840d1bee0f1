"""What prepared layers do beyond the one-shot functions."""

import copy
import pickle
from functools import partial

import pytest

import cases
from catalogue import CATALOGUE
from support import assert_same_bits

LAYERS = {
    name: make
    for name, make in CATALOGUE.items()
    if name.startswith(("dense", "direct", "grouped", "depthwise", "winograd"))
} | {
    f"transposed-{layout}": partial(
        cases.conv,
        shape=(2, 4, 5, 6),
        window=(3, 4),
        filters=10,
        layout=layout,
        transposed=True,
        groups=2,
        stride=(2, 3),
        dilation=(2, 1),
        padding=(1, 0, 2, 1),
        output_padding=(1, 2),
        bias=False,
        activation=("clip", -0.5, 1.0),
    )
    for layout in ("NHWC", "NCHW")
}


@pytest.fixture(params=LAYERS)
def case(request, draw):
    case = LAYERS[request.param](draw)
    case.operands.pop("residual", None)
    return case


def test_a_layer_keeps_its_own_copy_of_the_weights(case):
    expected, layer = case.run(), case.layer()
    for name in case.operands.keys() - {"x"}:
        case.operands[name][...] = 0
    assert_same_bits(layer(case.input), expected)


def test_output_shape_foretells_the_result(case):
    assert case.layer().output_shape(case.input.shape) == case.exact().shape


def test_a_layer_takes_other_sizes(draw, case):
    layer, x = case.layer(), case.input
    for other in (x[0], x[:1], draw.array(3, *x.shape[1:]), x):
        case.operands["x"] = other
        case.check(layer(other))


@pytest.mark.kernels
def test_copies_give_the_same_bits(case):
    layer = case.layer()
    expected = layer(case.input)
    for twin in (pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer), copy.copy(layer)):
        assert type(twin) is type(layer)
        assert_same_bits(twin(case.input), expected)
