"""Show the CPU, its features, the kernels in use and the number of threads."""

import json
import platform
import re
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

import numpy as np

import armgemm as ag
from armgemm import _core

# Linux gives an Arm core's part number, but not its name.
ARM_PARTS = {
    "0xd03": "Cortex-A53",
    "0xd05": "Cortex-A55",
    "0xd08": "Cortex-A72",
    "0xd09": "Cortex-A73",
    "0xd0b": "Cortex-A76",
    "0xd0c": "Neoverse N1",
    "0xd40": "Neoverse V1",
    "0xd41": "Cortex-A78",
    "0xd42": "Cortex-A78AE",
    "0xd49": "Neoverse N2",
    "0xd4f": "Neoverse V2",
}


def cpu_name(cpuinfo: str) -> str:
    """Each kind of core that the text of /proc/cpuinfo lists."""
    parts = re.findall(r"^CPU part\s*: (\S+)", cpuinfo, re.M)
    names = [ARM_PARTS.get(part, f"part {part}") for part in parts]
    names = names or re.findall(r"^model name\s*: (.+)", cpuinfo, re.M)
    return " + ".join(dict.fromkeys(names))


def describe() -> dict[str, object]:
    cpu, name = ag.cpu_info(), ""
    with suppress(OSError):
        name = cpu_name(Path("/proc/cpuinfo").read_text(errors="replace"))
    return {
        "armgemm": ag.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "cpu": name or "unknown",
        "architecture": cpu.architecture,
        "features": cpu.features,
        "kernels": cpu.isa,
        "available": cpu.isas,
        "omitted": _core.omitted_isas(),
        "threads": cpu.threads,
    }


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(options: Namespace) -> int:
    facts = describe()
    if options.json:
        print(json.dumps(facts, indent=2))
        return 0
    omitted = _core.omitted_isas()
    if omitted:
        facts["omitted"] = (*omitted, "(the compiler that built armgemm was too old)")
    else:
        del facts["omitted"]
    for name, value in facts.items():
        print(f"{name:14}{' '.join(value) if isinstance(value, tuple) else value}")
    return 0
