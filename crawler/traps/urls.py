"""The shape of a URL, and what it says about being part of a trap."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

from crawler.model.urls import path_of, site_of

# A year with a month, in either order, or eight digits that could be a day.
DATE = re.compile(
    r"(?<!\d)(?:[12]\d{3}[-/.](?:[01]?\d|W\d\d)(?:[-/.][0-3]?\d)?|(?:[0-3]?\d[-/.])?[0-3]?\d[-/.][12]\d{3}"
    r"|(?:19|20)\d\d[01]\d[0-3]\d)(?!\d)"
)
# A long run of letters and digits, such as a session id.
TOKEN = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{16,}+")

_DATE_NAMES = re.compile(r"(?:.*[_-])?(?:y|year|month|week|day|date)", re.IGNORECASE)
_PAGING_NAMES = re.compile(r"_?(?:p|pg|page\w*|start|offset|from|skip|next|cursor|after)", re.IGNORECASE)
# A date or a token has at least this, and looking for it is quicker.
_MAY_VARY = re.compile(r"\d{4}|[A-Za-z0-9]{16}")

Pair = tuple[str, str]


@dataclass(frozen=True, slots=True)
class UrlParts:
    site: str
    path: str
    pairs: list[Pair]

    @classmethod
    def of(cls, url: str) -> "UrlParts":
        path, _, query = path_of(url).partition("?")
        return cls(site_of(url), unquote(path), parse_qsl(query.replace(";", "&"), keep_blank_values=True))

    @property
    def shape(self) -> str:
        """The site and the path, with "*" for each number and token."""
        return self.site + re.sub(r"\d+", "*", TOKEN.sub("*", self.path))

    @property
    def pattern(self) -> str:
        """The shape and the names of the parameters."""
        names = sorted({name for name, _ in self.pairs})
        return self.shape + ("?" + "&".join(f"{name}=*" for name in names) if names else "")

    @property
    def has_date_in_query(self) -> bool:
        return any(
            DATE.fullmatch(value) or (_DATE_NAMES.fullmatch(name) and value.lstrip("-").isdecimal())
            for name, value in self.pairs
        )

    def is_next_page_of(self, other: "UrlParts") -> bool:
        """Whether the two differ only in a parameter that pages through a list."""
        changed, before = set(self.pairs) - set(other.pairs), dict(other.pairs)
        if self.path != other.path or len(changed) != 1 or len(self.pairs) < len(other.pairs):
            return False
        ((name, value),) = changed
        numbers = [int(text) for text in (before.get(name, ""), value) if text.isdecimal() and len(text) < 20]
        return bool(_PAGING_NAMES.fullmatch(name)) or (len(numbers) == 2 and numbers[1] == numbers[0] + 1)


def could_be_generated(url: str) -> bool:
    """Whether it has a query, a date or a token. Other URLs are seldom endless, so they are not watched."""
    if "#" in url:
        return False
    path = path_of(url)
    return "?" in path or bool(_MAY_VARY.search(path) and (DATE.search(path) or TOKEN.search(path)))
