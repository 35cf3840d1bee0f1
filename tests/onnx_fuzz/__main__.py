"""Loads and runs mutated ONNX models. Each must match onnxruntime, or raise a clear error."""

import importlib
import os
import sys
from contextlib import contextmanager

import numpy as np

from campaign import FAULT, Campaign, read_options, shared_integers

from .judging import OUTCOMES, UNJUDGED, judge
from .mutations import mutant
from .originals import networks, single_nodes


class OnnxCampaign(Campaign):
    outcomes = OUTCOMES

    def __init__(self, options):
        super().__init__(options)
        self.originals = [list(networks())]
        if options.node_tests:
            self.originals.append(list(single_nodes()))
        self.in_judge = shared_integers(1)

    def draw(self, rng):
        return mutant(rng, *rng.choice(rng.choice(self.originals)))

    def judge(self, rng):
        self.in_judge[0] = False
        return judge(*self.draw(rng), self.judging)

    def save(self, rng, stem):
        data, feeds = self.draw(rng)
        stem.with_suffix(".onnx").write_bytes(data)
        np.savez(stem.with_suffix(".npz"), **feeds)

    def outcome_of_signal(self):
        return UNJUDGED if self.in_judge[0] else FAULT

    def heading(self, outcome, reason):
        is_shown = reason and self.options.disputes
        return super().heading(outcome, reason) or ("DISPUTE" if is_shown else None)

    @contextmanager
    def judging(self):
        """onnxruntime logs each model that it refuses, and crashes on some."""
        self.in_judge[0], errors = True, os.dup(2)
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
        os.dup2(errors, 2)
        os.close(errors)


def main():
    options = read_options("onnx_fuzz", __doc__, disputes="show where the judges disagree")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    importlib.import_module("onnxruntime")  # or no case would be judged
    return OnnxCampaign(options).run()


sys.exit(main())
