#!/usr/bin/env python3
"""Races armgemm against its peers on layers or networks, timed here or modelled on an Arm core."""

import argparse
import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import contenders
import machine
from accuracy import TOLERANCE, is_right
from armsim.cores import CORES
from layers import INT8_NETWORKS, NETWORKS, SUITE, Layer, Network, Workload
from modelling import COLUMNS, modelled
from report import Scores, lead, print_race
from timing import milliseconds


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keeps what the peers' C code prints out of the table."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


@stdout_to_stderr()
def timed(workloads: list[Workload], options: argparse.Namespace) -> Scores:
    from threadpoolctl import threadpool_limits  # a modelled race of layers needs NumPy alone

    threadpool_limits(options.threads, "blas")
    scores = {}
    for workload in workloads:
        runs = {}
        for name in options.who:
            if entry := contenders.prepare(name, workload, options.precision, options.threads):
                entry.run()
                if is_right(name, workload, options.precision, entry.result()):
                    runs[name] = entry.run
        scores[workload] = milliseconds(runs, options.threads)
    return scores


def installed_peers() -> list[str]:
    """Not every peer has a wheel for every board."""
    absent = [peer for peer, module in contenders.PEERS.items() if not find_spec(module)]
    if absent:
        print(f"not installed, and left out: {', '.join(absent)}", file=sys.stderr)
    return [peer for peer in contenders.PEERS if peer not in absent]


def save(scores: Scores, unit: str, threads: int, options: argparse.Namespace) -> None:
    race = {"on": options.on, "precision": options.precision, "threads": threads}
    layers = [
        {"name": workload.name, "family": workload.family, "costs": row, "lead": lead(row)}
        for workload, row in scores.items()
    ]
    options.json.write_text(json.dumps(race | {"unit": unit, "layers": layers}, indent=1) + "\n")


def is_chosen(workload: Workload, options: argparse.Namespace) -> bool:
    return any(word == workload.family or word in workload.name for word in options.only)


def chosen_layers(options: argparse.Namespace) -> list[Layer]:
    suite = SUITE
    if options.layers:
        listed = json.loads(options.layers.read_text())
        suite = [Layer(*row) for row in (listed.values() if isinstance(listed, dict) else listed)]
    return [x for x in suite if is_chosen(x, options) and (x.weighted or options.precision != "i8")]


def chosen_networks(options: argparse.Namespace) -> list[Network]:
    files = [(Path(path), shape) for path, shape in options.model]
    if options.networks:
        standard = INT8_NETWORKS if options.precision == "i8" else NETWORKS
        files += [(options.networks / f"{name}.onnx", shape) for name, shape in standard.items()]
    networks = [Network(str(path.absolute()), shape) for path, shape in files]
    networks = [network for network in networks if is_chosen(network, options)]
    for network in networks:
        if not Path(network.path).is_file():
            sys.exit(
                f"there is no {network.path}; benchmarks/README.md says how to get the networks"
            )
    return networks


def common_parser(description: str | None) -> argparse.ArgumentParser:
    """The options that say what to measure, and where."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--on", choices=["native", *CORES], default="native")
    parser.add_argument("--precision", choices=TOLERANCE, default="f32")
    parser.add_argument("--threads", type=positive, default=1, help="native only")
    parser.add_argument("--only", nargs="+", default=[""], help="families, or parts of names")
    parser.add_argument("--layers", type=Path, help="JSON rows of Layer fields, for the suite")
    parser.add_argument("--path", action="append", help="an unzipped aarch64 wheel to model")
    parser.add_argument("--jobs", type=positive, default=2, help="QEMU processes at once")
    parser.add_argument("--verbose", action="store_true", help="the model's whole row for each run")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def race_parser() -> argparse.ArgumentParser:
    parser = common_parser(__doc__)
    add = parser.add_argument
    add("--networks", type=Path, metavar="FOLDER", help="race the five standard ones; two in i8")
    add("--model", nargs=2, action="append", default=[], metavar=("FILE.onnx", "1x3x224x224"))
    add(
        "--who",
        nargs="+",
        choices=["armgemm", *contenders.PEERS],
        help="timed, the default is all; modelled, it is armgemm against the peers on record",
    )
    add(
        "--cores",
        nargs="+",
        type=int,
        choices=COLUMNS,
        help="modelled only; the default is 1 for layers, and both for networks",
    )
    add("--again", action="store_true", help="model the named peers even where they are on record")
    add("--json", type=Path, metavar="FILE", help="also save the first table, to plot")
    return parser


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}"


def race_here(workloads: list[Workload], options: argparse.Namespace) -> None:
    options.who = options.who or ["armgemm", *installed_peers()]
    scores = timed(workloads, options)
    threads = counted(options.threads, "thread")
    print_race(f"{machine.name()}, {options.precision}, {threads}: ms", scores)
    if options.json:
        save(scores, "ms", options.threads, options)


def race_on_model(workloads: list[Workload], options: argparse.Namespace) -> None:
    options.who = options.who or ["armgemm"]
    options.cores = options.cores or (list(COLUMNS) if isinstance(workloads[0], Network) else [1])
    races = modelled(workloads, options)
    for cores, scores in races.items():
        title = f"{options.on.upper()}, {options.precision}, {counted(cores, 'core')}"
        peak = CORES[options.on].peak[options.precision] * cores
        print_race(f"{title}: modelled Mcycles", scores, peak)
    if any(set(row) == {"armgemm"} for scores in races.values() for row in scores.values()):
        print("A row has no peer on record: name peers with --who to model them.", file=sys.stderr)
    if options.json:
        save(races[options.cores[0]], "Mcycles", options.cores[0], options)


def main() -> None:
    parser = race_parser()
    options = parser.parse_args()
    if options.on == "native":
        if options.cores:
            parser.error("--cores is for a modelled race; give --threads")
    elif options.threads > 1:
        parser.error("--threads is for a timed race; give --cores 4")
    elif options.precision not in CORES[options.on].peak:
        parser.error(f"the {options.on} has no {options.precision} arithmetic")
    choose = chosen_networks if options.networks or options.model else chosen_layers
    workloads: list[Workload] = list(choose(options))
    if not workloads:
        parser.error("nothing matches --only")
    race = race_here if options.on == "native" else race_on_model
    race(workloads, options)


if __name__ == "__main__":
    main()
