"""`page.file`: an item's links to files, each of which becomes a request of its own.

An item is stored at once, with the URL of each file. Whoever reads it later replaces that URL with the name
in the record of the file's request. So no item waits for a download, and a crash cannot part the two.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping

from crawler.errors import UsageError
from crawler.model.item import FileLink, as_item
from crawler.model.queued_request import hop_id_after
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.model.spellings import normalized

# No function can have this name, so a file and a link to the same URL have different fingerprints.
FILE_PARSER = "(file)"
# An asset is something that a page loads or links to. It is requested as a file is, but no item waits for it.
ASSET_PARSER = "(asset)"

# A placeholder is plain text, so that it passes through any model's validation. Its mark is random, so that
# no text on a page can pose as one.
_MARK = f"<file {os.urandom(8).hex()}>"
# A whole JSON string that is one placeholder, and is not a key.
_PLACEHOLDER = re.compile(rf'(?<=[:,\[])"{_MARK}((?:(?!{_MARK})[^"\\]|\\.)*+){_MARK}"(?!:)')
_read_json_at = json.JSONDecoder().raw_decode

# Gives the records that exist for these request ids.
FindRecords = Callable[[list[int]], Iterable[Record]]


def placeholder(url: str) -> str:
    return f"{_MARK}{url}{_MARK}"


def file_request(url: str, session: str | None, parser: str = FILE_PARSER) -> Request:
    return Request.restore(url, {"parser": parser} | ({"session": session} if session else {}))


def take_placeholders(text: str, session: str | None) -> tuple[str, tuple[FileLink, ...]]:
    """An item's JSON with a URL in place of each placeholder, and the links that those URLs are."""
    if _MARK not in text:
        return text, ()
    parts, links, length = _PLACEHOLDER.split(text), [], 0
    for position, part in enumerate(parts):
        if position % 2:
            parts[position] = part = f'"{part}"'
            links.append(FileLink(length, file_request(normalized(json.loads(part)), session).fingerprint()))
        elif _MARK in part:
            raise UsageError(
                "page.file() must be a whole value of an item, since the file has no name until it is "
                "downloaded; put several files in a list"
            )
        length += len(part)
    return "".join(parts), tuple(links)


def check_no_placeholder(request: Request) -> None:
    """Another process would not know this one's mark."""
    if (arguments := request.arguments) and _MARK in json.dumps(arguments):
        raise UsageError(
            f"page.file() cannot be an argument of {request.parser}(); "
            "pass the URL, and call page.file() in the parser that gives the item"
        )


def file_urls(items: Iterable[str]) -> dict[int, str]:
    """The URL of each distinct file of these items, by the id of its request."""
    urls: dict[int, str] = {}
    for item in map(as_item, items):
        for offset, id in item.file_links:
            urls.setdefault(id, _read_json_at(item, offset)[0])
    return urls


def last_records(ids: Iterable[int], find: FindRecords) -> dict[int, Record]:
    """For each of these requests that has a record, the last one in its chain of redirects."""
    last: dict[int, Record] = {}
    first_ids = {id: id for id in ids}
    while first_ids:
        records = list(find(list(first_ids)))
        last |= {first_ids[record.id]: record for record in records}
        # A hop that did not redirect may still be followed by a second try; see engine/detours.py.
        first_ids = {
            hop_id_after(record.id): first_ids[record.id]
            for record in records
            if record.location or record.id != first_ids[record.id]
        }
    return last


def with_file_names(item: str, records: Mapping[int, Record]) -> str:
    """The item with the name of each file that was saved, and null for each other."""
    parts, end = [], 0
    for offset, id in as_item(item).file_links:
        parts += [item[end:offset], json.dumps(records[id].file if id in records else None)]
        end = _read_json_at(item, offset)[1]
    return "".join([*parts, item[end:]])
