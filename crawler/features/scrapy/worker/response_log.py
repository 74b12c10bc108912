"""The response log: what each request got, and what became of its items, kept until the run has finished.

A spider's state cannot be stored, so a new process builds it again by giving a fresh spider the responses.
The log is made of attachments, which reach the result store in the same commit as their request's record.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.item_history import ItemHistory
from crawler.features.scrapy.engine.values import NotSerializable, ValueCodec
from crawler.features.scrapy.engine.visit import Visit
from crawler.frontier.redis.dedicated import Membership
from crawler.frontier.redis.runs import Run
from crawler.model.capture import zstd
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Rendering, Response, Skipped
from crawler.model.queued_request import QueuedRequest
from crawler.reasons import Reason
from crawler.store import emptying, queries, snapshots
from crawler.store.store import Store

# The lines of this kind are the time of parsing, the scheduled requests, and the answer to each try.
_ANSWERS = "scrapy answers"
_ITEMS = "scrapy items"


class ResponseLog:
    """The log as it was when this process started. Without a store, it is empty."""

    def __init__(self, run_id: str, store: Store | None = None) -> None:
        self._run_id, self._store = run_id, store
        # By the id of each request that has answers: when it was parsed.
        self.times: dict[int, float] = {}
        # The ids of the requests that have given items, until they are visited.
        self.unvisited: dict[int, int] = {}
        if store:
            with snapshots.snapshot(store, run_id) as stored:
                self.times = {id: float(text.partition("\n")[0]) for id, text in stored.attachments(_ANSWERS)}
            self.unvisited = emptying.attachment_sequences(store, run_id, _ITEMS)

    def has(self, request_id: int) -> bool:
        return request_id in self.times or request_id in self.unvisited

    def load(self, visit: Visit, values: ValueCodec) -> None:
        """Give a visit what the log has for it, which no other visit then gets. This blocks."""
        assert self._store
        id = visit.queued.id
        stored = emptying.attachments_of(self._store, self._run_id, id)
        if self.times.pop(id, None) is not None:
            _time, requests, *answers = stored[_ANSWERS].split("\n")
            visit.logged_answers.extend(_answer(line, values) for line in answers)
            visit.earlier_requests = {id: (url, extras) for id, (url, extras) in json.loads(requests)}
        if self.unvisited.pop(id, None) is not None:
            url, histories = json.loads(stored[_ITEMS])
            visit.earlier_histories = list(map(ItemHistory.from_json, histories))
            if visit.kind == "item":
                visit.queued = QueuedRequest(url, hop_id=id)


def attachments_for(visit: Visit, values: ValueCodec) -> dict[str, str]:
    """What a visit adds to the log. The log already has the answers of a replayed one."""
    attachments = {}
    if visit.has_fetched and not visit.is_abandoned:
        lines = (json.dumps(_answer_values(answer, values)) for answer in visit.answers)
        attachments[_ANSWERS] = "\n".join(
            [repr(visit.parsed_at), json.dumps([*visit.requests.items()]), *lines]
        )
    if visit.histories:
        attachments[_ITEMS] = json.dumps([visit.queued.url, [one.to_json() for one in visit.histories]])
    return attachments


def forget_retried(store: Store, run_id: str, membership: Membership) -> None:
    """Have the requests that `crawlery retry` has queued fetched again, unless only a pipeline failed."""
    retried = [
        record.id
        for record in queries.failures(store, run_id)
        if record.request and record.reason != Reason.PIPELINE_ERROR and not membership.is_failed(record.id)
    ]
    emptying.delete_attachments(store, run_id, _ANSWERS, retried)


def delete_logs(store: Store, run: Run, *, keeps_own: bool) -> None:
    """Only a crawl's latest run can be retried, so the logs of the others go in any case."""
    for stored in store.runs(run.name):
        if stored.number < run.number or (stored.id == run.id and not keeps_own):
            for kind in (_ANSWERS, _ITEMS):
                emptying.delete_attachments(
                    store, stored.id, kind, emptying.attachment_sequences(store, stored.id, kind)
                )


def _answer_values(answer: Answer, values: ValueCodec) -> dict[str, Any]:
    if error := answer.download.error:
        return {
            "at": answer.fetched_at,
            "error": [
                isinstance(error, Skipped),
                error.reason,
                error.detail,
                error.status,
                error.was_not_sent,
            ],
        }
    response = answer.download.response
    assert response
    stored = {
        "at": answer.fetched_at,
        "head": [
            response.url,
            response.status,
            [*response.headers.items()],
            response.media_type,
            response.seconds,
        ],
        "body": b64encode(zstd.compress(response.body, 1)).decode(),
        "is_cut_off": response.is_cut_off,
    }
    if response.rendering:
        cookies = [cookie.to_json() for cookie in response.browser_cookies]
        stored["rendering"] = [response.rendering.final_url, cookies, _encoded(answer.page_results, values)]
    return stored


def _encoded(results: Sequence[Any], values: ValueCodec) -> list[Any]:
    """A result such as a handle of an element is of no use without its page, and becomes None."""
    encoded = [None] * len(results)
    for position, result in enumerate(results):
        with suppress(NotSerializable):
            encoded[position] = values.encode(result)
    return encoded


def _answer(line: str, values: ValueCodec) -> Answer:
    stored = json.loads(line)
    if "error" in stored:
        is_skipped, reason, detail, status, was_not_sent = stored["error"]
        error = (Skipped if is_skipped else PageError)(reason, detail, status=status)
        error.was_not_sent = was_not_sent
        return Answer(Download(error=error), stored["at"], is_stored=True)
    url, status, headers, media_type, seconds = stored["head"]
    final_url, cookies, results = stored.get("rendering", (None, (), []))
    response = Response(
        url,
        status,
        HTTPHeaderDict([(name, value) for name, value in headers]),
        zstd.decompress(b64decode(stored["body"])),
        media_type,
        seconds,
        browser_cookies=[Cookie.from_json(text) for text in cookies],
        rendering=Rendering(final_url=final_url) if "rendering" in stored else None,
        is_cut_off=stored["is_cut_off"],
    )
    return Answer(Download(response), stored["at"], True, values.decode(results))
