"""The per-layer profile that `armgemm bench MODEL` prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import armgemm as ag

from ..interface import Array

RUNS = 5
# Of a 720p frame in each format.
FRAME_SHAPES: dict[str, tuple[int | str, ...]] = {
    **dict.fromkeys(["rgb", "bgr"], (720, 1280, 3)),
    **dict.fromkeys(["rgba", "bgra"], (720, 1280, 4)),
    **dict.fromkeys(["nv12", "i420"], (1080, 1280)),
    "gray": (720, 1280),
    "yuyv": (720, 1280, 2),
}


def random_inputs(model: ag.Model, shapes: Sequence[str]) -> list[Array]:
    """`shapes`, such as "1x3x224x224", are those of the first inputs."""
    if len(shapes) > len(model.inputs):
        raise ValueError(f"there are {len(shapes)} shapes for {len(model.inputs)} inputs")
    generator, inputs = np.random.default_rng(0), []
    for index, (name, dtype, declared) in enumerate(model.inputs):
        default = declared
        if model.frames and declared is None:
            rows, width, *channels = FRAME_SHAPES[model.frames.format]
            default = rows, model.frames.picture_width or width, *channels
        sizes = shapes[index].split("x") if index < len(shapes) else default
        if sizes is None or not all(str(size).isdigit() for size in sizes):
            raise ValueError(f"input {name!r} has shape {declared}: give one, as --shape 1x3x64x64")
        inputs.append(generator.random([int(size) for size in sizes]).astype(dtype))
    return inputs


def steps(model: ag.Model, inputs: Sequence[Array]) -> list[dict[str, Any]]:
    """Each step, with its best time of a few runs."""
    runs = [model.profile(*inputs) for _ in range(RUNS)]
    best = (min(tries, key=lambda step: step.seconds) for tries in zip(*runs, strict=True))
    return [
        {"node": node, "kernel": kernel, "shape": shape, "ms": seconds * 1e3}
        for node, kernel, shape, seconds in best
    ]


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    total = sum(row["ms"] for row in rows) or 1
    print(f"{'node':32}{'result':18}{'ms':>9}{'share':>8}  kernel")
    for row in rows:
        shape, ms = "x".join(map(str, row["shape"])), row["ms"]
        print(f"{row['node'][-31:]:32}{shape:18}{ms:9.3f}{ms / total:8.1%}  {row['kernel']}")
