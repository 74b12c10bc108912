"""What the archive keeps of one request."""

import json
import sys
from dataclasses import dataclass, field, fields
from hashlib import sha256
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Capture", "zstd"]


@dataclass(frozen=True, slots=True)
class Capture:
    """A response, or why there was none. It holds no header or body that was sent, and no cookie's value."""

    # `id` is the request's id. `key` is a hash of its method, URL and body, so it ignores the parser.
    id: int
    key: int
    url: str
    method: str = "GET"
    fetched_at: float = 0.0
    # These two tell apart the answers to equal requests, as before and after a login.
    depth: int = 0
    redirects: int = 0

    status: int | None = None
    headers: list[list[str]] = field(default_factory=list)
    media_type: str = ""
    # The body is the DOM that a browser made of the response.
    rendered: bool = False
    # The names of the cookies that it set.
    cookies: list[str] = field(default_factory=list)
    # The body's SHA-256, or None if it was not downloaded.
    digest: str | None = None
    # A hash of the request headers that the response varies on.
    variant: str | None = None

    # If there was no response, this holds the outcome, the reason and the detail.
    problem: list[str] | None = None
    # For a seed: what sets it apart from a plain GET, and the sitemaps that its robots.txt named.
    seed: dict[str, Any] | None = None
    sitemaps: list[str] | None = None

    # The compressed body. It is not part of the JSON, and is stored once for each digest.
    packed: bytes = field(default=b"", repr=False)
    # What else a browser brought back, kept like a second body; see archive/renderings.py.
    rendering_digest: str | None = None
    packed_rendering: bytes = field(default=b"", repr=False)
    # True if the crawl had cookies for the site, so that another visitor may get another page.
    had_cookies: bool | None = None

    @property
    def blobs(self) -> dict[str, bytes]:
        """Its compressed parts, by their digests."""
        parts = ((self.digest, self.packed), (self.rendering_digest, self.packed_rendering))
        return {digest: packed for digest, packed in parts if digest}

    def body(self) -> bytes:
        return zstd.decompress(self.packed) if self.digest else b""

    def to_json(self) -> str:
        values = {name: value for name in _IN_JSON if (value := getattr(self, name)) is not None}
        return json.dumps(values, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str, packed: bytes = b"", packed_rendering: bytes = b"") -> "Capture":
        return cls(**json.loads(text), packed=packed, packed_rendering=packed_rendering)


_IN_JSON = tuple(f.name for f in fields(Capture) if not f.name.startswith("packed"))


def pack_body(body: bytes) -> tuple[str, bytes]:
    """A body's digest, and its compressed form."""
    return sha256(body).hexdigest(), zstd.compress(body)
