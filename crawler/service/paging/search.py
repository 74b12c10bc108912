"""Searching the text of a run's items. Its passages are indexed in a temporary file on first use."""

import json
import re
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

from cachetools import LRUCache

from crawler.errors import LimitReached, UsageError
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service.paging import cursors
from crawler.service.paging.items import may_get_more, next_items, reopen
from crawler.service.stored import find_published
from crawler.store.item_pages import Position
from crawler.store.open_run import OpenRun

_MAX_INDEXES, _INDEXING_SECONDS, _MAX_WORDS = 4, 20, 32
PASSAGE_LENGTH = 1200
# These say how the crawl came to an item, and nothing of what it holds.
_UNSEARCHED = {
    "url",
    "referrer",
    "seed",
    "fetched_at",
    "modified_at",
    "language",
    "status",
    "depth",
    "chunk_id",
}
_UNSEARCHED |= {"metadata", "html", "rawHtml", "links", "images", "screenshot"}
_LINK_ADDRESS = re.compile(r"\]\((?:https?://|#)[^\s)]*+(?: \"[^\"\n]*+\")?\)")
# These scripts have no spaces, so each of their characters is indexed as a word.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_TABLE = """
CREATE VIRTUAL TABLE passages USING fts5(
    title_words, words, url UNINDEXED, title UNINDEXED, text UNINDEXED, tokenize = 'porter unicode61'
)"""
_SEARCH = "SELECT url, title, text FROM passages(?) ORDER BY bm25(passages, 2, 1), rowid LIMIT ? OFFSET ?"


@dataclass(frozen=True)
class Passage:
    url: str
    title: str | None
    text: str


@dataclass(frozen=True)
class Found:
    run: int
    # The best matches come first.
    passages: list[Passage]
    next: str | None
    # False if the run is going on, or if there has not been time to index all of it yet.
    is_complete: bool


class _Index:
    def __init__(self) -> None:
        self.lock, self._position = threading.Lock(), Position()
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute(_TABLE)

    def catch_up(self, run: OpenRun, deadline: float) -> bool:
        while items := next_items(run, self._position, 200, 2_000_000):
            rows = (
                (_spaced(title or ""), _spaced(text), item.url, title, text)
                for item in items
                for title, text in _passages(json.loads(item.data))
            )
            with self._database:
                self._database.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", rows)
            self._position = items[-1].position
            if time.monotonic() > deadline:
                return False
        return True

    def search(self, query: str, limit: int, offset: int) -> list[Passage]:
        return [Passage(*row) for row in self._database.execute(_SEARCH, (query, limit, offset))]


class Searcher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, threading.Lock()
        self._indexes: LRUCache[object, _Index] = LRUCache(_MAX_INDEXES)

    def search(self, name: str, words: str, *, run: int | None, cursor: str | None, limit: int) -> Found:
        deadline, query, offset = time.monotonic() + _INDEXING_SECONDS, _query_of(words), 0
        if cursor:
            run_id, offset = cursors.decode(cursor, str, int)
        opened = reopen(self._cluster, name, run_id) if cursor else find_published(self._cluster, name, run)
        # A retry replaces items, so it begins a new index.
        key = opened.id, opened.status and opened.status.fields.retried_items
        with self._lock:
            index = self._indexes[key] = self._indexes.get(key) or _Index()
        if not index.lock.acquire(timeout=_INDEXING_SECONDS):
            raise LimitReached("other searches of this run are going on; try again shortly")
        try:
            is_complete = index.catch_up(opened, deadline) and not may_get_more(opened.status)
            found = index.search(query, limit + 1, offset)
        except sqlite3.OperationalError as error:
            raise StoreError(f"cannot search in a temporary file: {error}; free some space") from None
        finally:
            index.lock.release()
        next_cursor = cursors.encode(opened.id, offset + limit) if len(found) > limit else None
        return Found(opened.number, found[:limit], next_cursor, is_complete)


def _query_of(text: str) -> str:
    """Each word is quoted, so that none is taken for an operator. One like "os.path" becomes a phrase."""
    phrases = [" ".join(re.findall(r"[^\W_]+", _spaced(word))) for word in text.split()]
    if not (phrases := list(dict.fromkeys(filter(None, phrases)))):
        raise UsageError("give some words to search for")
    return " OR ".join(f'"{phrase}"' for phrase in phrases[:_MAX_WORDS])


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def _passages(item: dict[str, object]) -> Iterator[tuple[str | None, str]]:
    """Each with the item's title."""
    described = item["metadata"] if isinstance(item.get("metadata"), dict) else item
    assert isinstance(described, dict)
    title = str(name)[:200] if (name := described.get("title") or described.get("name")) else None
    passage = ""
    for block in _blocks(item):
        begins_section = block.startswith("#") and len(passage) > PASSAGE_LENGTH / 4
        if passage and (begins_section or len(passage) + len(block) > PASSAGE_LENGTH):
            yield title, passage.rstrip()
            passage = ""
        passage += f"{block}\n\n"
    if passage:
        yield title, passage.rstrip()


def _blocks(item: dict[str, object]) -> Iterator[str]:
    for name, value in item.items():
        if name in _UNSEARCHED or value in (None, "", [], {}):
            continue
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        text = text if name in ("content", "markdown") else f"{name}: {text}"
        for block in _LINK_ADDRESS.sub("]", text).split("\n\n"):
            # A long block is cut at spaces, where it has any.
            yield from re.findall(rf"(?s)\S.{{0,{PASSAGE_LENGTH}}}(?!\S)|\S{{{PASSAGE_LENGTH}}}", block)
