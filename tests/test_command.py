"""The `armgemm` command."""

import json
import re
from importlib.metadata import entry_points

import numpy as np
import pytest

import armgemm as ag
from armgemm.cli import bench, info, main
from support import native_only, run_python


def test_the_command_is_installed():
    assert entry_points(group="console_scripts")["armgemm"].load() is main


def test_info_names_the_kernels_and_the_threads(capsys):
    ag.set_num_threads(5)
    assert main(["info"]) == 0
    facts = dict(line.partition(" ")[::2] for line in capsys.readouterr().out.splitlines())
    assert (facts["kernels"].strip(), facts["threads"].strip()) == (ag.cpu_info().isa, "5")
    assert main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["available"] == list(ag.cpu_info().isas)


def test_info_says_which_kernels_an_old_compiler_left_out(capsys, monkeypatch):
    monkeypatch.setattr("armgemm._core.omitted_isas", lambda: ())
    assert main(["info"]) == 0
    assert "omitted" not in capsys.readouterr().out
    monkeypatch.setattr("armgemm._core.omitted_isas", lambda: ("neon-i8mm",))
    assert main(["info"]) == 0
    assert re.search(r"omitted +neon-i8mm .*compiler.*too old", capsys.readouterr().out)
    assert main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["omitted"] == ["neon-i8mm"]


def test_info_names_each_kind_of_core():
    cpuinfo = "CPU part\t: 0xd05\n" * 4 + "CPU part\t: 0xd0b\n" * 4 + "CPU part\t: 0x001\n"
    assert info.cpu_name(cpuinfo) == "Cortex-A55 + Cortex-A76 + part 0x001"


def test_selftest_passes(capsys):
    assert main(["selftest", "--current"]) == 0
    assert re.fullmatch(
        rf"{ag.cpu_info().isa} +[1-9]\d+ passed, 0 failed\n", capsys.readouterr().out
    )


@native_only
def test_selftest_runs_every_instruction_set():
    lines = run_python("-m", "armgemm", "selftest").splitlines()
    assert tuple(line.split()[0] for line in lines) == ag.cpu_info().isas


@pytest.mark.parametrize("spoil", [lambda y: y * 1.001, lambda y: y * np.nan, lambda y: y[:1]])
def test_selftest_fails_on_a_wrong_result(spoil, monkeypatch, capsys):
    correlation = ag.correlation
    monkeypatch.setattr(ag, "correlation", lambda *operands: spoil(correlation(*operands)))
    assert main(["selftest", "--current"]) == 1
    assert re.search(r"correlation .* FAILED\n.* 1 failed", capsys.readouterr().out)


@native_only
@pytest.mark.parametrize("ending", ["exit 1", "kill -KILL $$"])
def test_selftest_fails_if_one_instruction_set_does(ending, tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nif [ "$ARMGEMM_ISA" = scalar ]; then {ending}; fi\n')
    python.chmod(0o755)
    monkeypatch.setattr("sys.executable", str(python))
    assert main(["selftest"]) == 1


@native_only
def test_bench_times_every_layer(capsys, monkeypatch):
    monkeypatch.setattr(bench, "SETTLE_SECONDS", 0)
    assert main(["bench", "--json", "--seconds", "0"]) == 0
    rows = json.loads(capsys.readouterr().out)["layers"]
    assert [row["layer"] for row in rows if row["ms"] > 0] == list(bench.CASES)


def test_bench_prints_a_table_with_numpy_beside(capsys):
    assert main(["bench", "--only", "o1000", "--seconds", "0"]) == 0
    *_, header, row = capsys.readouterr().out.splitlines()
    assert "NumPy" in header
    assert re.match(r"linear 1x1x1280 o1000 +[\d.]+ +[\d.]+ +[\d.]+x", row)


def test_a_bad_value_gets_one_line(capsys):
    assert main(["bench", "--only", "lstm"]) == 2
    assert re.fullmatch(r"armgemm: --only 'lstm' matches none of: .*\n", capsys.readouterr().err)
