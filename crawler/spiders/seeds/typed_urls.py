"""One seed, and how to tell a URL from the other things that people write in a list."""

import re
from functools import cache, lru_cache
from typing import Any

from crawler.model.request import Request
from crawler.model.routes import route_in
from crawler.model.urls import credentials, parse_url, resolve
from crawler.spiders.seeds.lengths import MAX_SEED_LENGTH

# The URL Standard allows commas and quotes in a host. No real host has them, but a CSV row does.
_HOST = r"""(?:[^\s/?#@,;|]*+@)?(?:\[[\da-f:.]++\]|[^\s/?#:@,;|"'()<>\\]++)(?::\d*+)?(?:[/?#\\]|$)"""
WITH_SCHEME = re.compile(rf"https?:[/\\]*+{_HOST}", re.IGNORECASE)

_DOMAIN = r"(?:[^\x00-\x2c./:-@\[-^`{-\x7f]++\.)+(?P<top_level>[^\W\d_][^\s.:/?#@,;|]++)\.?"
_ADDRESS = r"localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]++\]"
# Such as "example.com/page", "localhost:8000" or "user:password@example.com".
_WITHOUT_SCHEME = re.compile(
    r"(?://)?(?!mailto:|tel:|https?:)(?:[^\s/:@,;|]++:[^\s/@,;|]*+@)?"
    rf"(?:(?:{_ADDRESS}|{_DOMAIN})(?P<port>:\d++)?|[a-z][\w-]*+:\d{{2,5}})(?:[/?#]|$)",
    re.IGNORECASE,
)
_PRIVATE_DOMAINS = {"corp", "example", "home", "internal", "invalid", "lan", "local", "localhost", "test"}


def typed_seed(text: str) -> Request:
    """The request for a URL, which may lack its scheme. Raises UsageError for anything else."""
    if len(text) > MAX_SEED_LENGTH:
        # Parsing it could take a gigabyte, and an error here would lose the other seeds. So it is left as it
        # is, for `within_length` to refuse.
        return Request.from_fields(url=text)
    text = text.strip()
    if _WITHOUT_SCHEME.match(text) is None:
        return Request(text)
    written = "https://" + text.removeprefix("//")
    url = resolve(written) or parse_url(text)
    return Request.from_fields(
        url=url, scheme_was_guessed=True, credentials=credentials(written), route=route_in(written)
    )


def is_url(text: str) -> bool:
    """Whether text begins with a URL. "example.com" does, but "report.pdf" and "john.smith" do not."""
    found = _WITHOUT_SCHEME.match(text)
    if found is None:
        return WITH_SCHEME.match(text) is not None
    return bool(found["port"] or not found["top_level"] or _is_top_level(found["top_level"].lower()))


@lru_cache(maxsize=1024)
def _is_top_level(name: str) -> bool:
    if len(name) == 2 or name in _PRIVATE_DOMAINS:
        return name.isalpha()
    return _public_suffixes().publicsuffix(name) is not None


@cache
def _public_suffixes() -> Any:
    # Imported here to save start-up time, since only URLs without a scheme need the list.
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)
