"""The life of one page in a reparse, where the archive answers in place of the site."""

import time
from dataclasses import replace
from functools import partial

from crawler.archive.capturing import response_in
from crawler.engine import endings
from crawler.engine.endings import Ending
from crawler.errors import PageError
from crawler.frontier.entries import QueuedRequest
from crawler.model.capture import Capture
from crawler.model.messages import Response
from crawler.model.record import Record
from crawler.options import Options
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason
from crawler.spiders.spider import Spider

NOT_ARCHIVED = "not_archived"


def replay(
    entry: QueuedRequest, capture: Capture | None, spider: Spider, options: Options
) -> tuple[Record, Ending]:
    if capture is None:
        ending = Ending("skipped", NOT_ARCHIVED, "the archived run did not make this request")
        return endings.record_of(entry, ending, 0, time.time()), ending
    response = None
    try:
        if capture.problem:
            ending = _repeat_problem(entry, capture, *capture.problem)
        else:
            wants = partial(endings.wants_body, entry, entry.request, spider)
            response = response_in(capture, entry.url, wants)
            ending = _read(entry, capture, response, spider, options)
    except PageError as error:
        ending = endings.failure(entry, error, spider, options)
    if options.sitemaps and entry.role == "seed" and not ending.location and capture.sitemaps is not None:
        ending.others += endings.sitemaps_of(entry, Robots(sitemaps=tuple(capture.sitemaps)))
    record = endings.record_of(entry, ending, 1, capture.fetched_at, response)
    return replace(record, status=capture.status, seconds=None), ending


def _repeat_problem(entry: QueuedRequest, capture: Capture, outcome: str, reason: str, detail: str) -> Ending:
    if reason == Reason.NO_HTTPS and entry.request.scheme_was_guessed:
        return endings.over_http(entry)
    if reason == Reason.NO_HTTPS:
        raise PageError(Reason.CONNECTION, "the site did not answer over https")
    if outcome == "skipped":
        return Ending("skipped", reason, detail or None)
    raise PageError(reason, detail, status=capture.status)


def _read(
    entry: QueuedRequest, capture: Capture, response: Response, spider: Spider, options: Options
) -> Ending:
    if 200 <= response.status < 300:
        is_needed = endings.wants_body(entry, entry.request, spider, response.media_type)
    else:
        is_needed = response.status in options.parse_status
    if is_needed and not response.downloaded:
        return Ending("skipped", NOT_ARCHIVED, "the archived run did not download its body")
    return endings.read_response(
        entry, response, spider, options, set_cookie=bool(capture.cookies), fetched_at=capture.fetched_at
    )
