"""Writes results as the tables of docs/reference/performance.md, and with their targets for whoever watches a run."""

import statistics
from collections.abc import Iterable

from benchmarks.harness import Row


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    lowest, highest = figure(min(values)), figure(max(values))
    return "" if lowest == highest else f" ({lowest}–{highest})"


def line(row: Row) -> str:
    ours = f"{figure(statistics.median(row.ours))} {row.unit}"
    if not row.theirs:
        return f"| {row.work} | {ours}{spread(row.ours)} | | |"
    theirs = f"{row.against}: {figure(statistics.median(row.theirs))}"
    return f"| {row.work} | {ours} | {theirs} | {figure(row.result)}{spread(row.results)} |"


def table(rows: Iterable[Row]) -> str:
    return "\n".join(["| work | result | compared with | ratio |", "|---|---|---|---|", *map(line, rows)])


def with_target(row: Row) -> str:
    target = f"≥ {row.at_least:.3g}" if row.at_least else f"≤ {row.at_most:.3g}" if row.at_most is not None else ""
    return f"{line(row)} target {target}: {'met' if row.is_met else 'MISSED'}" if target else line(row)
