"""A cookie. Its name and value are the raw bytes read as Latin-1, like a header's."""

import json
from dataclasses import astuple, dataclass


@dataclass(frozen=True, slots=True)
class Cookie:
    name: str
    value: str
    # A host as it appears in URLs, without a leading dot.
    domain: str
    path: str = "/"
    # Seconds since the epoch. None is a session cookie, which lasts for the whole run.
    expires: float | None = None
    # False when subdomains get it too.
    host_only: bool = True
    secure: bool = False
    http_only: bool = False
    created: float = 0.0
    # A marker is never sent. It says that the site has replaced a given cookie; see http/given_cookies.py.
    is_marker: bool = False

    @property
    def key(self) -> str:
        return f"{self.name};{self.domain};{self.path}" + (";marker" if self.is_marker else "")

    def expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now

    def to_json(self) -> str:
        return json.dumps(astuple(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Cookie":
        return cls(*json.loads(text))

    def __repr__(self) -> str:
        # The value may be a login, and reprs end up in logs.
        return f"<Cookie {self.name} for {self.domain}{self.path}>"
