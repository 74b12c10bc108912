"""Scrapy's stats. Each page keeps its own changes, so that the last step can add up those of every worker."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from scrapy.statscollectors import MemoryStatsCollector

# By the name of the method that made them, and then by key.
Changes = dict[str, dict[str, Any]]
page_changes: ContextVar[Changes | None] = ContextVar("page_changes", default=None)


class PageStats(MemoryStatsCollector):
    # Scrapy's version wraps each method to warn about an old argument, which costs more than the method.
    __getattribute__ = object.__getattribute__

    def __init__(self, crawler: Any) -> None:
        super().__init__(crawler)
        # The changes that this process has made outside any page.
        self._own_changes: Changes = {}

    def forget_pages(self) -> None:
        """Undo what this process's pages have counted, since their stored changes are about to be applied."""
        changes, self._own_changes, self._stats = self._own_changes, {}, {}
        self.apply(changes)

    def set_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._stats[key] = self._changes("set_value")[key] = value

    def inc_value(self, key: str, count: int = 1, start: int = 0, spider: Any = None) -> None:
        self._stats[key] = self._stats.get(key, start) + count
        changes = self._changes("inc_value")
        changes[key] = changes.get(key, 0) + count

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        for stats in (self._stats, self._changes("max_value")):
            stats[key] = max(stats.get(key, value), value)

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        for stats in (self._stats, self._changes("min_value")):
            stats[key] = min(stats.get(key, value), value)

    def apply(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        for method in ("set_value", "inc_value", "max_value", "min_value"):
            for key, value in changes.get(method, {}).items():
                getattr(self, method)(key, value)

    def _changes(self, method: str) -> dict[str, Any]:
        changes = page_changes.get()
        return (self._own_changes if changes is None else changes).setdefault(method, {})
