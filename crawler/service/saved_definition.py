"""A definition as it is kept after its command, with all that a worker needs to repeat it.

Redis has that of each crawl's last command. A standing definition is in the result store instead: one that
has a schedule, or that `seed` gave outputs or notices. Other commands use it, and leave it as it is.
"""

import json
import os
import socket
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crawler.frontier.redis import jobs, runs
from crawler.model.delivery import Destination
from crawler.model.record import StoreError
from crawler.options import validate_options
from crawler.runtime.cluster import Cluster
from crawler.spiders.loading import find_spider
from crawler.spiders.spider import Spider, SpiderSource

if TYPE_CHECKING:
    from crawler.store.store import Store

# Redis has this in place of a standing definition.
_STANDING = "standing"
_MAX_REPLACED_SPECS = 50


@dataclass(frozen=True)
class Seeding:
    """The seeds that one command gave. Without any, they come from the spider's `start`."""

    urls: list[str] = field(repr=False)
    files: list[str]
    arguments: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class SavedDefinition:
    spider: SpiderSource
    # The spider as the command named it, or None for the built-in one.
    spider_target: str | None
    seedings: list[Seeding]
    options: dict[str, Any] = field(repr=False)
    # As in `Checks.to_json`.
    checks: str
    ignored_fields: list[str]
    destinations: list[Destination]
    # The machine and the folder of the command, and when it read the spider.
    host: str
    folder: str
    read_at: float
    why_it_cannot_be_repeated: str | None = None
    # The digests of the crawl's earlier specs. A copy of one of those is out of date, however new its file.
    replaced_specs: list[str] = field(default_factory=list)
    # A caller of the server gave it. It stands even without a schedule or an output.
    is_from_server: bool = False

    def stored_spider(self) -> Spider | None:
        """The spider, if this has all of it and no file does."""
        is_stored = self.is_from_server and not self.spider_target
        return find_spider(self.spider, ()) if is_stored else None

    def with_spider(self, spider: SpiderSource, read_at: float) -> Self:
        replaced = self.replaced_specs
        if self.spider.kind == "spec" and self.spider.text != spider.text:
            replaced = [*replaced, _digest(self.spider.text)][-_MAX_REPLACED_SPECS:]
        return replace(self, spider=spider, read_at=read_at, replaced_specs=replaced)

    def has_replaced(self, spec: SpiderSource) -> bool:
        return _digest(spec.text) in self.replaced_specs

    def original_spider_file(self) -> Path | None:
        """The file that the command read, if this is its machine and the file is still there."""
        path = Path(self.folder, self.spider_target or "")
        return path.resolve() if self.host == socket.gethostname() and os.path.isfile(path) else None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        nested: dict[str, Any] = {
            "spider": SpiderSource(**values["spider"]),
            "seedings": [Seeding(**one) for one in values["seedings"]],
            "options": validate_options(values["options"], "the crawl's stored options"),
            "destinations": [Destination(**one) for one in values["destinations"]],
        }
        return cls(**values | nested)


def _digest(text: str) -> str:
    return sha256(ascii(text.splitlines()).encode()).hexdigest()[:16]


def find_saved(
    cluster: Cluster, name: str, *, trusts_redis: bool = False
) -> tuple[SavedDefinition | None, bool]:
    """The crawl's definition, and whether it is a standing one. If one stands, the store must answer.

    The store comes first, since Redis may have lost its data, or have been restored from an older backup.
    """
    if not cluster.may_have_crawls:
        return None, False
    text = jobs.definition_of(cluster.redis, name)
    in_redis = SavedDefinition.from_json(text) if text and text != _STANDING else None
    if in_redis and trusts_redis:
        return in_redis, False
    with nullcontext() if text == _STANDING else suppress(StoreError):
        if (store := store_of_crawl(cluster, name)) and (standing := standing_in(store, name)):
            return standing, True
    return in_redis, False


def standing_in(store: "Store", name: str) -> SavedDefinition | None:
    # This imports SQLAlchemy, which would delay the start of a crawl.
    from crawler.store.jobs import definitions

    return SavedDefinition.from_json(text) if (text := definitions.load(store, name)) else None


def store_of_crawl(cluster: Cluster, name: str) -> "Store | None":
    """Redis may have lost the crawl, and the configured store still have it."""
    if run := runs.find(cluster.redis, name):
        return cluster.store_of(run)
    return cluster.configured_store(create=False) if cluster.settings.may_have_store else None


def save_standing(cluster: Cluster, store: "Store", name: str, saved: SavedDefinition) -> None:
    from crawler.store.jobs import definitions

    # In this order, a command that is killed never leaves Redis hiding a standing definition.
    mark_as_standing(cluster, name)
    definitions.save(store, name, saved.to_json())


def mark_as_standing(cluster: Cluster, name: str) -> None:
    jobs.set_definition(cluster.redis, name, _STANDING)
