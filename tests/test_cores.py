"""The default number of threads, on made-up /proc and /sys trees and on this machine."""

import ctypes
import os

import pytest

from building import WARNINGS, needs_compiler, run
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


RK3588 = capacities(*[414] * 4, *[1024] * 4)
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
    "big cores and a quota": (RK3588 | {SELF: "0::/"} | version_2("", "300000 100000"), 3),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The function is not public, so its file is compiled alone."""
    path, sources = tmp_path_factory.mktemp("cores") / "cores.so", ROOT / "src_c"
    flags = ["-std=c11", "-shared", "-fPIC", *WARNINGS, f"-I{sources}"]
    run("cc", *flags, sources / "runtime" / "cores.c", "-o", path)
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
def test_the_fastest_cores_of_the_affinity_mask_count(usable_cores, allowed, expected):
    assert usable_cores(RK3588, allowed) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity masks")
def test_a_process_pinned_to_one_core_uses_one_thread():
    code = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    code += "import armgemm; print(armgemm.get_num_threads())"
    assert run_python("-c", code, ARMGEMM_NUM_THREADS=None, OMP_NUM_THREADS=None) == "1\n"
