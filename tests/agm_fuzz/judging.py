"""Loads and runs a mutant. Any result or clear error will do, but the process must not suffer."""

import ctypes
import gc
import pickle
import random
import re

import numpy as np

import armgemm as ag
from campaign import FAULT

from . import draw
from .edges import missed_edge
from .mutations import damaged, mutant
from .records import OPEN, write

RAN, FAILED, REFUSED = "ran", "loaded but failed", "refused"
OUTCOMES = RAN, FAILED, REFUSED, FAULT
LIMITS = {"max_bytes": 2**24, "max_operations": 1e7, "max_trips": 200}
MAX_REPAIRS = 12
WRONG_DECLARATION = re.compile(
    r"#(\d+)#.*a value is (\w+) with (\d) axes, but is declared as (\w+) with (\d)"
)


def repair(model, error):
    """Declares a node's result as what the error says that it is. Returns whether it could."""
    if not (found := WRONG_DECLARATION.search(str(error))):
        return False
    place, name, rank, declared_name, declared_rank = found.groups()
    for value in model.nodes()[int(place)].results:
        if (value.type, len(value.shape)) == (declared_name, int(declared_rank)):
            value.type, value.shape = name, [OPEN] * int(rank)
            return True
    return False


def loaded(rng, model, keep):
    if rng.random() < 0.1:
        return ag.load(keep(write(model, lambda directory: damaged(rng, directory))))
    for _ in range(MAX_REPAIRS):
        try:
            return ag.load(keep(write(model)))
        except ValueError as error:
            if not repair(model, error):
                raise
    return ag.load(keep(write(model)))


def drawn_inputs(rng, model, opened):
    ports = opened.inputs
    examples = [value.example for value in model.graphs[-1].inputs] + [None] * len(ports)
    return [
        draw.frame(rng, opened.frames)
        if port.shape is None
        else draw.input_for(rng, port.dtype, port.shape, example)
        for port, example in zip(ports, examples, strict=False)
    ]


def check_outputs(ports, outputs):
    """A caller in C trusts the ports as to how much it may read."""
    for port, output in zip(ports, outputs, strict=True):
        assert output.dtype == port.dtype
        for declared, size in zip(port.shape, output.shape, strict=True):
            assert isinstance(declared, str) or declared == size, (port, output.shape)


def try_mutant(rng, model, keep):
    """Returns the outcome, and the error if there was one. `keep` is shown each file."""
    outcome = REFUSED
    try:
        opened = loaded(rng, model, keep)
        outcome = FAILED
        if rng.random() < 0.05:
            pickle.dumps(opened)  # which unpacks the weights
        for _ in range(rng.choice([1, 2])):
            inputs = drawn_inputs(rng, model, opened)
            if rng.random() < 0.1:
                opened.profile(*inputs)
            outputs = opened(*inputs)
            check_outputs(opened.outputs, [outputs] if isinstance(outputs, np.ndarray) else outputs)
            outcome = RAN
    except (ValueError, TypeError, MemoryError) as error:
        # The process has far more room than the limit, so it is that which must refuse.
        is_past_limit = isinstance(error, MemoryError) and "max_bytes" not in str(error)
        return FAULT if is_past_limit else outcome, f"{type(error).__name__}: {error}"
    return outcome, None


def try_case(rng, fuzzer, keep):
    if rng.random() < 0.01:
        missed = missed_edge(rng, write(fuzzer.original(rng)), keep)
        return FAULT if missed else REFUSED, missed
    return try_mutant(rng, mutant(rng, fuzzer.original(rng), fuzzer.stock), keep)


# ---- Leaks. Python never frees some of its own memory, so LeakSanitizer cannot be used.

held_bytes = getattr(ctypes.CDLL(None), "__sanitizer_get_current_allocated_bytes", None)
if held_bytes:
    held_bytes.restype = ctypes.c_size_t


def judge(seed, fuzzer, keep=lambda contents: contents):
    """Under ASan, a case leaks if the heap grows each time that it is tried. Caches soon stop."""
    for _ in range(6):
        before = held_bytes() if held_bytes else 0
        rng = random.Random(seed)
        ag.set_num_threads(rng.choice([1, 1, 1, 1, 3]))
        verdict = try_case(rng, fuzzer, keep)
        if not held_bytes or held_bytes() <= before:
            return verdict
        gc.collect()
    return FAULT, f"it leaks {held_bytes() - before} bytes"
