#!/usr/bin/env python3
"""Draws armgemm's lead on each layer, one panel for each file that `race.py --json` saved."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

AHEAD, BEHIND = "#2a7ab0", "#d1603d"


def title(race: dict[str, Any]) -> str:
    if race["on"] != "native":
        cores = f", {race['threads']} cores" * (race["threads"] > 1)
        return f"{race['on'].upper()}{cores}, {race['precision']}, modelled"
    return f"{race['threads']} thread{'s' * (race['threads'] > 1)}, {race['precision']}, timed"


def draw(axes: Axes, race: dict[str, Any]) -> None:
    """Bars start at 1x on a log scale, so that a gain and its inverse are equally long."""
    leads = {layer["name"]: layer["lead"] for layer in race["layers"] if layer["lead"]}
    values = list(leads.values())
    colors = [AHEAD if lead >= 1 else BEHIND for lead in values]
    bars = axes.barh(list(leads), [lead - 1 for lead in values], left=1, color=colors)
    axes.bar_label(bars, [f"{lead:.2f}" for lead in values], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(title=title(race), xlim=(min(*values, 1) / 1.5, max(*values, 2) * 1.5), ymargin=0.01)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False, labelsize=9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="+", type=Path, metavar="RACE.json")
    parser.add_argument("-o", "--output", type=Path, default="leads.svg")
    options = parser.parse_args()
    races = [json.loads(path.read_text()) for path in options.races]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "armgemm"})  # small, stable files
    size = 2.5 + 3 * len(races), 1 + 0.22 * len(races[0]["layers"])
    figure, (panels,) = plt.subplots(
        1, len(races), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for axes, race in zip(panels, races, strict=True):
        draw(axes, race)
    panels[0].invert_yaxis()
    figure.supxlabel("armgemm's speed over the best peer on each layer", fontsize=10)
    figure.savefig(options.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
