"""Draws the numbers and the arrays that go into mutants, with many at the ends of their ranges."""

import math

import numpy as np

from .records import OPEN, constant

TYPES = [
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("bool", "float16", "float32", "float64"),
]
SMALL_SIZES = [0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 33, 65]
LARGE_SIZES = [300, 4099, 2**16, 2**20 + 1, 2**24, 2**31 - 1, 2**31, 2**32 + 1, 2**40, 2**45]
EXTREME_INTEGERS = [-1, -2, -128, 127, 255, -(2**31), 2**48, 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 1.0, -1.0, 0.5, 0.3, 2.0, 7.5, 1e-3, 1e3, 65520.0, 1e9, 1e-9, 1e-44, 3e38]
EXTREME_REALS = [math.inf, -math.inf, math.nan, -3e38]
FRAME_CHANNELS = {"rgb": [3], "bgr": [3], "nv12": []}  # for others, they are guessed
MAX_STORED = 20_000  # elements; a larger array repeats


def size(rng):
    return rng.choice(LARGE_SIZES if rng.random() < 0.2 else SMALL_SIZES)


def integer(rng, near=0):
    nearby = max(min(near + rng.choice([-2, -1, 1, 2]), 2**63 - 1), -(2**63))
    return rng.choice(
        [nearby, nearby, size(rng), size(rng), -size(rng), rng.choice(EXTREME_INTEGERS)]
    )


def attribute(rng, near):
    """Half are small, as most attributes are flags, axes and indices."""
    return rng.choice([0, 0, 1, 1, 2, 3]) if rng.random() < 0.5 else integer(rng, near)


def real(rng):
    return rng.choice(EXTREME_REALS if rng.random() < 0.2 else REALS)


def shape_like(rng, shape):
    """With one axis more, fewer or of another size."""
    shape = [rng.choice(SMALL_SIZES) if each == OPEN else each for each in shape]
    place, how = rng.randint(0, len(shape)), rng.random()
    if how < 0.15:
        shape[place:place] = [rng.choice([1, size(rng)])] * rng.choice([1, 1, 8 - len(shape)])
    elif how < 0.3:
        del shape[place : place + 1]
    elif shape:
        shape[place % len(shape)] = size(rng)
    return shape


def stored_sizes(rng, shape):
    """An axis whose size becomes 1 here is repeated."""
    sizes = [1 if each and rng.random() < 0.05 else each for each in shape]
    while math.prod(max(each, 1) for each in sizes) > MAX_STORED:
        sizes[sizes.index(max(sizes))] = 1
    return sizes


def elements(rng, name, sizes):
    generator, dtype = np.random.default_rng(rng.getrandbits(32)), np.dtype(name)
    if rng.random() < 0.1:  # which also makes bools that are neither 0 nor 1
        data = generator.bytes(math.prod(sizes) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(sizes)
    if dtype.kind == "f":
        return np.asarray(generator.standard_normal(sizes)).astype(dtype)
    return np.asarray(generator.integers(0, rng.choice([1, 2, 4, 100]), sizes)).astype(dtype)


def with_odd_elements(rng, array):
    flat = array.flatten()
    for _ in range(rng.choice([1, 1, 2, 8]) if flat.size else 0):
        place = rng.choice([rng.randrange(flat.size)] * 5 + [slice(None)])
        if flat.dtype.kind in "iu":
            flat[place] = np.int64(integer(rng, int(flat[place].flat[0]))).astype(flat.dtype)
        else:
            flat[place] = np.float64(real(rng)).astype(flat.dtype)
    return flat.reshape(array.shape)


def new_constant(rng, name, shape, source=None):
    """It takes its elements from `source` as far as it can."""
    sizes = stored_sizes(rng, shape)
    if source is not None and source.size:
        stored = np.resize(source, sizes).astype(name)
    else:
        stored = elements(rng, name, sizes)
    return constant(stored, shape)


def in_some_layout(rng, array):
    if not array.ndim or rng.random() < 0.7 or array.size > MAX_STORED:
        return array
    order = rng.sample(range(array.ndim), array.ndim)
    steps = tuple(slice(None, None, rng.choice([1, 1, -1])) for _ in order)
    return array.transpose(order)[steps].copy()[steps].transpose(np.argsort(order))


def frame(rng, options):
    sides = [rng.choice([1, 6, 6, 12, 31, 48]) for _ in range(2)]
    channels = FRAME_CHANNELS.get(options.format, rng.choice([[], [], [2], [4]]))
    return elements(rng, "uint8", [1] * rng.randint(0, 1) + sides + channels)


def input_for(rng, dtype, declared, example):
    """It is the example if that fits, but sometimes has other sizes or elements."""
    has_example = example is not None and example.ndim == len(declared)
    shape = list(example.shape) if has_example else [rng.randint(1, 5) for _ in declared]
    if shape and rng.random() < 0.15:
        shape[rng.randrange(len(shape))] = size(rng)
    shape = [
        fixed if isinstance(fixed, int) else own for fixed, own in zip(declared, shape, strict=True)
    ]
    if has_example and example.shape == tuple(shape) and example.size <= MAX_STORED:
        stored = example.astype(dtype)
    else:
        stored = elements(rng, dtype.name, stored_sizes(rng, shape))
    if rng.random() < 0.15:
        stored = with_odd_elements(rng, stored)
    return np.broadcast_to(in_some_layout(rng, stored), shape)
