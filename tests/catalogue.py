"""One small case of each operator and algorithm, for tests of what all of them have in common.

Sizes are odd, so that every kernel has a partial tile.
"""

from functools import partial

import cases

IMAGE = (2, 7, 9, 19)
# Wide enough for Winograd to be the cheapest on every instruction set.
WINOGRAD_LAYER = {"shape": (1, 15, 19, 33), "window": 3, "filters": 35, "padding": 1}
BOUNDS = {"starts": [1, -1], "ends": [7, 0], "axes": [1, 2], "steps": [1, -2]}

conv = partial(cases.conv, shape=IMAGE, window=3, padding=1, residual=True, activation="relu")
pool = partial(cases.pool, shape=IMAGE, window=3, stride=2, padding=1)
correlation = partial(cases.correlation, shape=IMAGE, max_displacement=2, padding=2)

IN_BOTH_LAYOUTS = {
    "conv2d": partial(conv, filters=7, stride=2, prepared=False),
    "direct": partial(conv, filters=7, algorithm="direct"),
    "pointwise": partial(conv, filters=21, window=1, padding=0),
    "grouped": partial(conv, shape=(2, 7, 9, 6), filters=10, groups=2),
    "depthwise": partial(conv, filters=19, groups=19),
    "winograd": partial(conv, **WINOGRAD_LAYER),
    "conv_transpose2d": partial(conv, filters=5, stride=2, transposed=True, prepared=False),
    "tap_by_tap": partial(conv, filters=21, dilation=5, padding=5, method="tap_by_tap"),
    "thin_groups": partial(conv, shape=(2, 7, 9, 22), filters=22, groups=11),
    "scatter": partial(conv, shape=(2, 7, 9, 45), window=5, filters=1, stride=2, transposed=True),
    "max_pool": partial(pool, kind="MAX"),
    "avg_pool": partial(pool, kind="AVG"),
    "l2_pool": partial(pool, kind="L2"),
    "global_max_pool": partial(cases.global_pool, shape=IMAGE, kind="MAX"),
    "global_avg_pool": partial(cases.global_pool, shape=IMAGE, kind="AVG"),
    "correlation": correlation,
    "difference": partial(correlation, kernel_size=3, is_multiply=False),
}

CATALOGUE = {
    "matmul": partial(cases.matmul, a_shape=(2, 23, 19), b_shape=(19, 37)),
    "matmul-row": partial(cases.matmul, a_shape=(1, 35), b_shape=(35, 37)),
    "matmul-column": partial(cases.matmul, a_shape=(37, 35), b_shape=(35, 1)),
    "gemm": partial(cases.gemm, a_shape=(13, 19), b_shape=(19, 21), c_shape=(13, 21), beta=0.5),
    "dense": partial(cases.dense, shape=(3, 5, 19), filters=21, activation="relu"),
    "conv_gemm": partial(
        cases.conv_gemm, shape=IMAGE, window=(3, 2), filters=5, output=(7, 9), start_pads=(1, 1)
    ),
    "slice": partial(cases.slice, shape=IMAGE, **BOUNDS),
    "slice_grad": partial(cases.slice_grad, shape=IMAGE, **BOUNDS),
} | {
    f"{name}-{layout}": partial(make, layout=layout)
    for name, make in IN_BOTH_LAYOUTS.items()
    for layout in ("NHWC", "NCHW")
}

# Frames are bytes whatever the result is, so test_frames.py has the common tests for these. Those
# that shrink a little read neighbouring columns together, and the others one by one.
FRAMES = {
    f"{format}-{name}": partial(cases.preprocess, format=format, **options)
    for format in ("rgb", "bgra", "gray", "nv12", "i420", "yuyv")
    for name, options in {
        "letterbox": {"plane": (26, 38), "size": (47, 45), "fit": "letterbox"},
        "shrunk": {"plane": (2, 22, 330), "size": (7, 35), "layout": "NCHW"},
        "antialias": {"plane": (30, 102), "size": (9, 35), "fit": "crop", "antialias": True},
    }.items()
}

# Large enough to be split into blocks, and among threads.
PHOTO = (1, 97, 131, 19)
LARGE = {
    "matmul": partial(cases.matmul, a_shape=(101, 530), b_shape=(530, 135)),
    "matmul-transposed": partial(
        cases.matmul, a_shape=(101, 530), b_shape=(530, 135), transposed="ab"
    ),
    "matmul-rows": partial(cases.matmul, a_shape=(2, 1030), b_shape=(1030, 1100)),
    "matmul-columns": partial(cases.matmul, a_shape=(1100, 1030), b_shape=(1030, 2)),
    "matmul-batch": partial(cases.matmul, a_shape=(300, 9, 33), b_shape=(300, 33, 17)),
    "dense": partial(cases.dense, shape=(3, 1030), filters=1001, activation="silu"),
    "stem": partial(conv, shape=(1, 97, 91, 3), window=7, filters=17, stride=2, padding=3),
    "direct": partial(conv, shape=(2, 13, 15, 67), filters=35, algorithm="direct"),
    "direct-NCHW": partial(
        conv, shape=(2, 13, 15, 67), filters=35, algorithm="direct", layout="NCHW"
    ),
    "depthwise": partial(conv, shape=PHOTO, filters=19, groups=19),
    "winograd": partial(conv, shape=(2, 29, 31, 33), filters=35),
    "transposed": partial(
        conv, shape=(1, 23, 25, 35), window=4, filters=19, stride=2, transposed=True
    ),
    "tap_by_tap": partial(
        conv, shape=(2, 23, 25, 67), filters=35, dilation=17, padding=17, method="tap_by_tap"
    ),
    "thin_groups": partial(conv, shape=(1, 47, 53, 38), filters=38, groups=19),
    "scatter": partial(conv, shape=(1, 67, 71, 45), window=5, filters=1, stride=2, transposed=True),
    "max_pool": partial(pool, shape=PHOTO, kind="MAX", stride=1),
    "avg_pool-NCHW": partial(pool, shape=PHOTO, kind="AVG", layout="NCHW"),
    "global_avg_pool": partial(cases.global_pool, shape=(3, 31, 33, 130), kind="AVG"),
    "correlation": partial(correlation, shape=(1, 23, 75, 35), max_displacement=3, padding=3),
    "slice": partial(cases.slice, shape=(3, 301, 203, 7), starts=[1, 2], ends=[3, 300]),
    "slice_grad": partial(cases.slice_grad, shape=(3, 301, 203, 7), starts=[1, 2], ends=[3, 300]),
}
