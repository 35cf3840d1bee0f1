"""Prints a race as Markdown that also reads well in a terminal."""

from collections import defaultdict
from statistics import geometric_mean

from contenders import PEERS
from layers import Workload

Row = dict[str, float]  # each contender's cost
Scores = dict[Workload, Row]


def lead(row: Row) -> float | None:
    """How many times as fast as the best peer armgemm is."""
    peers = [cost for name, cost in row.items() if name != "armgemm"]
    return min(peers) / row["armgemm"] if peers and "armgemm" in row else None


def contenders_in(scores: Scores) -> list[str]:
    return [name for name in ("armgemm", *PEERS) if any(name in row for row in scores.values())]


def print_table(scores: Scores, peak: int | None) -> None:
    """``peak`` is the multiply-adds a cycle, where the costs are in millions of cycles."""
    columns = {"": [workload.name for workload in scores]}
    for name in contenders_in(scores):
        columns[name] = [f"{row[name]:.3f}" if name in row else "" for row in scores.values()]
    if peak and any(workload.operations for workload in scores):
        columns["direct at peak"] = [f"{each.operations / peak / 1e6:.3f}" for each in scores]
    columns["lead"] = [f"{ratio:.2f}x" if (ratio := lead(row)) else "" for row in scores.values()]
    padded = []
    for title, cells in columns.items():
        width = max(map(len, [title, *cells]))
        align, rule = (str.rjust, "-" * (width - 1) + ":") if title else (str.ljust, "-" * width)
        padded.append([align(cell, width) for cell in (title, rule, *cells)])
    for line in zip(*padded, strict=True):
        print("|", " | ".join(line), "|")


def summary(scores: Scores) -> list[str]:
    leads = {workload: ratio for workload, row in scores.items() if (ratio := lead(row))}
    if not leads:
        return []
    lines = []
    families = defaultdict(list)
    for workload, ratio in leads.items():
        families[workload.family].append(ratio)
    if len(families) > 1:
        means = (f"{family} {geometric_mean(ratios):.2f}x" for family, ratios in families.items())
        lines.append(f"by family: {', '.join(means)}")
    # Correlation has no tuned peer, so it stays out of the totals unless it is all there is.
    counted = [workload for workload in leads if workload.family != "corr"] or list(leads)
    rows = [scores[workload] for workload in counted]
    for peer in contenders_in(scores):
        ratios = [row[peer] / row["armgemm"] for row in rows if peer in row]
        if ratios and peer != "armgemm":
            lines.append(f"over {peer}: {geometric_mean(ratios):.2f}x on {len(ratios)}")
    best = [leads[workload] for workload in counted]
    lines.append(f"over the best peer: geomean {geometric_mean(best):.2f}x, worst {min(best):.2f}x")
    return lines


def print_race(title: str, scores: Scores, peak: int | None = None) -> None:
    print(f"### {title}\n")
    print_table(scores, peak)
    print()
    if lines := summary(scores):
        print("".join(f"- {line}\n" for line in lines))
