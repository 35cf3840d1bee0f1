"""Runs a fuzzer's cases in a child, so that one that crashes or hangs is reported like the rest."""

import argparse
import mmap
import os
import random
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

from support import capped

FAULT = "faults"


def shared_integers(count):
    """Zeros, which a parent and its children all see change."""
    return np.frombuffer(mmap.mmap(-1, 8 * count), np.int64)


def in_child(call):
    """Returns its exit status, or the negated signal that ended it."""
    child = os.fork()
    if child == 0:
        try:
            call()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


class Campaign:
    """Each case is drawn from its number alone. A fuzzer fills in `judge` and `save`."""

    outcomes = (FAULT,)
    spare_bytes = 2 << 30
    cpu_seconds_a_case = 10

    def __init__(self, options):
        self.options = options
        self.case = shared_integers(1)
        self.counts = shared_integers(len(self.outcomes))
        self.case[0] = options.seed
        self.deadline = np.inf

    def judge(self, rng):
        """Draws a case and tries it. Returns its outcome, and a reason or None."""
        raise NotImplementedError

    def save(self, rng, stem):
        """Draws a case, and writes it to files whose paths are `stem` with suffixes."""
        raise NotImplementedError

    def outcome_of_signal(self):
        return FAULT

    def heading(self, outcome, reason):
        """What a case is shown as, or None to say nothing of it."""
        return "FAULT" if outcome == FAULT else None

    def goes_on(self):
        return self.counts.sum() < self.options.cases and time.monotonic() < self.deadline

    def rng(self):
        return random.Random(int(self.case[0]))

    def record(self, outcome, reason):
        if heading := self.heading(outcome, reason):
            print(f"{heading} in case {self.case[0]}: {reason}", flush=True)
            if self.options.save:
                self.save(self.rng(), self.options.save / str(self.case[0]))
        self.counts[self.outcomes.index(outcome)] += 1
        self.case += 1

    def run_cases(self):
        while self.goes_on():
            with capped(self.spare_bytes, self.cpu_seconds_a_case):
                verdict = self.judge(self.rng())
            self.record(*verdict)

    def run(self):
        """Prints the count of each outcome, and returns the exit status."""
        self.deadline = time.monotonic() + (self.options.seconds or np.inf)
        while self.goes_on():
            status = in_child(self.run_cases)
            if status < 0:
                self.record(self.outcome_of_signal(), signal.strsignal(-status))
            elif status:
                self.record(FAULT, f"exit status {status}")
        counts = dict(zip(self.outcomes, self.counts.tolist(), strict=True))
        print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
        return int(counts[FAULT] > 0)


def read_options(package, description, **flags):
    """Those of every campaign, and the fuzzer's own flags, each given with its help."""
    parser = argparse.ArgumentParser(f"python -m {package}", description=description)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--cases", type=int, help="stop after this many (default: 1000)")
    parser.add_argument("--seconds", type=float, help="stop after this long")
    parser.add_argument("--save", type=Path, help="a folder for the files of each fault")
    parser.add_argument("--node-tests", action="store_true", help="mutate ONNX's own tests too")
    for name, text in flags.items():
        parser.add_argument(f"--{name}", action="store_true", help=text)
    options = parser.parse_args()
    options.cases = options.cases or (sys.maxsize if options.seconds else 1000)
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    return options
