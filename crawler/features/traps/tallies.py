"""What a request's outcome says for or against its pattern."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crawler.features.traps import rules
from crawler.features.traps.reading import Reading
from crawler.features.traps.redis_store import Tally
from crawler.features.traps.visit import Visit, date_fact
from crawler.model.record import Record

# These types are mostly another format of a page, to which each of its filters and dates links.
_EXPORT_TYPES = re.compile(r".*(?:json|csv|xml|calendar|plain)")


def of_new_page(visit: Visit, links: Sequence[str], *, is_in_calendar: bool = False) -> Tally:
    url, referrer = visit.url, visit.referrer
    facts = [date_fact(url)] if url.date and (is_in_calendar or visit.doubt) else []
    if not visit.doubt:
        return Tally(is_new=True, facts=facts, links=links)
    # A list whose links are named after its own number or date seems empty, but what they lead to is not.
    facts += [date_fact(referrer)] if referrer.date else []
    facts += [visit.series] if visit.series else []
    paid_off = list({url.pattern, referrer.pattern})
    return Tally(is_new=True, paid_off=paid_off, facts=facts, links=links, ends_gap=True)


def of_known_page(visit: Visit, reading: Reading) -> Tally:
    """For a page whose pieces have all been seen, though perhaps not together."""
    doubt, sightings = visit.doubt, reading.novelty.sightings
    if not doubt:
        # The page before it was new, but may not have been read.
        is_in_calendar = visit.referrer.date and visit.referrer.pattern == visit.url.pattern
        return Tally(facts=[date_fact(visit.referrer)] if is_in_calendar else [])
    # Each filter of a list shows another combination of the same things.
    is_rare = sightings <= rules.UNCOUNTED_REPEATS and doubt.kind is not rules.Kind.VIEW
    return Tally(
        is_empty=not is_rare,
        # The redirect that led here has been counted.
        is_counted=not visit.queued.chain,
        credit=rules.CREDIT_FOR_NEW_COMBINATION if is_rare and sightings == 1 else 0,
        ends_gap=not reading.links.leads_on_from(visit.referrer),
    )


def of_other_answer(visit: Visit, record: Record) -> Tally | None:
    """For a doubtful link that gave no HTML page. None if that says nothing, as a timeout does."""
    status = record.status or 0
    if visit.queued.chain or not 200 <= status < 500 or status in (408, 429):
        return None
    if status < 300 and not record.location and not _EXPORT_TYPES.fullmatch(record.media_type or ""):
        return replace(of_new_page(visit, ()), is_page=False)
    return Tally(is_empty=True, is_counted=True, ends_gap=not record.location, is_page=False)
