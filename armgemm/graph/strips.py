"""Finds the chains of steps that should run a strip of rows at a time, to stay in cache."""

from .._core import CHAIN_STEPS, Conv2d
from .builder import Step
from .memory import Lives
from .views import IMAGE_ORDER, dense

LARGE_IMAGE_BYTES = 512 << 10  # the L2 cache of a Raspberry Pi 5's core
MOST_WEIGHT_BYTES = 192 << 10  # which each strip reads again
FEWEST_ROWS = 8
BY_ELEMENT = {"activate", "add", "subtract", "multiply", "multiply_add", "prelu", "cast"}


def works_by_rows(step: Step) -> bool:
    out, x = step.views[:2]
    if not (out and x and out.ndim == 4 and out.shape[2] >= FEWEST_ROWS):
        return False
    layer = step.options.get("layer")
    if isinstance(layer, Conv2d):
        return not layer.algorithm(x.shape).startswith("winograd")
    return step.operation in BY_ELEMENT


def feeds_next(steps: list[Step], time: int, lives: Lives) -> bool:
    """Whether a step makes a large image, all of which the next step alone reads."""
    made = steps[time].views[0]
    if not made or lives.get(made.buffer) != [time, time + 1] or len(made.shape) != 4:
        return False
    whole, reader = dense(made.shape, made.dtype, IMAGE_ORDER), steps[time + 1]
    reads = [i for i, view in enumerate(reader.views) if view and view.buffer is made.buffer]
    return (
        made.buffer.size >= LARGE_IMAGE_BYTES * made.shape[0]
        and (made.strides, made.buffer.size) == (whole.strides, whole.buffer.size)
        and all(reader.views[i] == made for i in reads)
        and (reads == [1] or reader.operation != "layer")
        and works_by_rows(steps[time])
        and works_by_rows(reader)
    )


def cut(chain: range, steps: list[Step]) -> list[range]:
    """Cuts a chain at its smallest tensors until its weights fit the cache.

    Threads repeat the rows that tall windows share, which would add up if it had several.
    """
    if len(chain) < 2:
        return []
    options = [steps[time].options for time in chain]
    if (
        len(chain) <= CHAIN_STEPS
        and sum(each.get("weight_bytes", 0) for each in options) <= MOST_WEIGHT_BYTES
        and sum(each.get("tall_window", False) for each in options[1:]) <= 1
    ):
        return [chain]
    sizes = [made.buffer.size for time in chain[:-1] if (made := steps[time].views[0])]
    # Of equal sizes the one nearest the middle, so that a long chain takes few levels of cuts.
    at = 1 + min(range(len(sizes)), key=lambda i: (sizes[i], abs(2 * i - len(sizes))))
    return cut(chain[:at], steps) + cut(chain[at:], steps)


def find_chains(steps: list[Step], lives: Lives) -> list[range]:
    runs: list[range] = []
    for buffer, (time, _) in lives.items():
        if buffer.size >= LARGE_IMAGE_BYTES and feeds_next(steps, time, lives):
            start = runs.pop().start if runs and runs[-1].stop == time + 1 else time
            runs.append(range(start, time + 2))
    return [chain for run in runs for chain in cut(run, steps)]


def keep_through(chain: range, steps: list[Step], lives: Lives) -> None:
    """A chain's last step starts to write before the others are done with what they read."""
    for time in chain[:-1]:
        for view in steps[time].views[1:]:
            if view and (life := lives.get(view.buffer)) and life[0] < chain.start:
                life[1] = max(life[1], chain[-1])
