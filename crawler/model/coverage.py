"""How much of a site a run was asked to crawl. Runs can be compared only if they were asked for the same."""

import math
from dataclasses import dataclass
from typing import Any, Self

from crawler.options import Options

_BUDGETS = ("max_pages", "max_time")
_LIMITS = ("max_depth", "max_pages_per_host", "max_pages_per_domain", "max_queued")
_WIDENING_SWITCHES = ("any_host", "sitemaps", "documents", "ignore_robots")
_LISTS = ("include", "exclude", "allow_domain")


@dataclass(frozen=True)
class Coverage:
    # Whether it ended on --max-pages or --max-time, with requests still queued.
    ended_on_budget: bool = False
    # The options above, by name. This is None for a run from store format 2 or earlier.
    options: dict[str, Any] | None = None
    # See `RunConfig`.
    start_digest: str | None = None

    @classmethod
    def of(cls, options: Options, start_digest: str | None, *, ended_on_budget: bool) -> Self:
        values = {name: getattr(options, name) for name in (*_BUDGETS, *_LIMITS, *_WIDENING_SWITCHES)}
        lists = {name: sorted(getattr(options, name)) for name in _LISTS}
        return cls(ended_on_budget, values | lists, start_digest)

    @property
    def may_end_early(self) -> bool:
        """Whether it may have stopped before the pages that give items."""
        return self.ended_on_budget or (self.options or {}).get("max_depth") is not None

    def has_smaller_budget(self, other: "Coverage") -> bool:
        """A budget that the run has not reached does not count."""
        if not (self.options and other.options):
            return self.ended_on_budget and not other.ended_on_budget
        return self.ended_on_budget and _has_lower(_BUDGETS, self.options, other.options)

    def has_narrower_scope(self, other: "Coverage") -> bool:
        """Whether it may leave out some page that the other takes in."""
        own, others = self.options, other.options
        if not (own and others):
            return False
        includes_all = not own["include"] or (others["include"] and {*own["include"]} >= {*others["include"]})
        return bool(
            not includes_all
            or {*own["exclude"]} - {*others["exclude"]}
            or ({*others["allow_domain"]} - {*own["allow_domain"]} and not own["any_host"])
            or any(others[name] and not own[name] for name in _WIDENING_SWITCHES)
            or _has_lower(_LIMITS, own, others)
        )


def _has_lower(names: tuple[str, ...], own: dict[str, Any], others: dict[str, Any]) -> bool:
    return any(_limit(own[name]) < _limit(others[name]) for name in names)


def _limit(value: float | None) -> float:
    return math.inf if value is None else value
