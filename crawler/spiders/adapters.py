"""Adapters run the spiders of other frameworks. Each is the adapter.py of a feature.

The feature's name is the kind of its spiders, which is also what a target such as "KIND:NAME" begins with.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from crawler import feature_list
from crawler.spiders.spider import Spider, SpiderSource


class Loader(Protocol):
    """Its spiders take their arguments as they are loaded."""

    def load_file(self, file: Path, name: str, arguments: dict[str, str]) -> Spider: ...

    def load_by_name(self, name: str, arguments: dict[str, str], near: Path) -> Spider:
        """`near` is in the project that has the spider."""

    def reload(self, source: SpiderSource, near: Path) -> Spider:
        """A crawl's spider as it is now."""

    def find(self, source: SpiderSource, folders: Sequence[Path]) -> Spider:
        """A crawl's spider on a worker, which must be the same as the crawl's."""


class Adapter(Protocol):
    def recognises(self, source: bytes) -> bool:
        """Whether a Python file holds one of its spiders."""

    def loader(self) -> Loader:
        """Raises an error if its framework is not installed."""


def _adapters() -> dict[str, Adapter]:
    return feature_list.modules_of("adapter")


def loader_for_kind(kind: str) -> Loader | None:
    return _adapters()[kind].loader() if kind in _adapters() else None


def loader_for_file(source: bytes) -> Loader | None:
    return next((one.loader() for one in _adapters().values() if one.recognises(source)), None)


def split_named_target(target: str) -> tuple[str, str] | None:
    """The kind and the name, if the target is "KIND:NAME"."""
    kind, colon, name = target.partition(":")
    return (kind, name) if colon and kind in _adapters() else None
