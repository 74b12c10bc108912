"""What an audit has found. The run's links are indexed in a temporary SQLite file, so memory stays small."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, groupby
from typing import NamedTuple
from urllib.parse import unquote

from crawler.features.audit.page_links import ATTACHMENT, PageLinks
from crawler.frontier.identity import IdentityRules
from crawler.model.queued_request import hop_id_after
from crawler.model.record import Record, Referrer
from crawler.model.routes import route_in
from crawler.reasons import Reason
from crawler.store import snapshots
from crawler.store.store import Store
from crawler.store.text import storable

# A `key` is equal for all spellings of a page's URL. `leads_to` has each key that redirects, with the end of
# its chain.
_CREATE_TABLES = """
CREATE TABLE links (source, source_key, kind, key, url, href, fragment);
CREATE TABLE pages (key PRIMARY KEY, url, title);
CREATE TABLE anchors (key, name, PRIMARY KEY (key, name)) WITHOUT ROWID;
CREATE TABLE malformed (href, source, PRIMARY KEY (href, source)) WITHOUT ROWID;
CREATE TABLE unchecked (key PRIMARY KEY, url, status, detail);
CREATE TABLE records (id INTEGER PRIMARY KEY, parent, key, url, location, ending);
CREATE TABLE leads_to (key, end_key, PRIMARY KEY (key, end_key)) WITHOUT ROWID;
"""
_INDEX = "CREATE INDEX links_by_key ON links (key); CREATE INDEX leads_to_by_end ON leads_to (end_key);"
_REFERRERS = """
SELECT DISTINCT source, href FROM links
WHERE key = :key OR key IN (SELECT key FROM leads_to WHERE end_key = :key) ORDER BY 1, 2
"""
_MISSING_ANCHORS = """
SELECT DISTINCT pages.url, fragment, source, href FROM links LEFT JOIN leads_to USING (key)
JOIN pages ON pages.key = coalesce(end_key, links.key)
WHERE fragment != '' AND NOT EXISTS (SELECT 1 FROM anchors WHERE key = pages.key AND name = fragment)
ORDER BY 1, 2, 3, 4
"""
_ORPHANS = """
SELECT DISTINCT url FROM links listed WHERE kind = 'sitemap'
    AND NOT EXISTS (SELECT 1 FROM links WHERE key = listed.key AND kind = 'page' AND source_key != key)
    AND NOT EXISTS (
        SELECT 1 FROM leads_to JOIN links USING (key) WHERE end_key = listed.key AND kind = 'page'
    )
    AND key NOT IN (SELECT key FROM records WHERE parent IS NULL)
    AND key NOT IN (SELECT end_key FROM leads_to JOIN records USING (key) WHERE parent IS NULL)
ORDER BY 1
"""
_DUPLICATE_TITLES = """
SELECT title, url FROM pages
WHERE title IN (SELECT title FROM pages WHERE title != '' GROUP BY title HAVING count(*) > 1) ORDER BY 1, 2
"""


class BadLink(NamedTuple):
    # For a missing anchor this ends in the fragment. For a malformed link it is the link as it is written.
    url: str
    referrers: list[Referrer]


class UncheckedLink(NamedTuple):
    url: str
    status: int | None
    detail: str


class RedirectChain(NamedTuple):
    urls: list[str]
    # The last response's status, or the reason why there was none. It is "" if the chain has no
    # record of its last URL, because another request stands for it.
    ending: str


class Findings:
    def __init__(
        self,
        database: sqlite3.Connection,
        run: snapshots.Snapshot,
        pages: Iterator[str],
        rules: IdentityRules,
    ) -> None:
        self._database, self._rules = database, rules
        database.executescript(_CREATE_TABLES)
        for text in pages:
            self._add_page(PageLinks.from_json(text))
        for record in run.records():
            self._add_record(record)
        ends = [(rules.key(one.urls[0]), rules.key(one.urls[-1])) for one in self.redirect_chains()]
        database.executemany("INSERT OR IGNORE INTO leads_to VALUES (?, ?)", ends)
        database.executescript(_INDEX)

    def _add_record(self, record: Record) -> None:
        database, key = self._database, self._rules.key(record.url)
        location = record.location if record.reason == Reason.REDIRECT else None
        row = (record.id, record.parent, key, record.url, location, str(record.status or record.reason))
        database.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", row)
        if record.reason in (Reason.UNCHECKED, Reason.ROBOTS):
            detail = (
                record.detail if record.reason == Reason.UNCHECKED else "the site's robots.txt forbids it"
            )
            database.execute(
                "INSERT OR IGNORE INTO unchecked VALUES (?, ?, ?, ?)",
                (key, record.url, record.status, detail),
            )

    def _add_page(self, page: PageLinks) -> None:
        database, key_of = self._database, self._rules.key
        key = key_of(page.url)
        rows = (
            (page.url, key, page.kind, key_of(url), url, storable(href), _anchor_in(href))
            for url, href in page.links
        )
        database.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        malformed = ((storable(href), page.url) for href in page.malformed)
        database.executemany("INSERT OR IGNORE INTO malformed VALUES (?, ?)", malformed)
        if page.kind == "page":
            database.execute(
                "INSERT OR IGNORE INTO pages VALUES (?, ?, ?)", (key, page.url, storable(page.title or ""))
            )
            names = {storable(spelling) for name in page.anchors for spelling in (name, unquote(name))}
            database.executemany(
                "INSERT OR IGNORE INTO anchors VALUES (?, ?)", ((key, name) for name in names)
            )

    def referrers(self, url: str) -> list[Referrer]:
        """Every page that refers to this URL, or to one that redirects to it."""
        return list(map(Referrer._make, self._database.execute(_REFERRERS, {"key": self._rules.key(url)})))

    def missing_anchors(self) -> Iterator[BadLink]:
        for (url, fragment), rows in groupby(self._database.execute(_MISSING_ANCHORS), lambda row: row[:2]):
            yield BadLink(f"{url}#{fragment}", [Referrer(*row[2:]) for row in rows])

    def malformed_links(self) -> Iterator[BadLink]:
        found = self._database.execute("SELECT href, source FROM malformed ORDER BY 1, 2")
        for href, rows in groupby(found, lambda row: row[0]):
            yield BadLink(href, [Referrer(source, href) for _, source in rows])

    def unchecked_links(self) -> Iterator[UncheckedLink]:
        """The URLs that may or may not work, because their site refused the request or forbids it."""
        rows = self._database.execute("SELECT url, status, detail FROM unchecked ORDER BY url")
        return map(UncheckedLink._make, rows)

    def redirect_chains(self) -> Iterator[RedirectChain]:
        first_hops = """SELECT id, url, location FROM records r WHERE location NOT NULL
            AND NOT EXISTS (SELECT 1 FROM records WHERE id = r.parent AND location = r.url) ORDER BY url"""
        for id, url, location in self._database.execute(first_hops):
            urls, ending = [url], ""
            while location:
                urls.append(location)
                id = hop_id_after(id)
                hop = self._database.execute(
                    "SELECT location, ending FROM records WHERE id = ?", (id,)
                ).fetchone()
                location, ending = hop or (None, "")
            yield RedirectChain(urls, ending)

    def untitled_pages(self) -> Iterator[str]:
        return (
            url for (url,) in self._database.execute("SELECT url FROM pages WHERE title = '' ORDER BY url")
        )

    def duplicate_titles(self) -> Iterator[tuple[str, list[str]]]:
        for title, rows in groupby(self._database.execute(_DUPLICATE_TITLES), lambda row: row[0]):
            yield title, [url for _, url in rows]

    def orphans(self) -> Iterator[str]:
        """The pages that a sitemap lists and that no other page links to."""
        return (url for (url,) in self._database.execute(_ORPHANS))


@contextmanager
def audit_findings(store: Store, run_id: str, rules: IdentityRules) -> Iterator[Findings | None]:
    """None for a run that was not audited."""
    with closing(sqlite3.connect("")) as database:
        with snapshots.snapshot(store, run_id) as run:
            pages = (text for _, text in run.attachments(ATTACHMENT))
            first = next(pages, None)
            findings = Findings(database, run, chain([first], pages), rules) if first else None
        yield findings


def _anchor_in(href: str) -> str:
    """The name that a link's fragment asks for. A route, a text fragment and "#top" need no element."""
    fragment = href.strip().partition("#")[2].partition(":~:")[0]
    is_route = route_in(href) or fragment in ("/", "!", "!/")
    return "" if is_route or fragment.lower() == "top" else storable(unquote(fragment))
