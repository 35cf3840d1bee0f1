"""Convert an ONNX model to an .agm file, which runs from C or with NumPy alone."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import armgemm as ag

from .run import add_precision


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN.onnx")
    parser.add_argument("target", type=Path, metavar="OUT.agm")
    add_precision(parser)
    parser.add_argument("--outputs", nargs="+", metavar="NAME", help="tensors to end the model at")


def run(options: Namespace) -> int:
    if options.target.suffix == ".onnx":
        raise ValueError(f"{options.target} would be written over: name an .agm file second")
    model = ag.load(options.source, precision=options.precision, outputs=options.outputs)
    model.save(options.target)
    return 0
