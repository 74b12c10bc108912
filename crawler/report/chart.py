"""Progress over time, as SVG."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from crawler.cli.terminal import duration
from crawler.report.elements import tag
from crawler.report.overview import Step

OUTCOMES = ("done", "failed", "skipped")
_WIDTH, _HEIGHT = 960, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 916, 12, 230


def progress_chart(steps: Sequence[Step]) -> Element:
    """An area for each outcome, stacked."""
    span, total = steps[-1].seconds, sum(steps[-1].outcomes.values())
    gap = _round_gap(total)
    highest = math.ceil(total / gap) * gap

    def x(seconds: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * seconds / span, 1)

    def y(requests: int) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * requests / highest, 1)

    parts = []
    for level in range(0, highest + 1, gap):
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y(level), y2=y(level)))
        parts.append(tag("text", f"{level:,}", x=_LEFT - 8, y=y(level) + 4, text_anchor="end"))
    for seconds in (span * quarter / 4 for quarter in range(5)):
        parts.append(tag("text", duration(seconds), x=x(seconds), y=_BOTTOM + 20, text_anchor="middle"))
    below = [0] * len(steps)
    for outcome in OUTCOMES:
        above = [base + step.outcomes.get(outcome, 0) for base, step in zip(below, steps, strict=True)]
        outline = [*zip(steps, above, strict=True), *reversed([*zip(steps, below, strict=True)])]
        points = " ".join(f"{x(step.seconds)},{y(requests)}" for step, requests in outline)
        parts.append(tag("polygon", tag("title", outcome), points=points, class_=outcome))
        below = above
    label = f"{total:,} requests ended in {duration(span)}"
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label)


def _round_gap(total: int) -> int:
    """1, 2 or 5 times a power of ten, for at most five grid lines."""
    power = 10 ** max(len(str(total)) - 2, 0)
    return int(next(factor * power for factor in (1, 2, 5, 10, 20) if total <= 5 * factor * power))
