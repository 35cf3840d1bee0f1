"""Layers of every geometry, forced to Winograd."""

import cases

WINOGRAD_METHODS = ["winograd", "winograd_on_the_fly"]
LAYERS = {
    "3x3": {"window": 3, "padding": 1},
    "3x3 valid": {"window": 3},
    "5x5": {"window": 5, "padding": (2, 1, 0, 3)},
    "9x3, cut in two": {"window": (9, 3), "padding": (4, 1)},
    "2x5": {"window": (2, 5), "padding": "same"},
    "dilated": {"window": 3, "dilation": 2, "padding": 2},
    "strided": {"window": 5, "stride": 2, "padding": 2},
    "grouped": {"window": 3, "groups": 2, "padding": 1},
    "transposed": {"window": 3, "transposed": True, "padding": 1},
    "upsampling": {"window": 4, "transposed": True, "stride": 2, "padding": 1},
}


def winograd_case(draw, name, layout="NHWC", **options):
    options |= LAYERS[name]
    scale = 1 if options.get("transposed") else options.get("stride", 1)
    groups = options.get("groups", 1)
    channels, filters = (groups * size for size in draw.pair(47, 49))
    shape = 1, *draw.pair(14 * scale, 19 * scale), channels
    method = WINOGRAD_METHODS[draw.flag()]
    case = cases.conv(draw, shape, filters=filters, layout=layout, method=method, **options)
    assert case.algorithm().startswith("winograd")
    return case
