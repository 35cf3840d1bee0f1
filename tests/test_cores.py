"""The default number of threads, on made-up /proc and /sys trees and on this machine."""

import ctypes
import os
import sys

import pytest

from building import FLAGS, SOURCES, needs_compiler, run
from support import ROOT, run_python

pytestmark = needs_compiler

CPUS = 8
SELF, MOUNTS = "proc/self/cgroup", "proc/self/mountinfo"


def mounts(*hierarchies):
    """Each is a mount point, the group at its top, and its controllers: none for version 2."""
    lines = [f"1 0 0:1 / / rw - overlay overlay rw,lowerdir={'/layer' * 500}"]
    for point, top, controllers in hierarchies:
        kind = "cgroup" if controllers else "cgroup2"
        lines.append(f"7 1 0:9 {top} {point} rw shared:4 - {kind} cgroup rw,{controllers}")
    return {MOUNTS: "\n".join(lines)}


USUAL_MOUNTS = mounts(
    ("/sys/fs/cgroup", "/", ""),
    ("/sys/fs/cgroup/cpu", "/", "cpu"),
    ("/sys/fs/cgroup/cpu,cpuacct", "/", "cpu,cpuacct"),
)
CONTAINER = mounts(("/sys/fs/cgroup/cpu", "/docker/1f", "cpu,cpuacct"))


def version_2(group, text):
    return {f"sys/fs/cgroup/{group}/cpu.max": text}


def version_1(group, quota):
    folder = f"sys/fs/cgroup/{group}"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


def capacities(*values):
    folder = "sys/devices/system/cpu"
    return {f"{folder}/cpu{cpu}/cpu_capacity": value for cpu, value in enumerate(values)}


def cores(*identities):
    folder = "sys/devices/system/cpu"
    return {
        f"{folder}/cpu{cpu}/regs/identification/midr_el1": f"{midr:#018x}"
        for cpu, midr in enumerate(identities)
    }


A53, A55, A72, A73, A76 = 0x410FD034, 0x412FD050, 0x410FD083, 0x410FD092, 0x414FD0B0
RK3588 = capacities(*[414] * 4, *[1024] * 4)
MT8183 = capacities(*[741] * 4, *[1024] * 4) | cores(*[A53] * 4, *[A73] * 4)
SYSTEMS = {
    "no cgroup or sys": ({}, 8),
    "v2 without a quota": ({SELF: "0::/"} | version_2("", "max 100000"), 8),
    "v2 quota": ({SELF: "0::/a/b"} | version_2("a/b", "300000 100000"), 3),
    "v2 quota rounds down": ({SELF: "0::/"} | version_2("", "125000 50000"), 2),
    "v2 quota under one core": ({SELF: "0::/"} | version_2("", "20000 100000"), 1),
    "v2 quota over the cores": ({SELF: "0::/"} | version_2("", "6400000 100000"), 8),
    "v2 quota of an ancestor": (
        {SELF: "0::/a/b/c"} | version_2("a", "200000 100000") | version_2("a/b/c", "500000 100000"),
        2,
    ),
    "v2 quota of a stranger": ({SELF: "0::/a"} | version_2("b", "200000 100000"), 8),
    "v1 without a quota": ({SELF: "3:cpu,cpuacct:/"} | version_1("cpu,cpuacct", -1), 8),
    "v1 quota": ({SELF: "4:memory:/\n3:cpu,cpuacct:/a"} | version_1("cpu,cpuacct/a", 400000), 4),
    "v1 in a container": ({SELF: "3:cpu:/docker/1f"} | CONTAINER | version_1("cpu", 200000), 2),
    "v1 within a container": (
        {SELF: "3:cpu:/docker/1f/a"} | CONTAINER | version_1("cpu/a", 200000),
        2,
    ),
    "v1 beside a container": (
        {SELF: "3:cpu:/docker/1f0"} | CONTAINER | version_1("cpu", 200000),
        8,
    ),
    "v2 outside the namespace": ({SELF: "0::/../a"} | version_2("", "200000 100000"), 8),
    "v2 mounted elsewhere": (
        {SELF: "0::/a b/c", "my groups/c/cpu.max": "200000 100000"}
        | mounts((r"/my\040groups", r"/a\040b", "")),
        2,
    ),
    "garbled mounts": ({SELF: "0::/", MOUNTS: "\n - \n1 - cgroup2\n\\0 - cgroup2 \\"}, 8),
    "v1 cpuset is not cpu": ({SELF: "3:cpuset:/a\n2:cpu:/"} | version_1("cpu/a", 200000), 8),
    "garbled files": ({SELF: "x\n:\n0::/"} | version_2("", "100000 0") | capacities("-", -5), 8),
    "overlong group": ({SELF: "0::" + "/group" * 1000}, 8),
    "big and little": (RK3588, 4),
    "prime, big and little": (capacities(*[280] * 4, *[855] * 3, 1024), 4),
    "in-order cores of a high capacity": (MT8183, 4),
    "in-order cores and no capacities": (cores(*[A53] * 6, *[A72] * 2), 2),
    "Qualcomm's in-order cores": (cores(*[0x51DF805E] * 6, *[0x51FF804F] * 2), 2),
    "another maker's part of the same number": (cores(*[0x480FD030] * 6, *[A76] * 2), 8),
    "only in-order cores": (capacities(*[820] * 4, *[1024] * 4) | cores(*[A55] * 8), 8),
    "slow out-of-order cores": (capacities(*[400] * 5, *[1024] * 3) | cores(*[A76] * 8), 3),
    "big cores and a quota": (RK3588 | {SELF: "0::/"} | version_2("", "300000 100000"), 3),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The function is not public, so its file is compiled alone."""
    path = tmp_path_factory.mktemp("cores") / "cores.so"
    run("cc", *FLAGS, "-shared", "-fPIC", SOURCES / "runtime" / "cores.c", "-o", path)
    return ctypes.CDLL(str(path))


@pytest.fixture
def usable_cores(library, tmp_path):
    def count(files, allowed):
        for name, text in (USUAL_MOUNTS | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        mask = bytes(cpu in allowed for cpu in range(CPUS))
        return library.ag_usable_cores_under(bytes(tmp_path), mask, CPUS)

    return count


@pytest.mark.parametrize(("files", "expected"), SYSTEMS.values(), ids=SYSTEMS)
def test_quotas_and_little_cores_lower_the_count(usable_cores, files, expected):
    assert usable_cores(files, range(CPUS)) == expected


@pytest.mark.parametrize(("allowed", "expected"), [({0, 1, 2}, 3), ({0, 1, 6, 7}, 2), ({3, 4}, 1)])
@pytest.mark.parametrize("chip", [RK3588, MT8183], ids=["RK3588", "MT8183"])
def test_the_fastest_cores_of_the_affinity_mask_count(usable_cores, chip, allowed, expected):
    assert usable_cores(chip, allowed) == expected


@pytest.fixture(scope="module")
def on_a_mac(tmp_path_factory):
    """The macOS branch of the same file, with a sysctl that reads the environment."""
    path = tmp_path_factory.mktemp("mac") / "cores.so"
    mock = ROOT / "tests" / "c" / "mock_macos"
    sources = SOURCES / "runtime" / "cores.c", mock / "sysctl.c"
    system = "-D__APPLE__", "-U__linux__", f"-I{mock}"
    run("cc", *FLAGS, *system, "-shared", "-fPIC", *sources, "-o", path)
    return ctypes.CDLL(str(path))


MACS = {
    "M1": ([("Performance", 4), ("Efficiency", 4)], 4),
    "M5": ([("Super", 4), ("Efficiency", 6)], 4),
    "M5 Pro": ([("Super", 6), ("Performance", 12)], 18),
    "three levels": ([("Super", 2), ("Performance", 5), ("Efficiency", 4)], 7),
    "unnamed levels": ([(None, 6), (None, 2)], 6),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the mock would clash with the real sysctl")
@pytest.mark.parametrize(("levels", "expected"), MACS.values(), ids=MACS)
def test_a_mac_uses_all_but_its_efficiency_cores(on_a_mac, monkeypatch, levels, expected):
    for level, (name, count) in enumerate(levels):
        monkeypatch.setenv(f"hw.perflevel{level}.physicalcpu", str(count))
        if name:
            monkeypatch.setenv(f"hw.perflevel{level}.name", name)
    assert on_a_mac.ag_usable_cores() == expected


@pytest.mark.skipif(sys.maxsize < 2**32, reason="addresses have 32 bits")
def test_the_pool_shares_a_job_of_over_2_to_the_32_tasks(tmp_path):
    names = "clock", "error", "memory", "pool", "tuning"
    runtime = [SOURCES / "runtime" / f"{name}.c" for name in names]
    program = tmp_path / "many_tasks"
    run("cc", *FLAGS, ROOT / "tests/c/many_tasks.c", *runtime, "-lm", "-pthread", "-o", program)
    assert int(run(program)) == 2**33


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity masks")
def test_a_process_pinned_to_one_core_uses_one_thread():
    code = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    code += "import armgemm; print(armgemm.get_num_threads())"
    assert run_python("-c", code, ARMGEMM_NUM_THREADS=None, OMP_NUM_THREADS=None) == "1\n"
