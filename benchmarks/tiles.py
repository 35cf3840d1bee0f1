#!/usr/bin/env python3
"""Forces each method and Winograd tile in turn, to show what the chosen one loses to the best.

The costs that choose are in src_c/runtime/tuning.c.
"""

from argparse import Namespace
from dataclasses import asdict
from statistics import geometric_mean

import race
from layers import ForcedLayer, Layer, Workload
from modelling import modelled

POINTS = range(3, 9)


def has_a_choice(layer: Layer) -> bool:
    return layer.kind in ("conv", "deconv") and layer.kernel > 1 and layer.family != "depthwise"


def compare(layer: Layer, options: Namespace) -> float:
    """Prints the cost of each choice, and returns that of the layer's own over the least."""
    forced = [ForcedLayer(**asdict(layer), method="direct")]
    for method in ("winograd", "winograd_on_the_fly"):
        forced += [ForcedLayer(**asdict(layer), method=method, points=n) for n in POINTS]
    layers: list[Workload] = [layer, *forced]
    scores = race.timed(layers, options) if options.on == "native" else modelled(layers, options)[1]
    costs = {each.choice: scores[each]["armgemm"] for each in forced if scores[each]}
    loss = scores[layer]["armgemm"] / min(costs.values())
    listed = " ".join(f"{choice} {cost:.3f}" for choice, cost in costs.items())
    print(f"{layer.name:34}chosen {scores[layer]['armgemm']:.3f} | {listed} | {loss:.2f}x")
    return loss


def main() -> None:
    parser = race.common_parser(__doc__)
    parser.set_defaults(who=["armgemm"], cores=[1])
    options = parser.parse_args()
    layers = [x for x in race.chosen_layers(options) if has_a_choice(x)]
    if not layers:
        parser.error("no layer with a choice of method matches --only")
    losses = [compare(layer, options) for layer in layers]
    print(f"chosen over best: geomean {geometric_mean(losses):.2f}x, worst {max(losses):.2f}x")


if __name__ == "__main__":
    main()
