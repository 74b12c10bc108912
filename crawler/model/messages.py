"""What goes to a site, and what comes back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from urllib3 import HTTPHeaderDict


@dataclass(frozen=True, slots=True)
class HttpRequest:
    """One HTTP request. Redirects are not followed: each hop is a request of its own."""

    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    # Whether the host may resolve to a private, loopback or link-local address.
    allow_private: bool = False
    # Given the media type of a 2xx response, says whether its body is worth downloading.
    wants: Callable[[str], bool] | None = None
    # Keep only this many decoded bytes, without failing, in place of the limit on the body's size.
    truncate_at: int | None = None


@dataclass(frozen=True, slots=True)
class Response:
    """One HTTP response. Header values are the raw bytes read as Latin-1."""

    url: str
    status: int
    headers: HTTPHeaderDict
    # Freed of any Content-Encoding. Empty when it was not downloaded.
    body: bytes
    # In lower case and without parameters; sniffed from the body where the server gave none.
    media_type: str
    seconds: float = 0.0
    downloaded: bool = True
