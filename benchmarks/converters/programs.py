"""Runs the peers' own converters."""

import subprocess
from pathlib import Path


def run_converter(name: str, command: list[str], product: Path) -> None:
    """Runs it quietly in the product's folder. Some report a failure only by writing no file."""
    done = subprocess.run(command, cwd=product.parent, capture_output=True, text=True)
    if done.returncode or not product.exists():
        said = (done.stdout + done.stderr).strip().splitlines()[-1:]
        raise NotImplementedError(" ".join([f"it with {name} (status {done.returncode})", *said]))
