"""Scores contenders with the cycle model. It is repeatable, so a peer is modelled only once."""

import json
import pickle
import subprocess
import sys
import tempfile
import zipfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from accuracy import is_right
from layers import Workload

HERE = Path(__file__).resolve().parent
PEER_FIGURES = HERE / "peers.json"
Figures = dict[str, float | None]  # millions of cycles by layer; None where there is no result


def model(name: str, layers: list[Workload], flags: list[str], options: Namespace) -> Figures:
    figures: Figures = {layer.name: None for layer in layers}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "layers").write_bytes(pickle.dumps(layers))
        armsim = [sys.executable, str(HERE / "armsim/armsim.py"), "--core", options.on, *flags]
        guest = [str(HERE / "guest.py"), name, options.precision, folder]
        done = subprocess.run([*armsim, *guest], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stderr[-2000:]}")
        for row in map(json.loads, done.stdout.splitlines()):
            layer, result = layers[int(row["region"])], np.load(f"{folder}/{row['region']}.npy")
            if is_right(name, layer, options.precision, result):
                figures[layer.name] = round(row["cycles"] / 1e6, 4)
            if options.verbose:
                print(name, row | {"region": layer.name})
    return figures


def model_armgemm(layers: list[Workload], options: Namespace) -> Figures:
    """Models the build that ``--path`` names, or else the newest aarch64 wheel."""
    with tempfile.TemporaryDirectory() as unpacked:
        if not options.path:
            wheels = list(HERE.parent.glob("wheelhouse/armgemm-*-linux_aarch64.whl"))
            if not wheels:
                sys.exit("no aarch64 build of armgemm: run wheels/cross-build, or give --path")
            zipfile.ZipFile(max(wheels, key=lambda w: w.stat().st_mtime)).extractall(unpacked)
        flags = [f"--path={path}" for path in options.path or [unpacked]]
        flags += ["--with=onnx"] * bool(options.model)
        return model("armgemm", layers, flags, options)


def model_peer(name: str, layers: list[Workload], options: Namespace) -> Figures:
    """Models the layers that peers.json lacks, with the versions it lists, and adds them to it."""
    track = f"{options.on} {options.precision}"
    kept = json.loads(PEER_FIGURES.read_text())
    figures: Figures = kept.setdefault(track, {}).setdefault(name, {})
    if missing := [layer for layer in layers if layer.name not in figures]:
        flags = [f"--with={package}" for package in ("onnx", *kept["versions"])]
        figures |= model(name, missing, flags, options)
        PEER_FIGURES.write_text(json.dumps(kept, indent=1) + "\n")
    return figures


def megacycles(name: str, layers: list[Workload], options: Namespace) -> Figures:
    if name == "armgemm":
        return model_armgemm(layers, options)
    return model_peer(name, layers, options)
