"""What the store keeps about how an archived run was started, since Redis forgets that at the next run."""

import json
import os
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import select

from crawler.errors import NotFound
from crawler.frontier.identity import Identity
from crawler.store.store import Store
from crawler.store.tables import runs


@dataclass(frozen=True)
class RunSetup:
    """How an archived run was started, without anything that could be a secret."""

    given_options: dict[str, Any]
    # The spider's name and its file. Both are empty for the built-in spider.
    spider: str = ""
    spider_path: str | None = None
    # Whether all seeds came from the spider's start, with no arguments. None if that is not known.
    own_start: bool | None = None
    # The version of the run's `Identity`. Runs that had the first one did not store it.
    identity: int = Identity.V1

    def to_json(self) -> str:
        stored = asdict(self)
        return json.dumps({"flags": stored.pop("given_options"), **stored})

    @classmethod
    def from_json(cls, text: str) -> "RunSetup":
        stored = json.loads(text)
        return cls(stored.pop("flags"), **stored)

    def spider_file(self) -> str:
        """Where the spider's file was when the run began, or else its name in this folder."""
        for path in filter(None, (self.spider_path, self.spider)):
            if os.path.isfile(path):
                return path
        raise NotFound(f"the run's spider {self.spider} is not here; give its path after the crawl's name")


def save_setup(store: Store, run_id: str, setup: RunSetup) -> None:
    store.database.execute(runs.update().where(runs.c.id == run_id).values(setup=setup.to_json()))


def setup_of(store: Store, run_id: str) -> RunSetup | None:
    """Return None for a run that has no archive."""
    with store.database.reading() as connection:
        text = connection.scalar(select(runs.c.setup).where(runs.c.id == run_id))
    return RunSetup.from_json(text) if text else None
