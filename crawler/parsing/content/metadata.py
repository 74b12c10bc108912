"""What a page says about itself."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from crawler.parsing.html.nodes import collapse_whitespace
from crawler.parsing.tree import Tree

# Older pages wrap a script's text in an HTML comment or a CDATA section.
_WRAPPING = re.compile(r"\A\s*(<!--|(//|/\*)?\s*<!\[CDATA\[(\s*\*/)?)")


@dataclass(frozen=True, slots=True)
class Metadata:
    title: str | None
    description: str | None
    language: str | None
    canonical: str | None
    # The keys are property names without "og:". A repeated property keeps its first value.
    opengraph: dict[str, str]
    # Every JSON-LD object, with lists and @graph unpacked.
    json_ld: list[dict[str, Any]]


def read_metadata(tree: Tree, resolve: Callable[[str], str | None]) -> Metadata:
    link = tree.css_first('link[rel~="canonical" i][href]')
    canonical = None if link is None else collapse_whitespace(link.attrs.get("href") or "")
    return Metadata(
        title=title(tree),
        description=description(tree),
        language=language(tree),
        canonical=resolve(canonical) if canonical else None,
        opengraph=_opengraph(tree),
        json_ld=list(_json_ld(tree)),
    )


def title(tree: Tree) -> str | None:
    node = next(iter(tree.in_head("title")), None) or tree.css_first("title:not(svg title)")
    return None if node is None else collapse_whitespace(node.text())


def description(tree: Tree) -> str | None:
    for meta in tree.metas():
        if (meta.get("name") or "").lower() == "description" and "content" in meta:
            return collapse_whitespace(meta["content"] or "")
    return None


def language(tree: Tree) -> str | None:
    attributes = tree.root.attributes if tree.root else {}
    return collapse_whitespace(attributes.get("lang") or attributes.get("xml:lang") or "") or None


def _opengraph(tree: Tree) -> dict[str, str]:
    found: dict[str, str] = {}
    for meta in (meta for meta in tree.metas() if "content" in meta):
        name = (meta.get("property") or meta.get("name") or "").strip().lower()
        if name.startswith(("og:", "article:", "book:", "music:", "product:", "profile:", "video:")):
            found.setdefault(name.removeprefix("og:"), collapse_whitespace(meta["content"] or ""))
    return found


def _json_ld(tree: Tree) -> Iterator[dict[str, Any]]:
    # The decoder is not strict, since pages often leave line breaks inside strings.
    decoder = json.JSONDecoder(strict=False)
    for node in tree.css('script[type^="application/ld+json" i]'):
        try:
            data, _ = decoder.raw_decode(_WRAPPING.sub("", node.text()).lstrip())
        except (ValueError, RecursionError):
            continue
        for entry in _objects(data):
            yield from _objects(entry.get("@graph", entry))


def _objects(data: object) -> list[dict[str, Any]]:
    return [one for one in (data if isinstance(data, list) else [data]) if isinstance(one, dict)]
