"""Which of a run's archived responses get a file in the mirror, and which file each URL leads to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from crawler.features.archive.recording import stored_headers, stored_response
from crawler.features.mirror.names import file_names
from crawler.frontier.identity import IdentityRules
from crawler.model.capture import Capture
from crawler.model.download import Response, redirect_target
from crawler.model.file_links import ASSET_PARSER
from crawler.model.urls import origin_of, site_of
from crawler.parsing.mislabelled import DEFAULT_TYPES, asset_type, binary_type
from crawler.reasons import Reason
from crawler.store.page_nodes import address_of

if TYPE_CHECKING:
    from crawler.store.snapshots import Snapshot

_MAX_REDIRECTS = 100


class SavedResponses:
    """What the archive has for each URL's key. This is held in memory, but no body is."""

    def __init__(self, run: "Snapshot", rules: IdentityRules) -> None:
        self._run, self._rules = run, rules
        # Each capture has the type of what its body really is, and no other header than Content-Type.
        self._saved: dict[str, Capture] = {}
        self._redirects: dict[str, str] = {}
        self._not_pages: set[int] = set()
        self.seed: str | None = None
        self.has_assets = False
        # By `address_of` its URL: a file that an earlier mirror wrote, and that this run could not check.
        self.earlier_files: dict[int, str] = {}
        self._read_records()
        for capture in run.response_heads():
            self._add(capture)
        self._files = file_names({capture.url: capture.media_type for capture in self._saved.values()})

    def __len__(self) -> int:
        return len(self._saved)

    def __iter__(self) -> Iterator[tuple[str, Response]]:
        """The path of each file, and its response."""
        return ((self._files[capture.url], self._read(capture)) for capture in self._saved.values())

    def pages_by_file(self) -> Iterator[tuple[str, int]]:
        """The path of each file, and the id of its request."""
        return ((self._files[capture.url], capture.id) for capture in self._saved.values())

    def file(self, url: str) -> str | None:
        """The path of the file that this URL leads to, or None if it was not saved."""
        if capture := self._saved.get(key := self._last_key(url)):
            return self._files[capture.url]
        if not self.earlier_files:
            return None
        return self.earlier_files.get(address_of(url)) or self.earlier_files.get(address_of(key))

    def response(self, url: str) -> Response | None:
        capture = self._saved.get(self._last_key(url))
        return self._read(capture) if capture else None

    def _last_key(self, url: str) -> str:
        """The key of the URL that this one redirects to, or else its own."""
        key = self._rules.key(url)
        for _ in range(_MAX_REDIRECTS):
            if key in self._saved or key not in self._redirects:
                break
            key = self._redirects[key]
        return key

    def _read(self, capture: Capture) -> Response:
        return stored_response(self._run.with_body(capture), capture.url, None)

    def _read_records(self) -> None:
        key_of = self._rules.key
        duplicates, origins_by_site = [], {}
        for record in self._run.records():
            self.has_assets |= record.parser == ASSET_PARSER
            if record.parser == ASSET_PARSER or record.outcome == "skipped":
                self._not_pages.add(record.id)
            if record.reason == Reason.NO_HTTPS and record.location:
                self._redirects[key_of(record.url)] = key_of(record.location)
            if record.reason == Reason.DUPLICATE and record.outcome == "skipped":
                duplicates.append(record.url)
            if record.parent is None:
                self.seed = min(record.url, self.seed or record.url)
                origins_by_site[site_of(record.url)] = origin_of(record.url)
        # A page that was skipped as a duplicate is the same as the one under its seed's name for the site.
        for url in duplicates:
            if origin := origins_by_site.get(site_of(url)):
                self._redirects[key_of(url)] = key_of(origin + url.removeprefix(origin_of(url)))

    def _add(self, capture: Capture) -> None:
        key = self._rules.key(capture.url)
        if target := _redirect_of(capture):
            self._redirects[key] = self._rules.key(target)
        if not (capture.method == "GET" and capture.status in (200, 203) and capture.digest):
            return
        media_type = self._real_type(capture)
        # A page outside the scope may be in the archive because an audit checked it, or a redirect passed it.
        if capture.id in self._not_pages and media_type == "text/html":
            return
        # A mislabelled file that pages both load and link to was fetched twice, once as if it were a page.
        earlier = self._saved.get(key)
        if not earlier or (earlier.media_type in DEFAULT_TYPES and media_type != capture.media_type):
            headers = [header for header in capture.headers if header[0].lower() == "content-type"]
            self._saved[key] = replace(capture, media_type=media_type, headers=headers)

    def _real_type(self, capture: Capture) -> str:
        label, is_page = capture.media_type, capture.id not in self._not_pages
        if label not in DEFAULT_TYPES or (is_page and label != "text/html"):
            return label
        body = self._run.with_body(capture).body()
        return binary_type(label, body) if is_page else asset_type(label, capture.url, body)


def _redirect_of(capture: Capture) -> str | None:
    if capture.method != "GET" or not 300 <= (capture.status or 0) < 400:
        return None
    return redirect_target(Response(capture.url, 302, stored_headers(capture), b"", ""))
