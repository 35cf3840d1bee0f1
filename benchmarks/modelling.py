"""Scores contenders with the cycle model, on one core and on four."""

import json
import pickle
import subprocess
import sys
import tempfile
import zipfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import contenders
import converters
import records
from accuracy import is_right
from layers import Network, Workload
from records import Figures
from report import Scores

HERE = Path(__file__).resolve().parent
COLUMNS = {1: "cycles", 4: "cycles_on_four"}  # armsim's figure for each number of cores


def shares(workloads: list[Workload], jobs: int) -> list[list[Workload]]:
    """Splits them about evenly, and always alike: a figure depends a little on what ran before."""

    def size(each: Workload) -> int:
        return Path(each.path).stat().st_size if isinstance(each, Network) else each.operations

    split: list[list[Workload]] = [[] for _ in range(min(jobs, len(workloads)))]
    for workload in sorted(workloads, key=size, reverse=True):
        min(split, key=lambda share: sum(map(size, share))).append(workload)
    return split


def emulate(
    name: str, flags: list[str], options: Namespace, workloads: list[Workload]
) -> dict[Workload, dict[str, Any]]:
    """Runs one QEMU, and returns armsim's row for each workload whose result is right."""
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "workloads").write_bytes(pickle.dumps(workloads))
        armsim = [sys.executable, str(HERE / "armsim/armsim.py"), "--core", options.on, *flags]
        guest = [str(HERE / "guest.py"), name, options.precision, folder]
        done = subprocess.run([*armsim, *guest], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stderr[-2000:]}")
        for row in map(json.loads, done.stdout.splitlines()):
            workload = workloads[int(row["region"])]
            if is_right(
                name, workload, options.precision, np.load(f"{folder}/{row['region']}.npy")
            ):
                rows[workload] = row | {"region": workload.name}
    return rows


def model(
    name: str, workloads: list[Workload], flags: list[str], options: Namespace
) -> dict[int, Figures]:
    """The figures for each number of cores."""
    with ThreadPoolExecutor(options.jobs) as pool:
        parts = pool.map(partial(emulate, name, flags, options), shares(workloads, options.jobs))
        rows = {workload: row for part in parts for workload, row in part.items()}
    if options.verbose:
        for workload in filter(rows.__contains__, workloads):
            print(name, rows[workload])
    return {
        cores: {x.name: round(rows[x][column] / 1e6, 4) if x in rows else None for x in workloads}
        for cores, column in COLUMNS.items()
    }


def model_armgemm(workloads: list[Workload], options: Namespace) -> dict[int, Figures]:
    """Models the build that ``--path`` names, or else the newest aarch64 wheel."""
    with tempfile.TemporaryDirectory() as unpacked:
        if not options.path:
            wheels = list(HERE.parent.glob("wheelhouse/armgemm-*-linux_aarch64.whl"))
            if not wheels:
                sys.exit("no aarch64 build of armgemm: run wheels/cross-build, or give --path")
            zipfile.ZipFile(max(wheels, key=lambda w: w.stat().st_mtime)).extractall(unpacked)
        flags = [f"--path={path}" for path in options.path or [unpacked]]
        if any(isinstance(workload, Network) for workload in workloads):
            flags.append("--with=onnx")
        return model("armgemm", workloads, flags, options)


def recorded(peer: str, options: Namespace) -> dict[int, Figures]:
    return {n: records.read(records.track(options.on, options.precision, n), peer) for n in COLUMNS}


def record_missing(peer: str, workloads: list[Workload], options: Namespace) -> None:
    known = recorded(peer, options)
    missing = [
        workload
        for workload in workloads
        if options.again or any(workload.name not in known[cores] for cores in options.cores)
    ]
    if not missing:
        return
    print(f"modelling {peer} on {len(missing)}, for {records.FILE.name}", file=sys.stderr)
    if peer == "acl" and subprocess.run([HERE / "contenders/acl-setup"]).returncode:
        sys.exit("Arm Compute Library could not be set up")
    for workload in missing:  # here, as the converters are programs that a guest cannot start
        converters.converted(peer, workload, options.precision)
    flags = [f"--with={package}" for package in ("onnx", *records.requirements())]
    for cores, figures in model(peer, missing, flags, options).items():
        records.add(records.track(options.on, options.precision, cores), peer, figures)


def modelled(workloads: list[Workload], options: Namespace) -> dict[int, Scores]:
    """The scores for each of ``--cores``. Unless ``--who`` names peers, those on record race."""
    figures = {}
    if "armgemm" in options.who:
        figures["armgemm"] = model_armgemm(workloads, options)
    peers = [name for name in options.who if name != "armgemm"]
    for peer in peers:
        record_missing(peer, workloads, options)
    figures |= {peer: recorded(peer, options) for peer in peers or contenders.PEERS}
    return {
        cores: {
            x: {name: cost for name, each in figures.items() if (cost := each[cores].get(x.name))}
            for x in workloads
        }
        for cores in options.cores
    }
