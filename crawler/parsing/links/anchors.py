"""The links of a page, and what the page asks of robots."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from selectolax.lexbor import LexborNode
from urllib3 import HTTPHeaderDict

from crawler.http.media import is_html
from crawler.model.urls import escape_header, resolve, resolve_all
from crawler.parsing.robots_txt import product_token
from crawler.parsing.tree import Anchors, LinkRule, Tree

# The elements that may be links. `link_target` gives the target of one, or None if it has none.
LINK_SELECTOR = "a, area, iframe, frame, meta[http-equiv]"

# The kinds of <link> that lead to a page of the same series, whatever its name, such as "/docs/node.js".
_SERIES_KINDS = frozenset({"next", "prev", "previous", "first", "last"})
# The kinds that may lead to a page or to another file. "canonical" is left out, as it names the same page.
_HYPERLINK_KINDS = _SERIES_KINDS | frozenset(
    "alternate start up index contents toc chapter section subsection "  # noqa: SIM905
    "appendix glossary archives author help search license copyright privacy-policy terms-of-service".split()
)
_NOT_A_PAGE = re.compile(
    r"\.(?:svgz?|png|jpe?g|gif|webp|avif|bmp|tiff?|ico|swf|flv|mp[34g]|mpeg|m4[av]|mov|avi|wm[av]|webm"
    r"|og[agv]|wav|midi?|ra?m|jar|class|xap|pdf|css|js|json|rss|atom|rdf|txt|md)$",
    re.IGNORECASE,
)
# The HTML Standard's "shared declarative refresh steps".
_REFRESH = re.compile(r"\s*+[\d.]++(?=[\s;,])\s*+[;,]?+\s*+(?:url\s*+=\s*+)?+(.+)", re.I | re.S | re.ASCII)
# These directives are written with a colon, so they could be mistaken for the name of a robot.
_RULES_WITH_VALUES = frozenset({"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"})


def base_url(tree: Tree, url: str, encoding: str) -> str:
    """What relative links start from: the first <base href>, else the page's own URL."""
    node = tree.css_first("base[href]:not(svg *)") if tree.may_have(b"base") else None
    return url if node is None else resolve(node.attrs.sget("href"), url, encoding) or url


def page_urls(tree: Tree, url: str, encoding: str) -> list[str]:
    """The distinct http(s) URLs that the page's own tree leads to, in its order, with <link> ones last."""
    urls = dict.fromkeys(anchors_of(tree, url, encoding).targets.values())
    if linked := _without_fragments(map(_linked_page, tree.head_tags("link"))):
        urls |= dict.fromkeys(resolve_all(linked, base_url(tree, url, encoding), encoding).values())
    return list(urls)


def anchors_of(tree: Tree, url: str, encoding: str) -> Anchors:
    if (known := tree.anchors) and (known.url, known.encoding) == (url, encoding):
        return known
    # Most pages have only <a> links, and listing those by tag is faster than a CSS query.
    if tree.may_have(b"area", b"iframe", b"frame") or any(map(_refreshes, tree.metas())):
        nodes = tree.css(LINK_SELECTOR)
        hrefs = _without_fragments(
            [(node.tag == "a" and node.attrs.get("href")) or link_target(node) for node in nodes]
        )
    else:
        hrefs = _without_fragments([node.attrs.get("href") or link_target(node) for node in tree.tags("a")])
    tree.anchors = Anchors(url, encoding, hrefs, resolve_all(hrefs, base_url(tree, url, encoding), encoding))
    return tree.anchors


def _without_fragments(hrefs: Iterable[str | None]) -> list[str]:
    """Most of a long page's links differ only in their fragment, and need resolving only once."""
    # The "#" stays, since a space before it is part of the URL.
    return [href.partition("#")[0] + "#" if "#" in href else href for href in hrefs if href is not None]


def refresh_url(headers: HTTPHeaderDict, url: str) -> str | None:
    """Where a Refresh header leads, which browsers treat like the meta tag."""
    target = _refresh_target(escape_header(headers.get("Refresh", "")))
    return None if target is None else resolve(target, url)


def link_target(node: LexborNode) -> str | None:
    tag, attributes = node.tag, node.attrs
    if tag == "iframe" or tag == "frame":
        # A frame with an empty source stays blank, and one with its own markup loads nothing.
        return None if "srcdoc" in attributes else attributes.sget("src").strip() or None
    if tag == "meta":
        return _refresh_target(attributes.sget("content")) if _refreshes(node.attributes) else None
    if href := attributes.get("href"):
        return href
    return "" if "href" in attributes else node.attributes.get("xlink:href")


def may_be_page(href: str) -> bool:
    """False if the URL's extension is that of a picture, a film or the like."""
    return not _NOT_A_PAGE.search(href.partition("#")[0].partition("?")[0])


def _linked_page(link: LexborNode) -> str | None:
    attributes = link.attrs
    kinds = attributes.sget("rel").lower().split()
    # "alternate stylesheet" and "alternate icon" are not pages.
    if _HYPERLINK_KINDS.isdisjoint(kinds) or "stylesheet" in kinds or "icon" in kinds:
        return None
    href, media_type = attributes.sget("href").strip(), attributes.sget("type")
    is_page = is_html(media_type.partition(";")[0].strip().lower()) if media_type else may_be_page(href)
    return href if href and (is_page or _SERIES_KINDS.intersection(kinds)) else None


def _refreshes(meta: Mapping[str, str | None]) -> bool:
    return (meta.get("http-equiv") or "").strip().lower() == "refresh"


def _refresh_target(content: str) -> str | None:
    found = _REFRESH.match(content)
    if found is None:
        return None
    target = found[1]
    return target[1:].partition(target[0])[0] if target[0] in "'\"" else target


def nofollow_urls(tree: Tree, url: str, encoding: str) -> set[str]:
    """The URLs that the page links to only with rel="nofollow", or only as another format of itself."""
    hrefs = [rule.href for rule in link_rules(tree) if rule.tag in ("a", "area") and "nofollow" in rule.kinds]
    formats = _without_fragments(map(link_target, filter(_is_other_format, tree.head_tags("link"))))
    if not (hrefs or formats):
        return set()
    anchors, marked = anchors_of(tree, url, encoding), Counter(_without_fragments(hrefs))
    urls = {anchors.targets[href] for href in marked if href in anchors.targets}
    if formats:
        urls.update(resolve_all(formats, base_url(tree, url, encoding), encoding).values())
    uses = Counter(anchors.hrefs)
    return urls - {one for href, one in anchors.targets.items() if one in urls and uses[href] > marked[href]}


def link_rules(tree: Tree) -> list[LinkRule]:
    """One query finds every element that may have "nofollow", "noreferrer" or a referrer policy."""
    if tree.link_rules is None:
        # A query lists an element once for each selector that it matches.
        nodes = {node.mem_id: node for node in tree.css('[rel*="no" i], [referrerpolicy]')}
        tree.link_rules = list(map(rule_of, nodes.values()))
    return tree.link_rules


def rule_of(node: LexborNode) -> LinkRule:
    tag, attributes, href = node.tag, node.attrs, link_target(node)
    if not href and tag not in ("a", "area"):
        href = attributes.get("src")
    return LinkRule(
        tag, href, attributes.sget("rel").lower().split(), attributes.sget("referrerpolicy").lower()
    )


def _is_other_format(link: LexborNode) -> bool:
    attributes = link.attrs
    is_alternate = "alternate" in attributes.sget("rel").lower().split()
    return is_alternate and attributes.sget("type").lower() == "text/html" and "hreflang" not in attributes


def robots_directives(
    tree: Tree | None, headers: HTTPHeaderDict, agent: str, *, only_by_name: bool = False
) -> set[str]:
    """Which of "noindex" and "nofollow" a page's meta tags and headers ask of this robot.

    With `only_by_name`, those that are addressed to all robots are left out.
    """
    token = product_token(agent)
    names = {token} - {""} if only_by_name else {token or "robots", "robots"}
    rules = set(_header_rules(headers, names))
    for meta in () if tree is None else tree.metas():
        if (meta.get("name") or "").strip().lower() in names:
            rules.update(_words(meta.get("content") or ""))
    known = {"noindex", "nofollow"}
    return known if "none" in rules else rules & known


def _header_rules(headers: HTTPHeaderDict, names: set[str]) -> Iterator[str]:
    for line in headers.getlist("X-Robots-Tag"):
        # "otherbot: noindex, nofollow" is all meant for that robot.
        is_for_us = "robots" in names
        for part in line.lower().split(","):
            named = re.match(r"\s*([a-z_*][\w*-]*)\s*:(.*)", part)
            if named and named[1] not in _RULES_WITH_VALUES:
                is_for_us, part = ("robots" if named[1] == "*" else named[1]) in names, named[2]
            if is_for_us:
                yield from _words(part)


def _words(rules: str) -> list[str]:
    # A value stays joined to its rule: "max-image-preview: none" is not the rule "none".
    return re.findall(r"[\w-]+(?:\s*:\s*[\w-]*)?", rules.lower())
