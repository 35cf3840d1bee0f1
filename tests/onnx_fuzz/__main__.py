"""Loads and runs mutated ONNX models. Each must match onnxruntime, or raise a clear error."""

import argparse
import importlib
import mmap
import os
import random
import signal
import sys
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from support import capped

from .judging import FAULT, OUTCOMES, UNJUDGED, judge
from .mutations import mutant
from .originals import networks, single_nodes

CPU_SECONDS_A_CASE = 10
SPARE_BYTES = 2 << 30


class Campaign:
    """Cases run in a child, so that one that crashes or hangs is reported like a wrong one."""

    def __init__(self, options):
        self.options = options
        self.originals = [list(networks())] + [list(single_nodes())] * options.node_tests
        shared = np.frombuffer(mmap.mmap(-1, 8 * (2 + len(OUTCOMES))), np.int64)
        self.case, self.in_judge, self.counts = np.split(shared, [1, 2])
        self.case[0] = options.seed
        self.deadline = time.monotonic() + (options.seconds or np.inf)

    def goes_on(self):
        return self.counts.sum() < self.options.cases and time.monotonic() < self.deadline

    def draw(self):
        rng = random.Random(int(self.case[0]))
        return mutant(rng, *rng.choice(rng.choice(self.originals)))

    def record(self, outcome, reason):
        shown = outcome == FAULT or (reason and self.options.disputes)
        if shown:
            print(f"{'FAULT' if outcome == FAULT else 'DISPUTE'} in case {self.case[0]}: {reason}")
            sys.stdout.flush()
        if shown and self.options.save:
            data, feeds = self.draw()
            (self.options.save / f"{self.case[0]}.onnx").write_bytes(data)
            np.savez(self.options.save / f"{self.case[0]}.npz", **feeds)
        self.counts[OUTCOMES.index(outcome)] += 1
        self.case += 1

    @contextmanager
    def judging(self):
        """onnxruntime logs each model that it refuses, and crashes on some."""
        self.in_judge[0], errors = True, os.dup(2)
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
        os.dup2(errors, 2)
        os.close(errors)

    def run_cases(self):
        while self.goes_on():
            self.in_judge[0] = False
            with capped(SPARE_BYTES, CPU_SECONDS_A_CASE):
                verdict = judge(*self.draw(), self.judging)
            self.record(*verdict)

    def run(self):
        while self.goes_on():
            child = os.fork()
            if child == 0:
                self.run_cases()
                os._exit(0)
            if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
                reason = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                self.record(UNJUDGED if self.in_judge[0] and status < 0 else FAULT, reason)
        return dict(zip(OUTCOMES, self.counts.tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser("python -m onnx_fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--cases", type=int, help="stop after this many (default: 1000)")
    parser.add_argument("--seconds", type=float, help="stop after this long")
    parser.add_argument("--save", type=Path, help="a folder for each fault's model and inputs")
    parser.add_argument("--node-tests", action="store_true", help="mutate ONNX's own tests too")
    parser.add_argument("--disputes", action="store_true", help="show where the judges disagree")
    options = parser.parse_args()
    options.cases = options.cases or (sys.maxsize if options.seconds else 1000)
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    importlib.import_module("onnxruntime")  # or no case would be judged
    warnings.simplefilter("ignore")
    counts = Campaign(options).run()
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int(counts[FAULT] > 0)


sys.exit(main())
