"""The machine that a race runs on: its name, and where downloads are kept."""

import os
import platform
import re
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("ARMGEMM_CACHE") or Path.home() / ".cache/armgemm")  # as in common.sh


def output_of(*command: str) -> str:
    """Empty where there is no such program."""
    try:
        english = os.environ | {"LC_ALL": "C"}
        return subprocess.run(command, capture_output=True, text=True, env=english).stdout
    except FileNotFoundError:
        return ""


def processors() -> list[str]:
    """A chip with big and little cores has several. On Arm, /proc/cpuinfo names none."""
    if platform.system() == "Darwin":
        return output_of("sysctl", "-n", "machdep.cpu.brand_string").splitlines()
    return re.findall(r"^\s*Model name:\s*(\w.*)", output_of("lscpu"), re.M)


def name() -> str:
    """Such as "Raspberry Pi 5 Model B Rev 1.0 (Cortex-A76)"."""
    cpu = " + ".join(dict.fromkeys(processors())) or platform.machine()
    board = Path("/proc/device-tree/model")
    if not board.exists():
        return cpu
    model = board.read_text().rstrip("\0")
    return f"{model} ({cpu})"
