"""Check every operator on every instruction set of this CPU against float64 NumPy."""

import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import numpy as np

import armgemm as ag

from . import reference
from .reference import Array, random

TOLERANCE = 2e-5  # of the largest output
Checks = Iterator[tuple[str, Array, Array]]  # each a name, a result and what it should be


def wide(array: Array) -> Array:
    return array.astype(np.float64)


def products() -> Checks:
    a, b, c = random(37, 131), random(131, 53), random(53)
    product = wide(a) @ b
    yield "matmul", ag.matmul(a, b), product
    yield "matmul, one row", ag.matmul(a[0], b), product[0]
    yield "gemm", ag.gemm(a, b, c, alpha=0.5, beta=2), 0.5 * product + 2 * c
    yield "Dense", ag.Dense(b, c)(a), product + c


def activations() -> Checks:
    x, identity = 16 * random(9, 19), np.eye(19, dtype=np.float32)
    sigmoid = 1 / (1 + np.exp(-wide(x)))
    yield "relu6", ag.Dense(identity, activation="relu6")(x), x.clip(0, 6)
    yield "hardswish", ag.Dense(identity, activation="hardswish")(x), x * (x + 3).clip(0, 6) / 6
    yield "silu", ag.Dense(identity, activation="silu")(x), x * sigmoid


def convolutions() -> Checks:
    for name, channels, filters, size, stride, dilation, groups in [
        ("first layer", 3, 19, 7, 2, 1, 1),
        ("1x1", 37, 21, 1, 1, 1, 1),
        ("3x3", 35, 37, 3, 1, 1, 1),
        ("3x3, stride 2", 35, 37, 3, 2, 1, 1),
        ("3x3, dilated", 32, 32, 3, 1, 2, 1),
        ("5x5", 18, 33, 5, 1, 1, 1),
        ("grouped", 24, 36, 3, 1, 1, 3),
        ("depthwise 3x3", 37, 37, 3, 1, 1, 37),
        ("depthwise 5x5, stride 2", 21, 21, 5, 2, 1, 21),
    ]:
        x, weight = random(27, 30, channels), random(size, size, channels // groups, filters)
        bias, padding = random(filters), size // 2 * dilation
        layer = ag.Conv2d(
            weight, bias, stride=stride, padding=padding, dilation=dilation, groups=groups
        )
        expected = reference.conv2d(wide(x), weight, stride, dilation, groups) + bias
        yield f"Conv2d, {name}", layer(x), expected

    x, weight = random(11, 13, 10), random(3, 3, 10, 17)
    expected = reference.conv2d(wide(x), weight)
    planes = ag.conv2d(x.transpose(2, 0, 1), weight.transpose(3, 2, 0, 1), padding=1, layout="NCHW")
    yield "conv2d, NCHW", planes, expected.transpose(2, 0, 1)
    parameters = ag.ConvolutionParameters(
        input_height=11, input_width=13, input_channels=10, kernel_height=3, kernel_width=3,
        output_height=11, output_width=13, padding_top=1, padding_left=1,
    )  # fmt: skip
    yield "conv_gemm", ag.conv_gemm(x, weight.reshape(-1, 17), parameters), expected
    expected = reference.conv_transpose2d(wide(x), weight, 2)
    yield "conv_transpose2d", ag.conv_transpose2d(x, weight, stride=2), expected


def pools() -> Checks:
    x = random(15, 17, 21)
    windows = reference.windows(wide(x), 3, stride=2, fill=np.nan)
    for kind, expected in [
        (ag.PoolingType.MAX, np.nanmax(windows, (3, 4))),
        (ag.PoolingType.AVG, np.nanmean(windows, (3, 4))),
        (ag.PoolingType.L2, np.nanmean(windows**2, (3, 4)) ** 0.5),
    ]:
        attributes = ag.Pool2dAttributes(pool_size=3, pool_type=kind, pad=1, stride=2)
        yield f"pool2d, {kind.name}", ag.pool2d(x, attributes), expected
    yield "global_avg_pool2d", ag.global_avg_pool2d(x), wide(x).mean((0, 1), keepdims=True)
    yield "global_max_pool2d", ag.global_max_pool2d(x), x.max((0, 1), keepdims=True)


def correlation_and_slice() -> Checks:
    a, b = random(2, 13, 22, 19)
    attrs = ag.CorrelationAttrs(max_displacement=3, padding=3)
    yield "correlation", ag.correlation(a, b, attrs), reference.correlation(wide(a), b, 3)
    bounds, index = ([1, -2], [9, 0], [0, 2], [2, -1]), np.s_[1:9:2, :, -2:0:-1]
    yield "slice", ag.slice(a, *bounds), a[index]
    scattered = np.zeros_like(a)
    scattered[index] = a[index]
    yield "slice_grad", ag.slice_grad(a[index], a.shape, *bounds), scattered


def other_types() -> Checks:
    for name, groups in [("dense", 1), ("depthwise", 21)]:
        x = ag.quantize(random(13, 15, 21), 1 / 127)
        weight = ag.quantize(random(3, 3, 21 // groups, 21), 1 / 127)
        sums = reference.conv2d(wide(x), weight, 1, 1, groups)
        yield f"conv2d, {name}, int32", ag.conv2d(x, weight, padding=1, groups=groups), sums
        q = ag.Quantization(input_scale=1, input_zero_point=0, weight_scale=1, output_scale=1024)
        levels = ag.conv2d(x, weight, padding=1, groups=groups, quantization=q)
        yield f"conv2d, {name}, int8", levels, np.rint(sums / 1024).clip(-128, 127)
    halves = random(6, 8, 21).astype(np.float16)
    yield "global_max_pool2d, float16", ag.global_max_pool2d(halves), halves.max((0, 1))[None, None]


GROUPS = [products, activations, convolutions, pools, correlation_and_slice, other_types]


def passes_here(verbose: bool) -> bool:
    """Runs the checks on the instruction set that this process uses."""
    isa, verdicts = ag.cpu_info().isa, []
    for name, result, expected in (check for group in GROUPS for check in group()):
        error = np.inf
        if result.shape == expected.shape:
            error = np.abs(result - expected).max() / np.abs(expected).max()
        passed = bool(error <= TOLERANCE)
        verdicts.append(passed)
        if verbose or not passed:
            print(f"{isa:12}{name:34}off by {error:.1e}  {'ok' if passed else 'FAILED'}")
    print(f"{isa:12}{sum(verdicts)} passed, {verdicts.count(False)} failed", flush=True)
    return all(verdicts)


def passes_on(isa: str, verbose: bool) -> bool:
    """A process chooses its instruction set once, and a bad kernel may kill it: so, a new one."""
    command = [sys.executable, "-m", "armgemm", "selftest", "--current", *["--verbose"] * verbose]
    # Python looks in the current folder first, and must find the same package there as we did.
    folder = os.path.dirname(os.path.dirname(ag.__file__))
    status = subprocess.call(command, env=os.environ | {"ARMGEMM_ISA": isa}, cwd=folder)
    if status < 0:
        print(f"{isa:12}FAILED: killed by signal {-status}", flush=True)
    return status == 0


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--current", action="store_true", help="only the instruction set in use")
    parser.add_argument("--verbose", action="store_true", help="list the checks that pass too")


def run(options: Namespace) -> int:
    if options.current:
        return 0 if passes_here(options.verbose) else 1
    verdicts = [passes_on(isa, options.verbose) for isa in ag.cpu_info().isas]
    return 0 if all(verdicts) else 1
