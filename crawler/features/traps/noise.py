"""Noise is what changes between two fetches of one URL, such as a request id, an advert or a session id."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

from crawler.features.traps.date_echoes import MARK
from crawler.features.traps.piece import Piece
from crawler.features.traps.urls import UrlParts, is_token

# A quoted run of Base64, whose slashes differ each time, or else a word or a number with its decimals.
_WORD = re.compile(rf"""(?<=["'])[\w+/\\{MARK}-]{{20,}}+=*(?=["'])|[\w{MARK}]+(?:[.:]\d\w*)*""")
_MAX_RULES = 200
# If two fetches share fewer of their places than this, one of them is another page, such as an error.
_SAME_PAGE_SHARE = 0.7

# Each run of changing words, as the bounds of a slice. A negative end counts from the text's end.
Gaps = tuple[tuple[int, int | None], ...]


class Rule(NamedTuple):
    """At one place, a text is noise if it has known words around the words that change."""

    place: int
    gaps: Gaps
    # A hash of the other words.
    rest: int
    # A rule without other words covers anything at its place, so it holds only for one pattern of URLs.
    pattern: str

    def rest_of(self, text: str, pattern: str) -> list[str] | None:
        """The words that are not noise, or None if the rule is not for this text."""
        rest = list(_outside(_WORD.findall(text), self.gaps))
        return rest if self.pattern in ("", pattern) and _hash(rest) == self.rest else None


@dataclass(frozen=True)
class Noise:
    """What has been learnt about one site."""

    rules: tuple[Rule, ...] = ()
    # The parameters or segments that hold a session id.
    session_names: frozenset[str] = frozenset()

    def remove(self, pieces: Iterable[Piece], pattern: str) -> list[Piece]:
        """The pieces without their noise. What stands beside the noise in one text is still content."""
        by_place = defaultdict(list)
        for rule in self.rules:
            by_place[rule.place].append(rule)
        kept = []
        for piece in pieces:
            rest = _rest_of(piece, by_place[piece.place], pattern) if piece.place in by_place else None
            if rest is None:
                kept.append(piece)
            elif rest:
                kept.append(piece._replace(text=rest, written=rest))
        return kept

    def with_rules_from(self, first: Sequence[Piece], second: Sequence[Piece], pattern: str) -> "Noise":
        """Add what differs between two fetches of a page."""
        places, other_places = {piece.place for piece in first}, {piece.place for piece in second}
        if len(places & other_places) < _SAME_PAGE_SHARE * len(places | other_places):
            return self
        # A text that has only moved, as in a shuffled list, has not changed.
        in_both = {piece.text for piece in first} & {piece.text for piece in second}
        changed = {piece.place: piece for piece in second if piece.text not in in_both}
        found = [
            rule
            for piece in first
            if piece.text not in in_both and piece.place in changed
            if _rest_of(piece, [rule for rule in self.rules if rule.place == piece.place], pattern) is None
            for rule in _rules_for(piece, changed[piece.place], pattern)
        ]
        return Noise(tuple(dict.fromkeys([*self.rules, *found]))[-_MAX_RULES:], self.session_names)

    def with_session_names_from(self, first: Iterable[UrlParts], second: Iterable[UrlParts]) -> "Noise":
        """Add the parts that differ in the otherwise equal links of two fetches of a page."""
        links, other_links = set(first), set(second)
        others = {link.text([name]) for link in other_links - links for name, _ in link.parts}
        targets = defaultdict(set)
        for link in links - other_links:
            for name, value in link.parts:
                if (target := link.text([name])) in others:
                    targets[name, "" if is_token(value) else value].add(target)
        # Links to random articles all have one target but for their ids. A session id is on several targets.
        names = {name for (name, _), found in targets.items() if len(found) > 1}
        return Noise(self.rules, self.session_names | names)

    def to_json(self) -> str:
        return json.dumps([self.rules, sorted(self.session_names)], separators=(",", ":"))

    @classmethod
    def from_json(cls, text: bytes) -> "Noise":
        rules, session_names = json.loads(text)
        return cls(
            tuple(
                Rule(place, tuple(map(tuple, gaps)), rest, pattern) for place, gaps, rest, pattern in rules
            ),
            frozenset(session_names),
        )


def _rest_of(piece: Piece, rules: Sequence[Rule], pattern: str) -> str | None:
    rests = (rule.rest_of(text, pattern) for text in (piece.text, piece.written) for rule in rules)
    return next((" ".join(rest) for rest in rests if rest is not None), None)


def _rules_for(piece: Piece, other: Piece, pattern: str) -> Iterator[Rule]:
    """The text as written gets a rule too, since a random number now and then seems to repeat the URL."""
    for text, other_text in ((piece.text, other.text), (piece.written, other.written)):
        words = _WORD.findall(text)
        if gaps := _gaps(words, _WORD.findall(other_text), is_script=piece.kind.startswith("script")):
            rest = list(_outside(words, gaps))
            yield Rule(piece.place, gaps, _hash(rest), "" if rest else pattern)


def _gaps(words: list[str], other_words: list[str], *, is_script: bool) -> Gaps:
    start, end = _shared_length(words, other_words), 0
    if start < min(len(words), len(other_words)):
        end = _shared_length(words[start:][::-1], other_words[start:][::-1])
    middle, other_middle = words[start : len(words) - end], other_words[start : len(other_words) - end]
    shared = set(middle) & set(other_middle)
    if shared and len(words) == len(other_words):
        return tuple((index, index + 1) for index, word in enumerate(words) if word != other_words[index])
    # One gap for everything from the first change to the last could take in content that lies between them.
    may_hold_content = shared and (is_script or not "".join(shared).isalpha())
    return () if may_hold_content else ((start, -end or None),)


def _shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _outside(words: Sequence[str], gaps: Gaps) -> Iterator[str]:
    inside = {index for start, end in gaps for index in range(len(words))[start:end]}
    return (word for index, word in enumerate(words) if index not in inside)


def _hash(words: Iterable[str]) -> int:
    return crc32(" ".join(words).encode(errors="replace"))
