"""Writes layers and networks in the peers' own formats.

A converter raises ``NotImplementedError`` for what it does not cover. Files are written once a
race, into a folder that an emulated guest inherits, so that it finds what the host converted.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from layers import Network, Workload

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(os.environ.setdefault("ARMGEMM_RACE_FILES", SCRATCH.name))
FORMATS = {
    "ncnn": ("to_ncnn", "param"),
    "mnn": ("to_mnn", "mnn"),
    "xnnpack": ("to_litert", "tflite"),
}


def needs_file(peer: str, workload: Workload, precision: str) -> bool:
    """ncnn and XNNPACK are given a single layer from memory."""
    if isinstance(workload, Network):
        return peer in FORMATS
    return (
        peer == "mnn" and workload.kind != "corr" and (workload.kind, precision) != ("deconv", "i8")
    )


def converted(peer: str, workload: Workload, precision: str) -> Path | None:
    """The peer's file for it, or None if there is none."""
    if not needs_file(peer, workload, precision):
        return None
    module, suffix = FORMATS[peer]
    target = FOLDER / f"{workload.name} {precision}.{suffix}"
    if not target.exists():
        try:
            import_module(f"converters.{module}").write(workload, precision, target)
        except NotImplementedError as cause:
            print(f"{peer} is left out of {workload.name}: cannot convert {cause}", file=sys.stderr)
            target.write_bytes(b"")  # so that a guest does not try again
    return target if target.stat().st_size else None
