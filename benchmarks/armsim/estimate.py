"""What the model of either kind of core says about a region."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """In cycles."""

    total: float
    pipeline: float
    memory: float
    # With the work shared evenly over four cores and one memory bus. It is a lower bound, as no
    # thread ever waits for another.
    on_four: float
    causes: dict[str, float]  # the parts of the total, where the model can tell


def half_overlapped(first: float, second: float) -> float:
    """The time of two things that the core can do at once, but seldom wholly does."""
    return max(first, second) + min(first, second) / 2
