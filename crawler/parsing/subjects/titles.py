"""Finding the heading that names a page's subject."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.content.metadata import Metadata
from crawler.parsing.html import nodes
from crawler.parsing.subjects.things import Thing
from crawler.parsing.tree import Tree

_CANDIDATES = (
    ':is(h1, h2, h3, [itemprop="name"], [class*="title" i], [id*="title" i], '
    '[class*="name" i], [id*="name" i])'
)
_MAX_CANDIDATES, _LONGEST_TITLE = 400, 300
_HOME = re.compile(r"((https?:)?//[^/]+|[./]+)/?(index\.\w+)?")
_SEPARATOR = re.compile(r"\s+(?:[|–—·•»«›/:-]|::)\s+|\s*[|｜]\s*")


def words_of(text: str | None) -> frozenset[str]:
    """Writing without spaces counts each sign as a word."""
    return frozenset(re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", (text or "").casefold()))


def likeness(one: str | None, other: str | None) -> float:
    """The share of their words that two texts have in common."""
    first, second = words_of(one), words_of(other)
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def without_site_name(title: str | None) -> str | None:
    """The longest part of a title such as "Blue mug | Kitchen | The shop"."""
    return max(_SEPARATOR.split(title), key=len) if title else None


def titles_of(heading: LexborNode | None, metadata: Metadata) -> list[str]:
    """What the page calls itself, the plainest first."""
    shown = nodes.text_of(heading) if heading else None
    return list(filter(None, [shown, metadata.opengraph.get("title"), without_site_name(metadata.title)]))


def things_named_like(things: list[Thing], titles: list[str], *names: str) -> list[Thing]:
    """Those that describe the page's own subject. A page may have several, each with a part of its data."""
    if len({one.text(*names) for one in things} - {None}) <= 1 and len(things) <= 3:
        return things
    scores = [max((likeness(one.text(*names), title) for title in titles), default=0) for one in things]
    least = max(0.5, min(max(scores), 0.9))
    return [one for one, score in zip(things, scores, strict=True) if score >= least]


def title_node(tree: Tree, metadata: Metadata, name: str | None = None) -> LexborNode | None:
    """The heading that best agrees with the page's titles, or with the `name` in its structured data."""
    titles = [words_of(one) for one in (name, metadata.opengraph.get("title"), metadata.title) if one]
    site = words_of(metadata.opengraph.get("site_name"))

    def score(node: LexborNode) -> float:
        if (
            len(text := node.text()) > 3 * _LONGEST_TITLE
            or not (words := words_of(nodes.text_of(node)))
            or words <= site
        ):
            return 0
        agreement = max(
            (len(words & title) ** 2 / len(words) / len(title) for title in titles if title), default=0
        )
        is_logo = "logo" in node.attrs.sget("class") or any(
            _HOME.fullmatch(link.attrs.sget("href")) for link in node.css("a[href]")
        )
        rank = (
            0.45
            if "entry-title" in node.attrs.sget("class")
            else {"h1": 0.45, "h2": 0.1}.get(str(node.tag), 0)
        )
        return agreement + rank - 0.5 * bool(is_logo) - 0.2 * (len(text.strip()) < 4)

    found = tree.body.css(_CANDIDATES) if tree.body else []
    best = max([*found[:_MAX_CANDIDATES], *tree.css("h1")[:10]], key=score, default=None)
    return best if best is not None and score(best) >= 0.4 else None
