"""Finds the page that most of a run's redirects ended on. After a session has expired, that is the login."""

from collections import Counter
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlalchemy import Connection, select

from crawler.model.queued_request import hop_id_after
from crawler.parsing.recognising.login_pages import looks_like_login
from crawler.reasons import Reason
from crawler.store.database import stream_rows
from crawler.store.tables import pages

# When this many pages are being counted, all but the commonest tenth are forgotten.
_MAX_PAGES = 20_000


def commonest_redirect_end(connection: Connection, run: int) -> tuple[str, int]:
    """The page's URL and the number of chains that ended on it, or ("", 0)."""
    counts: Counter[str] = Counter()
    for method, source, target in _last_redirects(connection, run):
        is_login = looks_like_login(target)
        # Many forms lead to one URL, such as /results, and each gets an answer of its own there.
        if method == "GET" or is_login:
            counts[target.partition("?")[0] if is_login or _leads_back(target, source) else target] += 1
        if len(counts) == _MAX_PAGES:
            counts = Counter(dict(counts.most_common(_MAX_PAGES // 10)))
    return counts.most_common(1)[0] if counts else ("", 0)


def _leads_back(target: str, source: str) -> bool:
    """Whether the query only says where to return to, as in /members?next=/item/1."""
    path = unquote(urlsplit(source).path)
    return path != "/" and any(path in unquote(value) for _, value in parse_qsl(target.partition("?")[2]))


def _last_redirects(connection: Connection, run: int) -> Iterator[tuple[str, str, str]]:
    """The method, the URL and the target of the last redirect of each chain."""
    parents = pages.alias()
    # A look-up for each row, because PostgreSQL may plan a join badly with stale statistics.
    parent_reason = select(parents.c.reason).where(parents.c.run == run, parents.c.id == pages.c.parent)
    follows_redirect = parent_reason.scalar_subquery() == Reason.REDIRECT.value
    columns = (pages.c.id, pages.c.parent, pages.c.reason, pages.c.method, pages.c.url, pages.c.location)
    query = select(*columns, follows_redirect.label("follows_redirect")).where(
        pages.c.run == run, (pages.c.reason == Reason.REDIRECT.value) | follows_redirect
    )
    # The newest come first, so a redirect is read after whatever followed it. `continued` holds the ids of
    # redirects that are known not to be the last of their chains.
    continued: set[int] = set()
    for row in stream_rows(connection, query.order_by(pages.c.sequence.desc())):
        is_redirect = row.reason == Reason.REDIRECT
        # Usually a redirect's child is the request for its target. But if a URL that renews sessions led to
        # the wrong page, the child may be a second try of the first URL; see `detours.second_try`.
        if row.follows_redirect and (is_redirect or row.id == hop_id_after(hop_id_after(row.parent))):
            continued.add(row.parent)
        if row.id in continued:
            continued.remove(row.id)
        elif is_redirect and row.location:
            yield row.method, row.url, row.location
