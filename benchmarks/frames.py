#!/usr/bin/env python3
"""Races `preprocess` against OpenCV, or with --antialias against Pillow, on one thread.

The rival's time is the sum of its steps, each done in the fastest way found and into arrays that
it keeps. Under armsim/armsim.py, each step is a region of its own.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import armgemm as ag

Run = Callable[[], object]
Steps = dict[str, dict[str, Run]]  # the ways to do each step

HEIGHTS = (720, 1080)
FORMATS = ("rgb", "nv12")
SIZES = (224, 320, 640)
FITS = ("stretch", "letterbox")
MEAN, STD, FILL = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375), 114
ROUNDS, CALLS = 7, 5


def ways_to_normalize(pixels: NDArray[Any], layout: str) -> dict[str, Run]:
    size = len(pixels)
    scale, bias = 1 / np.array(STD), -np.array(MEAN) / STD
    table = (np.arange(256).reshape(1, 256, 1) * scale + bias).astype(np.float32)
    if layout == "NHWC":
        out = np.empty((size, size, 3), np.float32)
        matrix = np.column_stack([np.diag(scale), bias]).astype(np.float32)
        floats = np.empty_like(out)

        def transform() -> None:
            np.copyto(floats, pixels)
            cv2.transform(floats, matrix, out)

        return {"LUT": partial(cv2.LUT, pixels, table, out), "transform": transform}

    planes = list(np.empty((3, size, size), np.uint8))
    blob = np.empty((1, 3, size, size), np.float32)
    parameters = cv2.dnn.Image2BlobParams()
    parameters.mean, parameters.scalefactor = MEAN, tuple(scale)

    def split() -> None:
        cv2.split(pixels, planes)
        for c, plane in enumerate(planes):
            cv2.addWeighted(plane, scale[c], plane, 0, bias[c], blob[0, c], cv2.CV_32F)

    return {
        "split": split,
        "blob": partial(cv2.dnn.blobFromImageWithParams, pixels, blob, parameters),
    }


def rival_steps(frame: NDArray[Any], options: ag.FrameOptions, layout: str) -> Steps:
    """A letterbox costs nothing here: its borders are drawn once, and it is resized into."""
    steps: Steps = {}
    picture = frame
    if options.format == "nv12":
        picture = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
        convert = partial(cv2.cvtColor, frame, cv2.COLOR_YUV2RGB_NV12, picture)
        steps["convert"] = {"cvtColor": convert}
    size = options.size.width
    rows = size * 9 // 16 if options.fit == "letterbox" else size
    pixels = np.full((size, size, 3), FILL, np.uint8)
    inside = pixels[(size - rows) // 2 :][:rows]
    if options.antialias:
        from PIL import Image

        resize = partial(Image.fromarray(picture).resize, (size, rows), Image.Resampling.BILINEAR)
        steps["resize"] = {"Pillow": resize}
    else:
        steps["resize"] = {"linear": partial(cv2.resize, picture, (size, rows), inside)}
    steps["normalize"] = ways_to_normalize(pixels, layout)
    return steps


def best_milliseconds(steps: Steps) -> dict[str, float]:
    """The least CPU time of each step, in rounds that take turns."""
    best = dict.fromkeys(steps, float("inf"))
    for _, (step, ways) in product(range(ROUNDS), steps.items()):
        for run, _ in product(ways.values(), range(CALLS)):
            start = time.process_time()
            run()
            best[step] = min(best[step], (time.process_time() - start) * 1e3)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=["NHWC", "NCHW"], default="NHWC")
    parser.add_argument("--antialias", action="store_true")
    parser.add_argument("--only", nargs="+", default=[], help="words that a case's name must have")
    arguments = parser.parse_args()
    ag.set_num_threads(1)
    cv2.setNumThreads(1)
    leads = []
    for height, format, size, fit in product(HEIGHTS, FORMATS, SIZES, FITS):
        name = f"{height}p {format} {size} {fit}"
        if not set(arguments.only) <= set(name.split()):
            continue
        width = height * 16 // 9
        shape = (height, width, 3) if format == "rgb" else (height * 3 // 2, width)
        frame = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        options = ag.FrameOptions(size, format, "rgb", fit, FILL, MEAN, STD, arguments.antialias)
        ours = partial(ag.preprocess, frame, options, layout=arguments.layout)
        steps = rival_steps(frame, options, arguments.layout)
        steps["armgemm"] = {"preprocess": partial(ours, out=ours())}
        if "ARMSIM_NAMES" in os.environ:
            from region import measure

            for step, ways in steps.items():
                for way, run in ways.items():
                    measure(f"{name} {step} {way}", run)
            continue
        times = best_milliseconds(steps)
        own, rival = times.pop("armgemm"), sum(times.values())
        leads.append(rival / own)
        parts = ", ".join(f"{step} {taken:.3f}" for step, taken in times.items())
        print(f"{name:26} {own:6.3f} ms, against {rival:6.3f}: {rival / own:4.1f}x  ({parts})")
    if leads:
        print(f"least {min(leads):.1f}x, geomean {geometric_mean(leads):.1f}x")


if __name__ == "__main__":
    main()
