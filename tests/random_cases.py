"""Cases whose shapes and options are random too, and always valid."""

import cases
from draw import COLUMN_EDGES, DEPTH_EDGES, ROW_EDGES
from reference import span


def batch(draw):
    return draw.choice([(), (1,), (1,), (2,), (3,)])


def plane_fitting(draw, window, dilation):
    return [span(k, d) + draw.randint(0, 13) for k, d in zip(window, dilation, strict=True)]


def epilogue(draw):
    return {"bias": draw.flag(), "residual": draw.flag(), "activation": draw.activation()}


def matmul(draw):
    rows, columns = draw.choice(ROW_EDGES + COLUMN_EDGES), draw.choice(COLUMN_EDGES)
    depth = draw.choice(DEPTH_EDGES)
    return cases.matmul(draw, (rows, depth), (depth, columns), draw.choice(["", "a", "b", "ab"]))


def channels_filters_groups(draw, grouping):
    if grouping == "dense":
        return draw.choice([1, 2, 3, 4, 7, 16, 19]), draw.choice(COLUMN_EDGES), 1
    if grouping == "depthwise":
        channels = draw.choice(COLUMN_EDGES)
        return channels, channels * draw.choice([1, 1, 1, 2, 3]), channels
    groups = draw.randint(2, 5)
    return groups * draw.randint(2, 9), groups * draw.choice([1, 2, 4, 5, 8, 17]), groups


def conv(draw, layout, grouping, transposed=False, **fixed):
    channels, filters, groups = channels_filters_groups(draw, grouping)
    window = draw.choice([(1, 1), (3, 3), (3, 3), (5, 5), draw.pair(1, 4), draw.pair(1, 7)])
    stride, dilation, padding = draw.mostly_ones(4), draw.mostly_ones(3), draw.padding(4)
    options = dict(epilogue(draw), stride=stride, dilation=dilation, padding=padding)
    if transposed:
        smallest = 1 if isinstance(padding, str) else 1 + -(-8 // min(stride))  # outlasts the pads
        plane = draw.pair(smallest, smallest + 5)
        if padding != "same":
            options["output_padding"] = tuple(map(draw.randrange, map(max, stride, dilation)))
    else:
        plane = draw.pair(1, 12) if padding == "same" else plane_fitting(draw, window, dilation)
    options.update(prepared=draw.flag(), algorithm=draw.choice(["auto", "auto", "direct"]))
    options.update(fixed)
    shape = *batch(draw), *plane, channels
    return cases.conv(
        draw, shape, window, filters, layout, transposed=transposed, groups=groups, **options
    )


def conv_gemm(draw):
    return cases.conv_gemm(
        draw,
        (*batch(draw), *draw.pair(1, 12), draw.choice([1, 2, 3, 8, 17])),
        draw.pair(1, 4),
        draw.choice(COLUMN_EDGES),
        output=draw.pair(1, 13),
        stride=draw.mostly_ones(3),
        dilation=draw.mostly_ones(3),
        start_pads=draw.pair(0, 4),
        padding_value=draw.choice([0.0, 1.5, -2.0]),
        bias=draw.flag(),
        activation=draw.activation(),
    )


def pool(draw, layout, kind):
    window, dilation = draw.choice([(2, 2), (3, 3), draw.pair(1, 6)]), draw.mostly_ones(3)
    # Pads under the window's size, on a plane that holds its span, leave no window empty.
    sides = tuple(draw.randrange(k) for k in window * 2)
    return cases.pool(
        draw,
        (*batch(draw), *plane_fitting(draw, window, dilation), draw.choice(COLUMN_EDGES)),
        kind,
        window,
        layout,
        padding=draw.choice([sides, sides, sides[:2], 0, "same"]),
        stride=draw.choice([1, 2, draw.pair(1, 4)]),
        dilation=dilation,
        exclude_padding=draw.flag(),
        ceil_mode=draw.flag(),
    )


def correlation(draw, layout, is_multiply):
    size = draw.choice([1, 1, 1, 3, 5])
    my, mx = draw.choice([(1, 1), (4, 4), draw.pair(0, 3), (0, draw.randint(1, 20))])
    pads = draw.choice([(my, mx) * 2, (0,) * 4, draw.pair(0, 5) + draw.pair(0, 5)])
    height = max(2 * my + size - pads[0] - pads[2], 1) + draw.randint(0, 5)
    width = max(2 * mx + size - pads[1] - pads[3], 1) + draw.choice([0, *ROW_EDGES, 32, 35])
    return cases.correlation(
        draw,
        (*batch(draw), height, width, draw.choice([1, 2, 3, 4, 7, 16, 17, 33])),
        layout,
        kernel_size=size,
        max_displacement=my if my == mx else (my, mx),
        stride1=draw.choice([1, 1, 2, 3]),
        stride2=draw.choice([1, 1, 2, 3]),
        padding=pads,
        is_multiply=is_multiply,
        activation=draw.activation(),
    )


def slice_bounds(draw):
    """A shape, and arguments that slice it."""
    shape = (*tuple(draw.randint(1, 7) for _ in range(draw.randint(0, 4))), draw.randint(1, 70))
    rank = len(shape)
    axes = draw.sample(range(rank), draw.randint(1, rank))
    steps = [draw.choice([1, 1, 1, 2, 3, -1, -2, 2**63 - 1, -(2**63)]) for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        n = shape[axis]
        low = draw.choice([0, 1, n // 3, -n, -n - 1, -(2**63)])
        high = draw.choice([n, -1, n - n // 3, n + 1, 2**31 - 1, 2**63 - 1])
        starts.append(low if step > 0 else high)
        ends.append(high if step > 0 else low)
    axes = [axis - rank * draw.flag() for axis in axes]
    return shape, {"starts": starts, "ends": ends, "axes": axes, "steps": steps}
