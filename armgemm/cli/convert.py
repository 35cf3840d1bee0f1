"""Convert an ONNX model to an .agm file, which runs from C or with NumPy alone."""

from argparse import ArgumentParser, Namespace
from inspect import signature
from pathlib import Path

import armgemm as ag

from .run import add_precision


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN.onnx")
    parser.add_argument("target", type=Path, metavar="OUT.agm")
    add_precision(parser)
    parser.add_argument("--outputs", nargs="+", metavar="NAME", help="tensors to end the model at")
    frames = parser.add_argument_group(
        "to take uint8 frames of any size (see armgemm.FrameOptions)"
    )
    frames.add_argument("--size", type=int, nargs="+", metavar="N", help="height, and width")
    frames.add_argument("--format", help="rgb, bgr, rgba, bgra, gray, nv12, i420 or yuyv")
    frames.add_argument("--channels", help="that the model takes: rgb, bgr or gray")
    frames.add_argument("--fit", help="stretch, letterbox or crop")
    frames.add_argument("--fill", type=int, nargs="+", metavar="N", help="a letterbox's borders")
    frames.add_argument("--mean", type=float, nargs="+", metavar="X", help="of pixels up to 255")
    frames.add_argument("--std", type=float, nargs="+", metavar="X")
    frames.add_argument("--antialias", action="store_true", default=None, help="shrink as Pillow")
    frames.add_argument("--yuv", help="bt601, bt709, bt601-full or bt709-full")
    frames.add_argument("--picture-width", type=int, metavar="N", help="if the rows are padded")


def frame_options(options: Namespace) -> ag.FrameOptions | None:
    given = {name: value for name, value in vars(options).items() if value is not None}
    fields = {name: given[name] for name in signature(ag.FrameOptions).parameters if name in given}
    if fields and "size" not in fields:
        flag = next(iter(fields)).replace("_", "-")
        raise ValueError(f"--{flag} needs --size, which is that of the model's input")
    return ag.FrameOptions(**fields) if fields else None


def run(options: Namespace) -> int:
    if options.target.suffix == ".onnx":
        raise ValueError(f"{options.target} would be written over: name an .agm file second")
    model = ag.load(
        options.source,
        precision=options.precision,
        outputs=options.outputs,
        frames=frame_options(options),
    )
    model.save(options.target)
    return 0
