"""What the answer of another site says about a link to it: that it is broken, or nothing at all."""

import re
from dataclasses import replace

from crawler.frontier.protocol import Outcome
from crawler.model.download import Response
from crawler.reasons import Reason

# These say who may ask or how often, and not whether the page exists. Firewalls answer robots with 406, 412,
# 418, 420, 430 or 444. Statuses from 600 on, such as LinkedIn's 999, have no other use.
_REFUSING_STATUSES = frozenset({401, 402, 403, 406, 412, 418, 420, 429, 430, 444, 451, *range(600, 1000)})
# With these statuses, only a challenge for the visitor tells a refusal from a fault.
_CHALLENGE_STATUSES = (400, 405, 503)
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-datadome", "x-vercel-mitigated")
_CHALLENGE_TEXT = re.compile(
    rb"captcha|just a moment\.\.\.|checking your browser|automated access|are (?:a )?human|not a robot", re.I
)
_CHALLENGE_BYTES = 20_000
# A failure to fetch robots.txt is shared between workers as text, which ends in the reason.
_ROBOTS_STATUS = re.compile(r"\bhttp_(\d+)$")


def turns_crawlers_away(response: Response) -> bool:
    if response.status not in _CHALLENGE_STATUSES:
        return response.status in _REFUSING_STATUSES
    has_header = any(name in response.headers for name in _CHALLENGE_HEADERS)
    return has_header or bool(_CHALLENGE_TEXT.search(response.body, 0, _CHALLENGE_BYTES))


def unchecked_if_refused(outcome: Outcome) -> Outcome | None:
    """A request that another site refused is skipped and not failed, since its link may well work."""
    if not (refusal := _refusal_in(outcome)):
        return None
    record = replace(outcome.record, outcome="skipped", reason=Reason.UNCHECKED, detail=refusal, request=None)
    return replace(outcome, record=record)


def _refusal_in(outcome: Outcome) -> str | None:
    """How the site turned the crawler away, if it did."""
    record, response = outcome.record, outcome.download.response
    if response and record.outcome == "failed" and turns_crawlers_away(response):
        return f"the site turned the crawler away with the status {response.status}"
    if record.reason == Reason.ROBOTS_UNREACHABLE:
        status = _ROBOTS_STATUS.search(record.detail or "")
        if status and int(status[1]) in _REFUSING_STATUSES:
            return f"the site turned the crawler away from its robots.txt with the status {status[1]}"
    return None
