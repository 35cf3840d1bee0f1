"""Runs the programs that the model is built on."""

import re
import subprocess
import sys

LLVM = "22"


def run(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def disassemble(words: set[int]) -> dict[int, str]:
    source = "\n".join(" ".join(map(hex, word.to_bytes(4, "little"))) for word in words)
    command = [f"llvm-mc-{LLVM}", "-triple=aarch64", "-mattr=+all", "-disassemble"]
    listing = run([*command, "-show-encoding"], source)
    return {
        int.from_bytes(bytes(int(byte, 16) for byte in encoding.split(",")), "little"): text
        for text, encoding in re.findall(r"^\s*(.*?)\s*//.*encoding: \[(.*)\]", listing, re.M)
    }
