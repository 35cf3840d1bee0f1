"""Run an ONNX model on inputs saved with numpy.save."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import armgemm as ag


def add_precision(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision", choices=["float32", "float16"], default="float32", help="of MODEL's layers"
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="an .onnx file")
    parser.add_argument("inputs", type=Path, nargs="*", metavar="INPUT.npy", help="in their order")
    parser.add_argument("--output", type=Path, metavar="FILE.npz", help="save the outputs by name")
    add_precision(parser)


def run(options: Namespace) -> int:
    model = ag.load(options.model, precision=options.precision)
    results = model(*(np.load(path) for path in options.inputs))
    arrays = results if isinstance(results, tuple) else (results,)
    outputs = dict(zip(model.output_names, arrays, strict=True))
    for name, y in outputs.items():
        print(f"{name}: {y.dtype} {y.shape}")
        print(np.array2string(y, threshold=24, precision=5))
    if options.output:
        np.savez(options.output, **outputs)  # type: ignore[arg-type]
    return 0
