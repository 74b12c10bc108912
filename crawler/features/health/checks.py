"""The signs of a broken run, and the words for each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

from crawler.model.figures import MAX_FIELDS, Figures, ItemFigures
from crawler.model.health import Baseline, HealthWarning, Kind
from crawler.parsing.recognising.login_pages import looks_like_login
from crawler.reasons import Reason, http_reason
from crawler.wording import one_line, pluralize

# The limits are fractions, so that a fall of exactly a fifth is never rounded into a warning.
_FIFTH, _TEN_POINTS = Fraction(1, 5), Fraction(1, 10)
# Fewer requests than this are never "many", and a type with fewer items may shrink by chance.
_MIN_REQUESTS = 5
_MIN_ITEMS_OF_TYPE = 10
_MAX_FIELD_WARNINGS = 20
_MAX_QUOTED_LENGTH = 200

# These are certain to mean trouble, mostly because the spider or the user has said so. One is enough.
_DECLARED_FAILURES: dict[str, str] = {
    Reason.LOGIN_FAILED: "the login failed, so check the password",
    Reason.SESSION_EXPIRED: "the session expired, and logging in again did not help, so check the password",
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
# With these the site says for certain that a page is gone, which is a change and not a fault.
_GONE = (http_reason(404), http_reason(410))


def warnings_for(figures: Figures, baseline: Baseline | None) -> tuple[HealthWarning, ...]:
    """The warnings about a finished run. `baseline` is the last healthy run before it."""
    causes = request_warnings(figures, baseline)
    if not figures.items:
        return (*_no_items(figures, baseline), *causes)
    if not baseline:
        return causes
    return (*_items_fell(figures, baseline, explain=not causes), *causes, *_fields_fell(figures, baseline))


def request_warnings(figures: Figures, baseline: Baseline | None) -> tuple[HealthWarning, ...]:
    """The warnings that hold for an unfinished run too."""
    before = baseline.figures if baseline else None
    return (*_ended_on_one_page(figures, before), *_pages_failed(figures, before))


def _no_items(figures: Figures, baseline: Baseline | None) -> Iterator[HealthWarning]:
    if baseline and not baseline.figures.items:
        return
    message = f"No item came from {pluralize(figures.requests, 'request')}"
    message += f", and run {baseline.run} had {baseline.figures.items:,}." if baseline else "."
    if figures.last_request:
        message += f" The last request was {_shortened(figures.last_request)}"
        is_login = looks_like_login(figures.last_request.partition(" ")[2])
        message += ", which looks like a login, so check the password." if is_login else "."
    yield HealthWarning(Kind.NO_ITEMS, message)


def _items_fell(figures: Figures, baseline: Baseline, *, explain: bool) -> Iterator[HealthWarning]:
    before = baseline.figures
    falls = [("Items", before.items, figures.items)]
    if not _has_fallen(before.items, figures.items):
        falls = [
            (f'Items of the type "{name}"', old.count, new.count)
            for name, old, new in _paired_types(before, figures)
            if old.count >= _MIN_ITEMS_OF_TYPE
        ]
    for subject, old_count, new_count in falls:
        if _has_fallen(old_count, new_count):
            message = f"{subject} fell from {old_count:,} in run {baseline.run} to {new_count:,}."
            yield HealthWarning(
                Kind.ITEMS_FELL, f"{message} {_why_fewer(before, figures)}" if explain else message
            )


def _has_fallen(old: int, new: int) -> bool:
    return old - new > old * _FIFTH


def _why_fewer(before: Figures, now: Figures) -> str:
    fewer = [
        f'"{parser}" had {new:,} instead of {old:,}'
        for parser, old in before.requests_by_parser.items()
        if _has_fallen(old, new := now.requests_by_parser.get(parser, 0))
    ]
    if fewer:
        return f"There were fewer pages ({', '.join(fewer)}), so check the pager, other links and any budget."
    return "There were about as many pages, so check the selectors, and what the site answers."


def _paired_types(before: Figures, now: Figures) -> list[tuple[str, ItemFigures, ItemFigures]]:
    """Each type with its old and its new figures. If one seems to be renamed, all are taken as one."""
    old, new = before.items_by_type, now.items_by_type
    if old.keys() - new.keys() and new.keys() - old.keys():
        return [("", _merged(old.values()), _merged(new.values()))]
    return [(name, old[name], new.get(name, ItemFigures(0, {}))) for name in old]


def _merged(types: Iterable[ItemFigures]) -> ItemFigures:
    count, filled = 0, Counter[str]()
    for figures in types:
        count += figures.count
        filled.update(figures.filled)
    return ItemFigures(count, filled)


def _fields_fell(figures: Figures, baseline: Baseline) -> Iterator[HealthWarning]:
    pairs = _paired_types(baseline.figures, figures)
    messages = []
    for type_name, old, new in pairs:
        of_type = f' of "{type_name}"' if len(pairs) > 1 else ""
        for field, old_filled in old.filled.items():
            if not new.count or (field not in new.filled and len(new.filled) >= MAX_FIELDS):
                continue
            filled = new.filled.get(field, 0)
            old_rate, rate = Fraction(old_filled, old.count), Fraction(filled, new.count)
            if old_rate - rate > _TEN_POINTS:
                messages.append(
                    f'The field "{_shortened(field)}"{of_type} is filled in {float(rate):.0%} of items '
                    f"({filled:,} of {new.count:,}), and was in {float(old_rate):.0%} in run {baseline.run}."
                )
    if len(messages) > _MAX_FIELD_WARNINGS:
        rest = len(messages) - _MAX_FIELD_WARNINGS + 1
        messages[-rest:] = [f"{rest:,} more fields are filled less often than in run {baseline.run}."]
    return (HealthWarning(Kind.FIELD_FELL, message) for message in messages)


def _ended_on_one_page(figures: Figures, before: Figures | None) -> Iterator[HealthWarning]:
    url, count = figures.redirect_end, figures.redirect_end_count
    if _are_many(count, figures, before.redirect_end_count if before else 0, before):
        hint = ", which looks like a login, so the session may have expired" if looks_like_login(url) else ""
        message = f"{count:,} of {figures.requests:,} requests were redirected to {_shortened(url)}{hint}."
        yield HealthWarning(Kind.ENDED_ON_ONE_PAGE, message)


def _pages_failed(figures: Figures, before: Figures | None) -> Iterator[HealthWarning]:
    for reason, failures in figures.failures_by_reason.items():
        earlier = before.failures_by_reason.get(reason) if before else None
        old_count = earlier.count if earlier else 0
        if reason in _DECLARED_FAILURES:
            is_suspect = failures.count - old_count > old_count * _FIFTH
        else:
            # A first run may well meet many dead hosts and broken links, so only denied access counts there.
            is_watched = reason not in _GONE if before else reason in _ACCESS_DENIED
            is_suspect = is_watched and _are_many(failures.count, figures, old_count, before)
        if is_suspect:
            hint = (_DECLARED_FAILURES | _ACCESS_DENIED).get(reason)
            yield HealthWarning(
                Kind.PAGES_FAILED,
                f"{failures.count:,} of {pluralize(figures.requests, 'request')} failed as {reason}"
                f"{f': {hint}' if hint else ''}. The first was {_shortened(failures.example)}",
            )


def _are_many(count: int, figures: Figures, old_count: int, before: Figures | None) -> bool:
    """Whether their share of all requests rose by over ten points or, in a first run, is over a fifth."""
    limit = Fraction(old_count, max(before.requests, 1)) + _TEN_POINTS if before else _FIFTH
    return count >= _MIN_REQUESTS and count > figures.requests * limit


def _shortened(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _MAX_QUOTED_LENGTH else line[: _MAX_QUOTED_LENGTH - 3] + "..."
