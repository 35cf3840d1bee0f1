"""The ``armgemm`` command.

Each sub-command is a module with ``add_arguments(parser)`` and ``run(options)``, which returns the
exit status. Its docstring is its help.
"""

import argparse
import signal
import sys
from collections.abc import Sequence

import armgemm as ag

from . import bench, convert, info, run, selftest

COMMANDS = {"info": info, "selftest": selftest, "bench": bench, "run": run, "convert": convert}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="armgemm", description="Run armgemm on this device.")
    parser.add_argument("--version", action="version", version=f"armgemm {ag.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    options = parser.parse_args(arguments)
    try:
        status: int = COMMANDS[options.command].run(options)
    except (ValueError, TypeError, OSError, EOFError, ImportError, MemoryError) as error:
        print(f"armgemm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
