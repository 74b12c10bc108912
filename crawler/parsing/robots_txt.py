"""Reading robots.txt and matching URLs against its rules, as RFC 9309 says. Section numbers refer to it.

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

# Section 2.5 requires a crawler to read at least this much.
MAX_BYTES = 500 * 1024

# The colon is optional, and common misspellings count, since it is clear what the site's owner meant.
_LINE = re.compile(
    rb"\s*(?:(?P<agent>user[-_ ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?[oa]w|diasllow)"
    rb"|(?P<delay>crawl[-_ ]?delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)",
    re.IGNORECASE,
)
# Some files begin with only part of a byte order mark.
_BOM = re.compile(rb"\A(?:\xef(?:\xbb\xbf?)?)+")
_BOM_BEFORE_RULE = (b"\xef\xbb\xbfallow", b"\xef\xbb\xbfdisallow")
# What editors and web pages leave in a line unseen: Unicode's spaces and zero-width characters, a byte order
# mark (also one that was encoded twice), and Latin-1's no-break space, which is not valid UTF-8.
_BLANKS = re.compile(r"(?:[\s\u200b-\u200f\u2060\ufeff\udca0]|\xef\xbb\xbf)+")


@dataclass(frozen=True, slots=True)
class _Rule:
    allows: bool
    # The pattern as the file has it, for messages.
    written: str
    # The pattern, normalized and split at each "*".
    parts: tuple[str, ...]
    # The pattern ends in "$", so it must match up to the end of the path.
    anchored: bool
    length: int

    def matches(self, path: str) -> bool:
        # A regular expression would backtrack almost without end on a pattern with many wildcards.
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

    # In order of precedence, so the first rule that matches decides.
    rules: tuple[_Rule, ...] = ()
    # A large site has thousands of rules without a wildcard. One startswith call on their prefixes
    # usually shows that none matches, and then only the wildcard rules need trying.
    prefixes: tuple[str, ...] = ()
    wildcard_rules: tuple[_Rule, ...] = ()
    # Seconds between requests; 0 if none is asked for.
    delay: float = 0.0
    sitemaps: tuple[str, ...] = ()

    @classmethod
    def parse(cls, body: bytes, user_agent: str) -> "Robots":
        lines = list(_lines(body))
        own_lines = _lines_for(product_token(user_agent), lines)
        found = {_rule(key, value) for key, value in own_lines if key != "delay" and value}
        # The longest pattern wins, and Allow wins a tie (section 2.2.2).
        rules = tuple(sorted(found, key=lambda rule: (-rule.length, not rule.allows, rule.written)))
        return cls(
            rules=rules,
            wildcard_rules=tuple(rule for rule in rules if len(rule.parts) > 1),
            prefixes=tuple(rule.parts[0] for rule in rules if len(rule.parts) == 1),
            delay=max((_delay_seconds(value) for key, value in own_lines if key == "delay"), default=0.0),
            sitemaps=tuple({_printable(value): None for key, value in lines if key == "sitemap" and value}),
        )

    def forbidding_rule(self, url: str) -> str | None:
        """The line that forbids a resolved URL, like "Disallow: /private", or None if it is allowed."""
        if not self.rules or (path := path_of(url)) == "/robots.txt":
            return None
        path = _normalize_path(path.encode())
        for rule in self.rules if path.startswith(self.prefixes) else self.wildcard_rules:
            if rule.matches(path):
                return None if rule.allows else f"Disallow: {rule.written}"
        return None


def product_token(user_agent: str) -> str:
    """The name in a user agent, in lower case: "bot" in "Bot/1.0" and in "Mozilla/5.0 (compatible; Bot)"."""
    browser_prefix = re.match(r"\s*mozilla/.*?\bcompatible;", user_agent, re.IGNORECASE)
    return (browser_prefix and _first_word(user_agent[browser_prefix.end() :])) or _first_word(user_agent)


def _first_word(text: str) -> str:
    name = re.match(r"\s*([\w-]+)", text, re.ASCII)
    return name[1].lower() if name else ""


def _lines(body: bytes) -> Iterator[tuple[str, bytes]]:
    """Each known line as a key and a value. Values stay bytes, because rules match a URL's bytes."""
    if len(body) >= MAX_BYTES:
        # The cut is made at a line end, since half a rule could forbid or allow far more than the whole.
        body = body[: max(body.rfind(b"\n", 0, MAX_BYTES + 1), body.rfind(b"\r", 0, MAX_BYTES + 1), 0)]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = decode(body)[0].encode()
    for line in _BOM.sub(b"", body).splitlines():
        line = line.partition(b"#")[0]
        # A byte order mark may start a second file that was joined on. Before a rule it voids the line, as
        # Google's test suite requires.
        if not line.isascii() and not line.lower().startswith(_BOM_BEFORE_RULE):
            line = _with_plain_spaces(line)
        if (key := _LINE.match(line)) and key.lastgroup:
            yield key.lastgroup, line[key.end() :].strip()


def _with_plain_spaces(line: bytes) -> bytes:
    """Make each run of blanks a space, except within a path, where it may be part of a page's name."""
    text = line.decode(errors="surrogateescape")
    path_start = text.find("/")

    def replacement(blanks: re.Match[str]) -> str:
        return blanks[0] if 0 <= path_start < blanks.start() and blanks.end() < len(text) else " "

    return _BLANKS.sub(replacement, text).encode(errors="surrogateescape")


def _lines_for(token: str, lines: list[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """The lines of all groups that name this crawler or, if none does, of those for "*"."""
    lines_by_agent: dict[str, list[tuple[str, bytes]]] = {}
    # Only an Allow or Disallow ends a group's list of user agents (section 2.2.4). A Crawl-delay does
    # not, but it is clearly meant only for the user agents just above it, so those are tracked too.
    group: set[str] = set()
    just_above: set[str] = set()
    has_rules = follows_agent_line = False
    for key, value in lines:
        if key == "agent":
            group = set() if has_rules else group
            just_above = just_above if follows_agent_line else set()
            has_rules, follows_agent_line = False, True
            if name := _addressed_agent(value.decode("latin-1"), token):
                group.add(name)
                just_above.add(name)
                lines_by_agent.setdefault(name, [])
        elif key != "sitemap":
            has_rules, follows_agent_line = has_rules or key != "delay", False
            for name in just_above if key == "delay" else group:
                lines_by_agent[name].append((key, value))
    return lines_by_agent.get(token, lines_by_agent.get("*", []))


def _addressed_agent(value: str, token: str) -> str | None:
    """Whom a User-agent line addresses: "*", this crawler's token, or None for any other crawler."""
    if value.split()[:1] == ["*"]:
        return "*"
    # A product token has no digits (section 2.2.1), but a user's own name for the crawler may.
    name = _first_word(value)
    return token if token and token in (name, re.split(r"\d", name)[0]) else None


def _rule(key: str, pattern: bytes) -> _Rule:
    anchored = pattern.endswith(b"$")
    parts = tuple(_normalize_path(part) for part in pattern.removesuffix(b"$").split(b"*"))
    return _Rule(key == "allow", _printable(pattern), parts, anchored, len("*".join(parts)) + anchored)


def _normalize_path(path: bytes) -> str:
    """Make equivalent percent-escapes equal (section 2.2.2). "%2F" stays different from "/"."""
    before, mark, query = path.partition(b"?")
    segments = [quote_from_bytes(unquote_to_bytes(part), safe="=&") for part in before.split(b"/")]
    return "/".join(segments) + mark.decode() + quote_from_bytes(unquote_to_bytes(query), safe="=&/?")


def _printable(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return quote_from_bytes(value, safe=bytes(range(0x20, 0x7F)))


def _delay_seconds(value: bytes) -> float:
    number = re.match(rb"\+?(\d+\.?\d*|\.\d+)(e\d+)?", value.replace(b",", b"."))
    seconds = float(number[0]) if number else 0.0
    return seconds if math.isfinite(seconds) else 0.0
