"""The peers' modelled figures, kept in peers.json. The model is repeatable, so once is enough."""

import json
from pathlib import Path

FILE = Path(__file__).resolve().parent / "peers.json"
Figures = dict[str, float | None]  # millions of cycles by workload; None where there is no result


def track(core: str, precision: str, cores: int) -> str:
    return f"{core} {precision}" + (f" x{cores}" if cores > 1 else "")


def requirements() -> list[str]:
    """The versions of the peers that the figures are of."""
    return list(json.loads(FILE.read_text())["versions"])


def read(track: str, peer: str) -> Figures:
    return dict(json.loads(FILE.read_text()).get(track, {}).get(peer, {}))


def add(track: str, peer: str, figures: Figures) -> None:
    kept = json.loads(FILE.read_text())
    kept.setdefault(track, {}).setdefault(peer, {}).update(figures)
    FILE.write_text(json.dumps(kept, indent=1) + "\n")
