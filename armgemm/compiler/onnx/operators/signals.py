"""Fourier transforms, as products with a constant matrix. That suits the frames of audio."""

import numpy as np

from ....interface import Array
from ... import primitives as p
from ...builder import to_axis
from ...graph import Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .constants import integer
from .layers import product

MAX_LENGTH = 4096  # as the matrix grows with its square


def fourier_matrix(points: int, parts: int, length: int, inverse: bool, onesided: bool) -> Array:
    """As (point, part, result, part), where the parts are the real and perhaps the imaginary."""
    results = length // 2 + 1 if onesided and not inverse else length
    # The angles are reduced in integers, so that those of a long signal are exact too.
    turns = np.outer(np.arange(points), np.arange(results)) % length
    angles = np.arange(length) * (2 * np.pi / length) * (1 if inverse else -1)
    cosines, sines = (
        each.round(15) / (length if inverse else 1) for each in (np.cos(angles), np.sin(angles))
    )
    rotations = np.array([[cosines, sines], [-sines, cosines]])[:parts]
    if not (inverse and onesided):
        return np.asarray(rotations[:, :, turns].transpose(2, 0, 3, 1))
    # The result is real, and each point also stands for its mirror image, unless it is its own.
    counts = np.where(2 * np.arange(points) % length, 2, 1)
    return np.asarray((rotations[:, :1, turns] * counts[:, None]).transpose(2, 0, 3, 1))


def transform(g: Lowering, x: Value, length: int, inverse: bool, onesided: bool) -> Value:
    """Along the axis before the last. A signal is cut to `length`, or padded with zeros."""
    parts = g.known_size(x, -1, "the number of its input's parts")
    if length < 1 or parts not in (1, 2):
        raise ValueError("its length must be positive, and its input's last size be 1 or 2")
    if onesided and parts != 1 + inverse:
        raise ValueError("a one-sided transform is from reals, or its inverse from complex numbers")
    if length > MAX_LENGTH:
        raise UnsupportedError(f"a length of over {MAX_LENGTH}")
    points = length // 2 + 1 if inverse and onesided else length
    if x.shape[-2] != points:
        pads = g.sizes([0, g.map("subtract", points, g.size(x, -2))])
        x = g.add(p.Pad((x.rank - 2,)), x, pads, g.constant(0, x.dtype))
    matrix = fourier_matrix(points, parts, length, inverse, onesided)
    outer = g.shape(x, 0, -2)
    weight = g.constant(matrix.reshape(points * parts, -1), x.dtype)
    y = product(g, g.reshape(x, [outer, points * parts]), weight)
    return g.reshape(y, [outer, *matrix.shape[2:]])


def known_integer(g: Lowering, x: Value, what: str) -> int:
    return int(g.known(integer(g, x), what).item())


@operator("DFT", choices={"inverse": (0, 1), "onesided": (0, 1)})
def fourier(
    g: Lowering, node: OnnxNode, x: Value, given: Value | None = None, named: Value | None = None
) -> Value:
    inverse, onesided = bool(node.get("inverse")), bool(node.get("onesided"))
    default = node.get("axis", 1) if node.opset < 20 else -2
    axis = to_axis(known_integer(g, named, "axis") if named else default, x.rank)
    if axis == x.rank - 1:
        raise ValueError("its last axis holds the real and imaginary parts, and is no signal")
    if given:
        length = known_integer(g, given, "dft_length")
    else:
        size = g.known_size(x, axis, "its length")
        length = 2 * (size - 1) if inverse and onesided else size
    y = transform(g, g.move_axis(x, axis, -2), length, inverse, onesided)
    return g.move_axis(y, -2, axis)


@operator("STFT", choices={"onesided": (1, 0)})
def short_time_fourier(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    hop: Value,
    window: Value | None = None,
    given: Value | None = None,
) -> Value:
    if x.rank == 2:  # PyTorch leaves out the axis of a real signal's one part
        x = g.unsqueeze(x, [2])
    if x.rank != 3:
        raise ValueError(f"its signal has shape {x.shape}, but must have 3 axes")
    if given:
        length = known_integer(g, given, "frame_length")
    else:
        length = g.known_size(window or x, 0 if window else 1, "its frames' length")
    if length > MAX_LENGTH:
        raise UnsupportedError(f"a length of over {MAX_LENGTH}")
    step = integer(g, hop)
    step = g.require(step, g.map("less", 0, step), "its frame_step must be positive")
    starts = g.add(p.Iota(), g.sizes([0]), g.map("subtract", g.size(x, 1), length - 1), step)
    frames = g.gather(x, 1, g.map("add", g.unsqueeze(starts, [1]), g.arange(length)))
    if window:
        frames = g.map("multiply", frames, g.reshape(window, [length, 1]))
    return transform(g, frames, length, False, bool(node.get("onesided", 1)))
