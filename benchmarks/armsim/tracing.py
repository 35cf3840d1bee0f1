"""Runs an aarch64 Python script under QEMU, with the plugin that samples it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cores import Core, InOrder, describe
from samples import Trace
from tools import run

HERE = Path(__file__).resolve().parent
# The first would choose kernels for the host. Without bytecode, each import takes seconds.
NOT_INHERITED = ("OPENBLAS", "PYTHONDONTWRITEBYTECODE")


def build_plugin(core: Core, scratch: Path) -> str:
    """Returns QEMU's argument for it. The samples go to scratch/samples."""
    plugin = scratch / "trace.so"
    flags = ["-O2", "-flto", "-shared", "-fPIC", "-fvisibility=hidden"]
    run(["gcc", *flags, *map(str, sorted(HERE.glob("plugin/*.c"))), "-o", str(plugin)])
    caches = ",".join(f"l{level + 1}={kib}" for level, kib in enumerate(core.cache_kib))
    in_order = isinstance(core.pipeline, InOrder)
    return f"{plugin},out={scratch / 'samples'},{caches},in_order={in_order:d}"


def trace(core: Core, script: list[str], paths: list[str], requirements: list[str]) -> Trace:
    sysroot, site = run([str(HERE / "setup"), *requirements]).splitlines()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        root, names = scratch / "root", scratch / "names"
        describe(core, root)
        for name in ("lib", "usr"):
            (root / name).symlink_to(Path(sysroot, name))
        names.touch()
        shutil.copy(HERE / "region.py", scratch)
        environment = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)} | {
            "PYTHONPATH": os.pathsep.join([folder, *paths, site]),
            "PYTHONHASHSEED": "0",
            "OMP_NUM_THREADS": "1",
            "ARMSIM_NAMES": str(names),
        }
        qemu = ["qemu-aarch64", "-cpu", f"{core.qemu},midr={core.midr:#x}"]
        qemu += ["-L", str(root), "-plugin", build_plugin(core, scratch)]
        guest = [f"{sysroot}/usr/bin/python3.11", *script]
        if subprocess.run([*qemu, *guest], env=environment, stdout=sys.stderr).returncode:
            sys.exit("the guest script failed")
        regions = (scratch / "samples").read_text().split("region ")[1:]
        return list(zip(names.read_text().splitlines(), regions, strict=True))
