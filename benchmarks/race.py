#!/usr/bin/env python3
"""Races armgemm against the fastest peer on each layer, timed here or modelled on an Arm core."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import contenders
from accuracy import TOLERANCE, is_right
from armsim.cores import CORES
from layers import SUITE, Layer, Network, Workload
from modelling import megacycles
from timing import milliseconds

Row = dict[str, float]  # each contender's cost
Scores = dict[Workload, Row]


def timed(layers: list[Workload], options: argparse.Namespace) -> Scores:
    from threadpoolctl import threadpool_limits  # a modelled race needs NumPy alone

    threadpool_limits(options.threads, "blas")
    scores = {}
    for layer in layers:
        runs = {}
        for name in options.who:
            if entry := contenders.prepare(name, layer, options.precision, options.threads):
                entry.run()
                if is_right(name, layer, options.precision, entry.result()):
                    runs[name] = entry.run
        scores[layer] = milliseconds(runs, options.threads)
    return scores


def modelled(layers: list[Workload], options: argparse.Namespace) -> Scores:
    figures = {name: megacycles(name, layers, options) for name in options.who}
    return {
        layer: {name: cost for name in options.who if (cost := figures[name][layer.name])}
        for layer in layers
    }


def lead(row: Row) -> float | None:
    """How many times as fast as the best peer armgemm is."""
    peers = [cost for name, cost in row.items() if name != "armgemm"]
    return min(peers) / row["armgemm"] if peers and "armgemm" in row else None


def print_rows(scores: Scores, peak: int | None) -> None:
    for layer, row in scores.items():
        line = f"{layer.name:34}" + " ".join(f"{name} {cost:.3f}" for name, cost in row.items())
        if peak and layer.operations:
            line += f" | direct at peak {layer.operations / peak / 1e6:.3f}"
        print(f"{line} | {ratio:.2f}x" if (ratio := lead(row)) else line)


def print_summary(scores: Scores) -> None:
    leads = {layer: ratio for layer, row in scores.items() if (ratio := lead(row))}
    if not leads:
        return
    families = defaultdict(list)
    for layer, ratio in leads.items():
        families[layer.family].append(ratio)
    print("by family:", ", ".join(f"{key} {geometric_mean(x):.2f}x" for key, x in families.items()))
    # Correlation has no tuned peer, so it stays out of the totals unless it is all there is.
    counted = [layer for layer in leads if layer.family != "corr"] or list(leads)
    rows = [scores[layer] for layer in counted]
    for peer in contenders.PEERS:
        if ratios := [row[peer] / row["armgemm"] for row in rows if peer in row]:
            print(f"over {peer}: {geometric_mean(ratios):.2f}x on {len(ratios)}")
    best = [leads[layer] for layer in counted]
    print(f"over the best peer: geomean {geometric_mean(best):.2f}x, worst {min(best):.2f}x")


def save(scores: Scores, unit: str, options: argparse.Namespace) -> None:
    race = {"on": options.on, "precision": options.precision, "threads": options.threads}
    layers = [
        {"name": layer.name, "family": layer.family, "costs": row, "lead": lead(row)}
        for layer, row in scores.items()
    ]
    options.json.write_text(json.dumps(race | {"unit": unit, "layers": layers}, indent=1) + "\n")


def chosen_layers(options: argparse.Namespace) -> list[Workload]:
    if options.model:
        return [Network(str(Path(path).resolve()), shape) for path, shape in options.model]
    suite = SUITE
    if options.layers:
        listed = json.loads(options.layers.read_text())
        suite = [Layer(*row) for row in (listed.values() if isinstance(listed, dict) else listed)]
    return [
        layer
        for layer in suite
        if any(word == layer.family or word in layer.name for word in options.only)
        and (layer.weighted or options.precision != "i8")
    ]


def common_parser(description: str | None) -> argparse.ArgumentParser:
    """The options that say what to measure, and where."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--on", choices=["native", *CORES], default="native")
    parser.add_argument("--precision", choices=TOLERANCE, default="f32")
    parser.add_argument("--threads", type=int, default=1, help="native only")
    parser.add_argument("--only", nargs="+", default=[""], help="families, or parts of layer names")
    parser.add_argument("--layers", type=Path, help="JSON rows of Layer fields, for the suite")
    parser.add_argument("--path", action="append", help="an unzipped aarch64 wheel to model")
    parser.add_argument("--verbose", action="store_true", help="the model's whole row for each run")
    return parser


def main() -> None:
    everyone = ["armgemm", *contenders.PEERS]
    parser = common_parser(__doc__)
    parser.add_argument("--model", nargs=2, action="append", metavar=("FILE.onnx", "1x3x224x224"))
    parser.add_argument("--who", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the table, to plot")
    options = parser.parse_args()
    if not (layers := chosen_layers(options)):
        parser.error("no layer matches --only")

    if options.on == "native":
        scores, unit, peak = timed(layers, options), "ms", None
    else:
        scores, unit = modelled(layers, options), "Mcycles"
        peak = CORES[options.on].peak.get(options.precision)
    print(f"{options.on} {options.precision}, {unit}")
    print_rows(scores, peak)
    print_summary(scores)
    if options.json:
        save(scores, unit, options)


if __name__ == "__main__":
    main()
