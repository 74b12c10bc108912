"""robots.txt, by RFC 9309.

Protego is not used: it cannot name the rule that matched, picks groups by prefix, and reads
"Allow: /index.html" as allowing "/".
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote_from_bytes, unquote_to_bytes

from crawler.model.decoding import decode
from crawler.model.urls import path_of

# The least that section 2.5 lets a crawler read.
MAX_BYTES = 500 * 1024

# The colon is optional, and common misspellings count, since the owner's wish is plain.
_LINE = re.compile(
    rb"\s*(?:(?P<agent>user[-_ ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?[oa]w|diasllow)"
    rb"|(?P<delay>crawl[-_ ]?delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)",
    re.IGNORECASE,
)
_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")
_NEEDS_NO_ESCAPES = re.compile(r"[\w/.~?=&-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Rule:
    allows: bool
    written: str
    # The pattern, cut at each "*".
    parts: tuple[str, ...]
    anchored: bool
    length: int

    def matches(self, path: str) -> bool:
        # Not a regular expression, which many stars would send into endless backtracking.
        if not path.startswith(self.parts[0]):
            return False
        position = len(self.parts[0])
        for part in self.parts[1:]:
            position = path.find(part, position)
            if position < 0:
                return False
            position += len(part)
        if not self.anchored:
            return True
        return path.endswith(self.parts[-1]) if len(self.parts) > 1 else position == len(path)


@dataclass(frozen=True, slots=True)
class Robots:
    """What one robots.txt asks of one crawler. `Robots()` allows everything."""

    # Both hold the strongest rule first. Rules with a star are apart so that one call can rule
    # out all the others, of which a large site has thousands.
    rules: tuple[_Rule, ...] = ()
    starred: tuple[_Rule, ...] = ()
    prefixes: tuple[str, ...] = ()
    # Seconds between requests; 0 if none is asked for.
    delay: float = 0.0
    sitemaps: tuple[str, ...] = ()

    @classmethod
    def parse(cls, body: bytes, user_agent: str) -> "Robots":
        lines = list(_lines(body))
        ours = _lines_for(product_token(user_agent), lines)
        found = {_rule(key, value) for key, value in ours if key != "delay" and value}
        # The longest pattern wins, and Allow wins a tie (section 2.2.2).
        rules = tuple(sorted(found, key=lambda rule: (-rule.length, not rule.allows, rule.written)))
        return cls(
            rules=rules,
            starred=tuple(rule for rule in rules if len(rule.parts) > 1),
            prefixes=tuple(rule.parts[0] for rule in rules if len(rule.parts) == 1),
            delay=max((_seconds(value) for key, value in ours if key == "delay"), default=0.0),
            sitemaps=tuple({_text(value): None for key, value in lines if key == "sitemap" and value}),
        )

    def forbidding_rule(self, url: str) -> str | None:
        """The line that forbids a resolved URL, like "Disallow: /private", or None if it is allowed."""
        if not self.rules or (path := path_of(url)) == "/robots.txt":
            return None
        if not _NEEDS_NO_ESCAPES.fullmatch(path):
            path = _comparable(path.encode())
        for rule in self.rules if path.startswith(self.prefixes) else self.starred:
            if rule.matches(path):
                return None if rule.allows else f"Disallow: {rule.written}"
        return None


def product_token(user_agent: str) -> str:
    """The name in a user agent, in lower case: "bot" in "Bot/1.0" and in "Mozilla/5.0 (compatible; Bot)"."""
    borrowed = re.match(r"\s*mozilla/.*?\bcompatible;", user_agent, re.IGNORECASE)
    return (borrowed and _first_word(user_agent[borrowed.end() :])) or _first_word(user_agent)


def _first_word(text: str) -> str:
    name = re.match(r"\s*([\w-]+)", text, re.ASCII)
    return name[1].lower() if name else ""


def _lines(body: bytes) -> Iterator[tuple[str, bytes]]:
    if len(body) >= MAX_BYTES:
        # Half a line could forbid, or allow, far more than the whole one.
        body = body[: max(body.rfind(b"\n", 0, MAX_BYTES + 1), body.rfind(b"\r", 0, MAX_BYTES + 1), 0)]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = decode(body)[0].encode()
    for line in _BOM.sub(b"", body).splitlines():
        if (key := _LINE.match(line)) and key.lastgroup:
            yield key.lastgroup, line[key.end() :].partition(b"#")[0].strip()


def _lines_for(token: str, lines: list[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """The lines of all groups that name this crawler or, if none does, of those for "*"."""
    chosen: dict[str, list[tuple[str, bytes]]] = {}
    # Only a rule ends a group's list of names (section 2.2.4), yet a Crawl-delay is plainly meant
    # for the names just above it.
    group: set[str] = set()
    just_above: set[str] = set()
    has_rules = follows_name = False
    for key, value in lines:
        if key == "agent":
            group = set() if has_rules else group
            just_above = just_above if follows_name else set()
            has_rules, follows_name = False, True
            if name := _name_meant(value.decode("latin-1"), token):
                group.add(name)
                just_above.add(name)
                chosen.setdefault(name, [])
        elif key != "sitemap":
            has_rules, follows_name = has_rules or key != "delay", False
            for name in just_above if key == "delay" else group:
                chosen[name].append((key, value))
    return chosen.get(token, chosen.get("*", []))


def _name_meant(value: str, token: str) -> str | None:
    if value.split()[:1] == ["*"]:
        return "*"
    # A product token has no digits (section 2.2.1), but a user's own name for the crawler may.
    name = _first_word(value)
    return token if token and token in (name, re.split(r"\d", name)[0]) else None


def _rule(key: str, pattern: bytes) -> _Rule:
    anchored = pattern.endswith(b"$")
    parts = tuple(_comparable(part) for part in pattern.removesuffix(b"$").split(b"*"))
    return _Rule(key == "allow", _text(pattern), parts, anchored, len("*".join(parts)) + anchored)


def _comparable(path: bytes) -> str:
    """One spelling for every way to escape a path (section 2.2.2), except that "%2F" is never "/"."""
    before, mark, query = path.partition(b"?")
    segments = [quote_from_bytes(unquote_to_bytes(part), safe="=&") for part in before.split(b"/")]
    return "/".join(segments) + mark.decode() + quote_from_bytes(unquote_to_bytes(query), safe="=&/?")


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return quote_from_bytes(value, safe=bytes(range(0x20, 0x7F)))


def _seconds(value: bytes) -> float:
    number = re.match(rb"\+?(\d+\.?\d*|\.\d+)(e\d+)?", value.replace(b",", b"."))
    seconds = float(number[0]) if number else 0.0
    return seconds if math.isfinite(seconds) else 0.0
