"""What the result store knows: the healthy run's values and links, and the later run's pages."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crawler.features.archive.recording import stored_response
from crawler.features.learning.search.scope import Scope
from crawler.model.capture import Capture
from crawler.model.file_links import FILE_PARSER
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.store.snapshots import Snapshot


@dataclass(eq=False)
class Visit:
    """One request of a run."""

    url: str
    parser: str
    items: list[dict[str, Any]] = field(default_factory=list)
    # The requests that were first found on its page.
    children: list["Visit"] = field(default_factory=list)
    # Where it ended, if it was redirected.
    target: "Visit | None" = None
    # Its page without the body, if it is archived.
    capture: Capture | None = None

    def first_item(self) -> dict[str, Any]:
        """Its own or the nearest descendant's. It holds the values that were passed down to this request."""
        queue = [self]
        for visit in queue:
            if visit.items:
                return visit.items[0]
            queue += [visit.target] if visit.target else visit.children[:3]
        return {}


class RunPages:
    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self._snapshot, self._options = snapshot, options
        records = [record for record in snapshot.records() if record.method == "GET"]
        visits = {record.id: Visit(record.url, record.parser) for record in records}
        redirects = {record.id for record in records if record.location}
        for record in sorted(records, key=lambda record: record.fetched_at):
            if record.parent in redirects:
                visits[record.parent].target = visits[record.id]
            elif record.parent in visits:
                visits[record.parent].children.append(visits[record.id])
        for id, item in snapshot.stored_items():
            if id in visits:
                visits[id].items.append(json.loads(item))
        for capture in snapshot.response_heads():
            if (
                capture.id in visits
                and capture.status == 200
                and capture.digest
                and "html" in capture.media_type
            ):
                visits[capture.id].capture = capture
        self.by_parser: dict[str, dict[str, Visit]] = defaultdict(dict)
        for visit in sorted(visits.values(), key=lambda visit: visit.url):
            if visit.parser != FILE_PARSER:
                self.by_parser[visit.parser][visit.url] = visit

    def load(self, visit: Visit) -> Scope | None:
        if not visit.capture:
            return None
        response = stored_response(self._snapshot.with_body(visit.capture), visit.url, None)
        return Scope(Page(response, self._options))


@dataclass(frozen=True)
class Evidence:
    old: RunPages
    new: RunPages

    def shared(self, parser: str) -> list[tuple[Visit, Visit]]:
        """The old and the new visit of each URL that both runs have, and whose new page is archived."""
        old = self.old.by_parser.get(parser, {})
        return [
            (old[url], new) for url, new in self.new.by_parser[parser].items() if url in old and new.capture
        ]

    def new_pages(self, pairs: list[tuple[Visit, Visit]]) -> Iterator[tuple[Visit, Scope]]:
        """The old visit and the new page, one at a time."""
        return ((old, scope) for old, new in pairs if (scope := self.new.load(new)))
