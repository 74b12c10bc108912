"""Which cookies a jar keeps when new ones arrive, and which it drops when a site has too many.

Browsers drop the cookie that was used least recently. That would take a write to Redis for every request,
and it cannot tell a login from other cookies that are sent with every request too. But a jar fills because
a site sets a similar cookie on each page, so we drop from the largest group of cookies that look alike.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from crawler.http.cookies import MAX_PER_SITE, cookie_site
from crawler.model.cookie import Cookie

# A smaller group than this may be a site's ordinary cookies, which often share a prefix.
_LARGE_GROUP = MAX_PER_SITE // 4
_NUMBER = re.compile(r"\d[0-9a-f]*", re.IGNORECASE)
# What the cookies of a group have in common, from the most telling to the least.
_TRAITS: tuple[Callable[[Cookie], Hashable], ...] = (
    # Markers form their own group, because losing one brings back a given cookie that the site has replaced.
    lambda cookie: cookie.is_marker,
    lambda cookie: _NUMBER.sub("0", cookie.name),
    lambda cookie: cookie.name[:3],
    lambda cookie: cookie.path == "/",
    lambda cookie: (cookie.http_only, cookie.secure, cookie.host_only, cookie.expires is None),
    lambda cookie: len(cookie.name),
    lambda cookie: len(cookie.value),
)


def jar_changes(jar: Iterable[Cookie], new: Sequence[Cookie], now: float) -> list[Cookie]:
    """The cookies to store when `new` arrive, one for each key. An expired one stands for a deletion."""
    if not new:
        return []
    held = {cookie.key: cookie for cookie in jar}
    changes = {cookie.key: cookie for cookie in new}
    for key, cookie in changes.items():
        # A renewed cookie keeps its age (RFC 6265, section 5.3).
        if (old := held.get(key)) and not old.expired(now):
            changes[key] = replace(cookie, created=old.created)
    by_site = defaultdict(list)
    for cookie in (held | changes).values():
        by_site[cookie_site(cookie.domain)].append(cookie)
    for cookies in by_site.values():
        changes |= {cookie.key: replace(cookie, expires=0.0) for cookie in surplus_cookies(cookies, now)}
    return list(changes.values())


def update_jar(jar: dict[str, Cookie], new: Sequence[Cookie], now: float) -> None:
    """Add cookies to a jar that is held in memory, by key."""
    for cookie in jar_changes(jar.values(), new, now):
        if cookie.expired(now):
            jar.pop(cookie.key, None)
        else:
            jar[cookie.key] = cookie


def dispensable_first(jar: Sequence[Cookie], now: float) -> Sequence[Cookie]:
    """The order in which to give cookies to Chromium, which drops the first ones if its own jar overflows."""
    dispensable = surplus_cookies(jar, now, MAX_PER_SITE // 2)
    return list(dict.fromkeys([*dispensable, *jar]))


def surplus_cookies(jar: Sequence[Cookie], now: float, limit: int = MAX_PER_SITE) -> list[Cookie]:
    """Choose which of one site's cookies to drop: the expired ones, and as many as are beyond `limit`."""
    surplus = [cookie for cookie in jar if cookie.expired(now)]
    live = [cookie for cookie in jar if not cookie.expired(now)]
    while len(live) > limit:
        group = sorted(_largest_group(live), key=lambda cookie: cookie.created)
        count = min(len(live) - limit, (len(group) + 1) // 2)
        # The oldest may be a login that happens to look like the rest, and the newest may be needed next.
        start = (len(group) - count) // 2
        dropped = group[start : start + count]
        surplus += dropped
        dropped_keys = {cookie.key for cookie in dropped}
        live = [cookie for cookie in live if cookie.key not in dropped_keys]
    return surplus


def _largest_group(cookies: list[Cookie]) -> list[Cookie]:
    """Narrow the cookies down by each trait that a large group of them shares."""
    for trait in _TRAITS:
        groups = defaultdict(list)
        for cookie in cookies:
            groups[trait(cookie)].append(cookie)
        if len(largest := max(groups.values(), key=len)) >= _LARGE_GROUP:
            cookies = largest
    return cookies
