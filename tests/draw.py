"""Seeded random operands and options."""

import random

import numpy as np

ACTIVATIONS = [
    "relu",
    "relu6",
    "hardswish",
    "silu",
    "sigmoid",
    "gelu",
    ("leaky_relu", 0.1),
    ("clip", -0.5, 0.75),
]


def around(*edges):
    """The sizes at, below and above each edge."""
    return sorted({size for edge in edges for size in (edge - 1, edge, edge + 1) if size > 0})


# A tile is 6 rows (8 pixels if depthwise) by up to 4 vectors of 1, 4, 8 or 16 lanes.
ROW_EDGES = around(1, 4, 6, 8, 12, 16)
COLUMN_EDGES = around(1, 4, 8, 12, 16, 24, 32, 48, 64)
DEPTH_EDGES = around(1, 4, 8, 16, 256, 512)


class Draw(random.Random):
    """Python's generator, extended with arrays of `dtype`."""

    dtype = np.dtype(np.float32)

    def array(self, *shape, terms=1):
        """Zero-mean values, scaled so that a sum of `terms` of them is of unit size."""
        values = np.random.default_rng(self.getrandbits(32)).random(shape, np.float32)
        return np.asarray((values - 0.5) * (12 / max(terms, 1)) ** 0.5, self.dtype)

    def flag(self):
        return self.random() < 0.5

    def pair(self, low, high):
        return self.randint(low, high), self.randint(low, high)

    def mostly_ones(self, high):
        """A stride or dilation: 1 is the usual one, and has the most code of its own."""
        return (1, 1) if self.flag() else self.pair(1, high)

    def padding(self, high):
        sides = self.pair(0, high) + self.pair(0, high)
        return self.choice([sides, sides, sides[:2], sides[0], "same", "valid"])

    def activation(self):
        return self.choice(ACTIVATIONS) if self.flag() else None
