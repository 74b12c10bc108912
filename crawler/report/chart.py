"""Draws a run's progress over time as an SVG chart."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from crawler.report.elements import tag
from crawler.report.overview import ProgressPoint
from crawler.wording import format_duration

OUTCOMES = ("done", "failed", "skipped")
_WIDTH, _HEIGHT = 960, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 916, 12, 230


def progress_chart(progress: Sequence[ProgressPoint]) -> Element:
    """A stacked area chart of the requests that had ended by each moment, with one area for each outcome."""
    span, total = progress[-1].seconds, sum(progress[-1].outcomes.values())
    interval = _grid_interval(total)
    highest = math.ceil(total / interval) * interval

    def x(seconds: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * seconds / span, 1)

    def y(requests: int) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * requests / highest, 1)

    parts = []
    for level in range(0, highest + 1, interval):
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y(level), y2=y(level)))
        parts.append(tag("text", f"{level:,}", x=_LEFT - 8, y=y(level) + 4, text_anchor="end"))
    for seconds in (span * quarter / 4 for quarter in range(5)):
        parts.append(
            tag("text", format_duration(seconds), x=x(seconds), y=_BOTTOM + 20, text_anchor="middle")
        )
    below = [0] * len(progress)
    for outcome in OUTCOMES:
        above = [base + point.outcomes.get(outcome, 0) for base, point in zip(below, progress, strict=True)]
        outline = [*zip(progress, above, strict=True), *reversed([*zip(progress, below, strict=True)])]
        corners = " ".join(f"{x(point.seconds)},{y(requests)}" for point, requests in outline)
        parts.append(tag("polygon", tag("title", outcome), points=corners, class_=outcome))
        below = above
    label = f"{total:,} requests ended in {format_duration(span)}"
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label)


def _grid_interval(total: int) -> int:
    """The distance between grid lines: 1, 2 or 5 times a power of ten, so that at most five are needed."""
    power = 10 ** max(len(str(total)) - 2, 0)
    return int(next(factor * power for factor in (1, 2, 5, 10, 20) if total <= 5 * factor * power))
