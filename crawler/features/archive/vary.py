"""Vary: telling apart the answers that one URL gives to requests with different headers (RFC 9111, 4.1)."""

import json
from collections.abc import Mapping
from functools import lru_cache
from hashlib import pbkdf2_hmac, sha256

from urllib3 import HTTPHeaderDict

from crawler.features.archive.recording import stored_headers
from crawler.model.capture import Capture
from crawler.model.urls import origin_of

_PASSWORD_HASH_ROUNDS = 100_000


def variant_of(url: str, sent: Mapping[str, str], response_headers: HTTPHeaderDict) -> str | None:
    """A hash of the request headers that a response varies on, if any. `sent` has names in lower case."""
    values = {name: sent.get(name) for name in sorted(_varies_on(response_headers))}
    if login := values.get("authorization"):
        values["authorization"] = _slow_hash(login, origin_of(url))
    return sha256(json.dumps([url, values]).encode()).hexdigest() if values else None


def is_same_variant(stored: Capture, sent: Mapping[str, str]) -> bool:
    headers = stored_headers(stored)
    names = _varies_on(headers)
    if stored.variant is None:
        # Older captures do not say what was sent. Bodies are stored decoded, so the encoding cannot matter.
        return names <= {"accept-encoding"}
    return "*" not in names and stored.variant == variant_of(stored.url, sent, headers)


def _varies_on(headers: HTTPHeaderDict) -> set[str]:
    return set(headers.get("Vary", "").lower().replace(",", " ").split())


@lru_cache(maxsize=1024)
def _slow_hash(login: str, salt: str) -> str:
    """A password could be guessed from a quick hash."""
    secret = login.encode(errors="replace")
    return pbkdf2_hmac("sha256", secret, salt.encode(), _PASSWORD_HASH_ROUNDS).hex()
