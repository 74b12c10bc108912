"""The verdict on a run, as the result store keeps it."""

import json
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Literal, Self

from crawler.model.coverage import Coverage
from crawler.model.figures import Figures
from crawler.wording import pluralize

# Each differing duplicate takes memory to count, and a spider may give one for every link on every page.
MAX_DIFFERING_DUPLICATES = 10_000
# A slow decline is measured over this many healthy runs.
RECENT_RUNS = 5


class Kind(StrEnum):
    """The kinds of warning. Users see these words, and they are stored, so none may ever change."""

    NO_ITEMS = auto()
    ITEMS_FELL = auto()
    FIELD_FELL = auto()
    ENDED_ON_ONE_PAGE = auto()
    PAGES_FAILED = auto()
    CUT_SHORT = auto()
    DECLINE = auto()
    SAME_VALUE = auto()
    MISSED_CHECK = auto()


@dataclass(frozen=True)
class HealthWarning:
    kind: str
    message: str


@dataclass(frozen=True)
class Baseline:
    """The healthy run that a later one is compared with."""

    run: int
    figures: Figures
    coverage: Coverage = field(default_factory=Coverage)
    is_trial: bool = False
    # The healthy runs before it, the latest first, back to one that was accepted.
    earlier: tuple["Baseline", ...] = ()
    # Of all healthy runs back to that one: the number of the one with the fewest failures, and their share.
    fewest_failures: tuple[int, float] | None = None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "figures": Figures.from_dict(values["figures"]),
            "coverage": Coverage(**values.get("coverage", {})),
            "fewest_failures": tuple(values.get("fewest_failures") or ()) or None,
            "earlier": tuple(map(cls.from_dict, values.get("earlier", ()))),
        }
        return cls(**values | nested)


@dataclass(frozen=True)
class Health:
    run: int
    figures: Figures
    warnings: tuple[HealthWarning, ...]
    # This is a copy, so that it outlasts `crawlery prune`.
    baseline: Baseline | None
    # This changes whenever the run gets another record, as after `crawlery retry`.
    records_checksum: int
    # The next two come from Redis, so they are unknown for a run that was judged after the next had begun.
    commits: int | None = None
    differing_duplicates: int | None = None
    is_accepted: bool = False
    coverage: Coverage = field(default_factory=Coverage)
    # The number of the fuller run, if this one was asked to crawl only a small part of that.
    trial_of: int | None = None
    is_accepted_as_full: bool = False

    @property
    def is_trial(self) -> bool:
        return self.trial_of is not None and not self.is_accepted_as_full

    @property
    def is_healthy(self) -> bool:
        return self.is_accepted or not self.warnings

    @property
    def verdict(self) -> str:
        return "accepted" if self.is_accepted else "not healthy" if self.warnings else "healthy"

    @property
    def outcome(self) -> Literal["healthy", "unhealthy", "trial"]:
        """The verdict as an `Ending` has it."""
        return "trial" if self.is_trial else "healthy" if self.is_healthy else "unhealthy"

    @property
    def next_baseline(self) -> Baseline | None:
        """What the next run is compared with."""
        if not self.is_healthy:
            return self.baseline
        fewest = self.run, self.figures.failed_share
        own = Baseline(self.run, self.figures, self.coverage, self.is_trial, (), fewest)
        if not (last := self.baseline) or self.is_accepted:
            return own
        earlier = (replace(last, earlier=()), *last.earlier)[: RECENT_RUNS - 1]
        fewest = min(fewest, last.fewest_failures or fewest, key=lambda pair: pair[1])
        return replace(own, earlier=earlier, fewest_failures=fewest)

    def comparison(self) -> str:
        """The verdict in a sentence, without the warnings."""
        verdict = "Accepted as healthy" if self.is_accepted else self.verdict.capitalize()
        if not self.baseline and self.trial_of:
            return f"{verdict}, for a trial. Its size was not compared with that of run {self.trial_of}."
        if not self.baseline:
            return f"{verdict}, with no earlier healthy run to compare with."
        kind = "trial" if self.baseline.is_trial else "one"
        return (
            f"{verdict}: {pluralize(self.figures.items, 'item')}, "
            f"against {self.baseline.figures.items:,} in run {self.baseline.run}, the last healthy {kind}."
        )

    def exported(self) -> dict[str, Any]:
        """What `status --json` shows."""
        baseline = self.baseline
        return {
            "healthy": self.is_healthy,
            "accepted": self.is_accepted,
            "trial": self.is_trial,
            "compared_with": {"run": baseline.run, "items": baseline.figures.items} if baseline else None,
            "warnings": [asdict(warning) for warning in self.warnings],
        }

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        values["figures"] = Figures.from_dict(values["figures"])
        values["warnings"] = tuple(HealthWarning(**warning) for warning in values["warnings"])
        values["coverage"] = Coverage(**values.get("coverage", {}))
        values["baseline"] = values["baseline"] and Baseline.from_dict(values["baseline"])
        return cls(**values)


def describe_differing_duplicates(count: int) -> str:
    amount = f"{count:,} or more" if count >= MAX_DIFFERING_DUPLICATES else f"{count:,}"
    return f"Requests dropped as duplicates, although their arguments or headers differed: {amount}"
