"""The parameter structs."""

import copy
import pickle

import pytest

import armgemm as ag

CONVOLUTION = {
    "input_width": 9,
    "input_height": 8,
    "input_channels": 3,
    "kernel_width": 3,
    "kernel_height": 2,
    "output_width": 7,
    "output_height": 6,
}
ONE, NO_PADDING = ag.Size2D(1, 1), ag.Padding2D()

# For each struct: the fields that it needs, then the defaults of the others.
FIELDS = {
    ag.Size2D: ({"height": 2, "width": 3}, {}),
    ag.Padding2D: ({}, {"top": 0, "left": 0, "bottom": 0, "right": 0}),
    ag.ConvolutionParameters: (
        CONVOLUTION,
        {"output_stride_w": 1, "output_stride_h": 1, "dilation_w": 1, "dilation_h": 1}
        | {"padding_top": 0, "padding_left": 0, "padding_value": 0.0},
    ),
    ag.Pool2dAttributes: (
        {"pool_size": ag.Size2D(3, 2)},
        {"pool_type": ag.PoolingType.MAX, "pad": NO_PADDING, "stride": ONE, "dilation": ONE}
        | {"exclude_padding": True, "ceil_mode": False},
    ),
    ag.CorrelationAttrs: (
        {},
        {"kernel_size": 1, "max_displacement": ONE, "stride1": 1, "stride2": 1}
        | {"padding": NO_PADDING, "is_multiply": True},
    ),
}


def another(value):
    """A valid value for the same field."""
    if isinstance(value, bool):
        return not value
    others = {
        ag.PoolingType: ag.PoolingType.L2,
        ag.Size2D: ag.Size2D(4, 5),
        ag.Padding2D: ag.Padding2D(top=1, right=1),
    }
    return others.get(type(value)) or value + 2


@pytest.fixture(params=FIELDS, ids=lambda kind: kind.__name__)
def struct(request):
    return request.param(**FIELDS[request.param][0])


@pytest.fixture
def fields(struct):
    needed, defaults = FIELDS[type(struct)]
    return needed | defaults


def test_fields_read_back_with_their_defaults(struct, fields):
    assert {name: getattr(struct, name) for name in fields} == fields


def test_structs_are_immutable(struct, fields):
    for name, value in fields.items():
        with pytest.raises(AttributeError):
            setattr(struct, name, another(value))


def test_replace_changes_one_field_of_a_copy(struct, fields):
    for name, value in fields.items():
        changed = struct.replace(**{name: another(value)})
        assert {key: getattr(changed, key) for key in fields} == fields | {name: another(value)}
        assert changed != struct
        assert getattr(struct, name) == value


def test_replace_validates(struct, fields):
    with pytest.raises(ValueError, match="-1"):
        struct.replace(**{next(iter(fields)): -1})
    with pytest.raises(TypeError, match="colour"):
        struct.replace(colour=1)


def test_copies_are_equal_and_hash_alike(struct, fields):
    struct = struct.replace(**{name: another(value) for name, value in fields.items()})
    twins = pickle.loads(pickle.dumps(struct)), copy.deepcopy(struct), eval(repr(struct), vars(ag))
    for twin in twins:
        assert twin == struct
        assert hash(twin) == hash(struct)
    assert struct != object()


@pytest.mark.parametrize("kind", [kind for kind in FIELDS if kind is not ag.Size2D])
def test_fields_are_keyword_only(kind):
    with pytest.raises(TypeError, match="positional"):
        kind(1)


def test_a_size_is_positional_too_and_unpacks():
    height, width = ag.Size2D(2, 3)
    assert (height, width) == (2, 3)


def test_spellings_of_one_value_are_equal():
    short = ag.Pool2dAttributes(pool_size=3, pad=(1, 2), stride=[2, 2])
    assert short == ag.Pool2dAttributes(pool_size=(3, 3), pad=(1, 2, 1, 2), stride=2)
    assert short.pad == ag.Padding2D(top=1, left=2, bottom=1, right=2)


def test_same_padding_survives_pickling():
    attrs = ag.Pool2dAttributes(pool_size=3, pad="same")
    assert pickle.loads(pickle.dumps(attrs)) == attrs != attrs.replace(pad="valid")
