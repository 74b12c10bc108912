"""The shapes of charts, in a box of 100 by 100 that the page stretches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crawler.report.overview import ProgressPoint

OUTCOMES = ("done", "failed", "skipped")


@dataclass(frozen=True)
class AreaChart:
    # By its value, how far each grid line is from the top.
    grid: dict[int, float]
    # By the name of each series, the corners of its polygon.
    areas: dict[str, str]


def area_chart(series: Mapping[str, Sequence[float]]) -> AreaChart:
    """The series are stacked. Each has equally many values, at least two, evenly spaced in time."""
    most = max(1, math.ceil(max(map(sum, zip(*series.values(), strict=True)))))
    interval = _grid_interval(most)
    highest = math.ceil(most / interval) * interval

    def corners(values: Sequence[float]) -> list[str]:
        last = len(values) - 1
        return [f"{100 * at / last:.2f},{100 - 100 * value / highest:.2f}" for at, value in enumerate(values)]

    areas: dict[str, str] = {}
    below: list[float] = []
    for name, values in series.items():
        below = below or [0] * len(values)
        above = [base + value for base, value in zip(below, values, strict=True)]
        areas[name] = " ".join([*corners(above), *reversed(corners(below))])
        below = above
    return AreaChart({level: 100 - 100 * level / highest for level in range(0, highest + 1, interval)}, areas)


def progress_chart(progress: Sequence[ProgressPoint]) -> AreaChart:
    """The requests that had ended by each moment, with one area for each outcome."""
    return area_chart({name: [point.outcomes.get(name, 0) for point in progress] for name in OUTCOMES})


def _grid_interval(total: int) -> int:
    """The distance between grid lines: 1, 2 or 5 times a power of ten, so that at most five are needed."""
    power = 10 ** max(len(str(total)) - 2, 0)
    return int(next(factor * power for factor in (1, 2, 5, 10, 20) if total <= 5 * factor * power))
