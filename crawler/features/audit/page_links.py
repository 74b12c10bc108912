"""What an audit keeps of each page, style sheet and sitemap."""

import json
from dataclasses import dataclass, field
from typing import Literal

# The kind of attachment that holds them.
ATTACHMENT = "links"


@dataclass(frozen=True)
class PageLinks:
    url: str
    kind: Literal["page", "style sheet", "sitemap"]
    # Each target's URL, and the link as it is written.
    links: list[tuple[str, str]] = field(default_factory=list)
    title: str | None = None
    # The names that a link's fragment may have.
    anchors: list[str] = field(default_factory=list)
    # The links that are no valid URL, as they are written.
    malformed: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "PageLinks":
        return cls(**json.loads(text))
