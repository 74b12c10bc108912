"""What `retry` changes so that a trap's whole pattern is taken up again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from crawler.features.traps import rules
from crawler.features.traps.redis_store import TrapStore
from crawler.features.traps.urls import parts_of
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import Record


def taken_up(records: Iterable[Record], store: TrapStore) -> Iterator[Record]:
    """The records of requests that were skipped as a trap, changed so that they are fetched.

    Before a pattern's first record is given, the pattern is allowed many more empty pages.
    """
    allowed: set[str] = set()
    for record in records:
        url = parts_of(record.url)
        # The detail is the pattern without a session id. In an older release's run, it has another form.
        for pattern in {url.pattern, record.detail or url.pattern} - allowed:
            store.allow_more(url.site, pattern)
            allowed.add(pattern)
        queued = QueuedRequest.decode(record.request or "")
        extras = queued.extras | {"priority": rules.RETRIED_BY_USER}
        yield replace(record, request=replace(queued, extras=extras).encode())
