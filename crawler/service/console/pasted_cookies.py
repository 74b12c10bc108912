"""Cookies that a user has copied from a browser."""

import re
import time
from collections.abc import Sequence

from crawler.errors import UsageError
from crawler.http.cookie_files import parse_cookie_file
from crawler.http.cookies import matching_cookies
from crawler.model.urls import host_of, origin_of
from crawler.spiders.seeds.typed_urls import typed_seed

_HEADER = re.compile(r"(?:cookie:\s*)?([^\s=;{#]+=.*)", re.IGNORECASE)


def cookie_header(text: str, urls: Sequence[str]) -> str:
    """`text` is a Cookie header, with or without its name, or else a file that --cookies takes."""
    # The header is sent to the origin of each seed.
    url, *others = (typed_seed(one).url for one in urls)
    if any(origin_of(other) != origin_of(url) for other in others):
        raise UsageError("cookies belong to one site, but the crawl starts at several; make a crawl for each")
    if "\t" not in text and (header := _HEADER.fullmatch("; ".join(text.strip().splitlines()))):
        return f"Cookie: {header[1]}"
    cookies = parse_cookie_file(text, "the text").cookies
    if not (sent := matching_cookies(cookies, url, time.time())):
        raise UsageError(f"none of these cookies is for {host_of(url)}, or all of them have expired")
    pairs = "; ".join(f"{cookie.name}={cookie.value}" for cookie in sent)
    return "Cookie: " + pairs.encode("latin-1").decode(errors="replace")
