"""The signs of a broken run in its requests, and the words for each."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from crawler.model.figures import GONE, Figures
from crawler.model.file_links import ASSET_PARSER
from crawler.model.health import Baseline, HealthWarning, Kind
from crawler.parsing.recognising.login_pages import looks_like_login
from crawler.reasons import Reason, http_reason
from crawler.wording import format_counts, one_line, pluralize

# The limits are fractions, so that a fall of exactly a fifth is never rounded into a warning.
FIFTH, TEN_POINTS = Fraction(1, 5), Fraction(1, 10)
# Fewer requests than this are not "many".
_MIN_REQUESTS = 5
# In a very small run this number is enough, if it is over half of all requests.
_MIN_MAJORITY = 3
# If more of the requests than this went to dead hosts, the fault is probably on this side.
_MAX_DEAD_SHARE = Fraction(9, 10)
_MAX_QUOTED_LENGTH = 200

# These are certain to mean trouble, mostly because the spider or the user has said so. One is enough.
_DECLARED_FAILURES: dict[str, str] = {
    Reason.LOGIN_FAILED: "the login failed, so check the password",
    Reason.SESSION_EXPIRED: "the login ended and could not be renewed, so check the password or the cookies",
    Reason.BLOCKED: "the site blocked every session that was tried",
    Reason.INTERNAL_ERROR: "Crawlery has a bug",
    Reason.MISSING_FIELD: "a field that --require names was missing",
}
_ACCESS_DENIED = {
    http_reason(401): "the site wants a login, so the session may have expired",
    http_reason(403): "the site may have banned the session or its address",
    http_reason(407): "the proxy wants another password",
    http_reason(429): "the site may have banned the session or its address, so try a lower --rate",
}


def request_warnings(figures: Figures, baseline: Baseline | None) -> tuple[HealthWarning, ...]:
    """The warnings that hold for an unfinished run too."""
    before = baseline.figures if baseline else None
    return (
        *_ended_on_one_page(figures, before),
        *_pages_failed(figures, before),
        *_cut_short(figures, before),
    )


def failures_crept_up(figures: Figures, baseline: Baseline) -> Iterator[HealthWarning]:
    """The items of pages that fail are kept, so without this ever more of them could go stale unnoticed."""
    if not baseline.fewest_failures:
        return
    (run, old_share), share = baseline.fewest_failures, figures.failed_share
    if share - old_share > float(FIFTH) and share * figures.requests >= _MIN_REQUESTS:
        message = f"{share:.0%} of requests failed, against {old_share:.0%} in run {run}."
        yield HealthWarning(Kind.DECLINE, f"{message} That rose a little at a time.")


def _ended_on_one_page(figures: Figures, before: Figures | None) -> Iterator[HealthWarning]:
    url, count = figures.redirect_end, figures.redirect_end_count
    old_share = _share(before.redirect_end_count, before) if before else None
    if _are_many(count, figures.requests, old_share):
        hint = ", which looks like a login, so the session may have expired" if looks_like_login(url) else ""
        message = f"{count:,} of {figures.requests:,} requests were redirected to {shortened(url)}{hint}."
        yield HealthWarning(Kind.ENDED_ON_ONE_PAGE, message)


def _cut_short(figures: Figures, before: Figures | None) -> Iterator[HealthWarning]:
    # A verdict from store format 2 has no count of these pages to compare with.
    if before and before.succeeded is None:
        return
    pages = figures.succeeded or 0
    old_share = Fraction(before.cut_short, before.succeeded or 1) if before else None
    if _are_many(figures.cut_short, pages, old_share):
        message = f"{figures.cut_short:,} of {pages:,} pages were cut short, so content may be missing."
        yield HealthWarning(Kind.CUT_SHORT, message)


def _pages_failed(figures: Figures, before: Figures | None) -> Iterator[HealthWarning]:
    counts, requests = _watched_failures(figures, is_first=not before)
    old_counts = _watched_failures(before, is_first=False)[0] if before else Counter[str]()
    suspects = [
        reason
        for reason, count in counts.items()
        if _are_many(count, requests, _share(old_counts[reason], before))
        or (reason in _DECLARED_FAILURES and count - old_counts[reason] > old_counts[reason] * FIFTH)
    ]
    of_all = f"of {pluralize(figures.requests, 'request')} failed"
    for reason in suspects:
        failures, hint = figures.failures_by_reason[reason], (_DECLARED_FAILURES | _ACCESS_DENIED).get(reason)
        yield HealthWarning(
            Kind.PAGES_FAILED,
            f"{failures.count:,} {of_all} as {reason}"
            f"{f': {hint}' if hint else ''}. The first was {shortened(failures.example)}",
        )
    if not suspects and _are_many(counts.total(), requests, _share(old_counts.total(), before)):
        reasons = format_counts(dict(counts.most_common()))
        yield HealthWarning(Kind.PAGES_FAILED, f"{counts.total():,} {of_all}: {shortened(reasons)}.")


def _watched_failures(figures: Figures, *, is_first: bool) -> tuple[Counter[str], int]:
    """The failures that may mean a broken run, by reason, and the number of requests to hold them against."""
    by_reason = figures.failures_by_reason
    counts = Counter({reason: one.count for reason, one in by_reason.items() if reason not in GONE})
    # A later run is compared with an earlier one, which had its share of dead hosts and broken links too.
    if not is_first or figures.dead_host_requests > figures.requests * _MAX_DEAD_SHARE:
        return counts, figures.requests
    others = figures.dead_host_requests + figures.requests_by_parser.get(ASSET_PARSER, 0)
    return counts - Counter(figures.ordinary_failures), figures.requests - others


def _share(count: int, figures: Figures | None) -> Fraction | None:
    return Fraction(count, max(figures.requests, 1)) if figures else None


def _are_many(count: int, total: int, old_share: Fraction | None) -> bool:
    """Whether their share of the total rose by over ten points or, in a first run, is over a fifth."""
    limit = FIFTH if old_share is None else old_share + TEN_POINTS
    is_enough = count >= _MIN_REQUESTS or (count >= _MIN_MAJORITY and 2 * count > total)
    return is_enough and count > total * limit


def shortened(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _MAX_QUOTED_LENGTH else line[: _MAX_QUOTED_LENGTH - 3] + "..."
