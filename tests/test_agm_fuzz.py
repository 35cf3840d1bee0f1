"""A short run of the fuzzer in agm_fuzz/."""

import re

import pytest

import armgemm as ag
from agm_fuzz.originals import networks, parsed
from agm_fuzz.records import write
from support import ROOT, assert_same_bits, linux_only, native_only, run_python


@pytest.fixture(scope="module")
def originals():
    return networks()


def test_the_originals_use_every_primitive(originals):
    table = (ROOT / "src_c" / "primitives" / "table.c").read_text()
    used = {node.primitive for each in originals.values() for node in parsed(*each).nodes()}
    assert used == set(re.findall(r"\bP\((\w+)\)", table))


def test_the_fuzzer_rewrites_a_file_without_changing_its_meaning(originals):
    for contents, inputs in originals.values():
        models = ag.load(write(parsed(contents, inputs))), ag.load(contents)
        ours, theirs = (
            model.run(None, dict(zip((p.name for p in model.inputs), inputs, strict=True)))
            for model in models
        )
        for pair in zip(ours, theirs, strict=True):
            assert_same_bits(*pair)


@native_only
@linux_only
def test_mutated_files_run_or_are_refused():
    report = run_python("-m", "agm_fuzz", "--cases", 2500)
    ran, failed, refused, faults = map(int, re.findall(r"\d+", report.splitlines()[-1]))
    assert min(ran, failed, refused) > 200
    assert faults == 0
