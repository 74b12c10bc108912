"""Finding the region of a page that is left without its menus, sidebars and footers."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parsing.html import nodes

_NEVER_SHOWN = "script:not([type^='math/tex']), style, template, dialog:not([open])"
_MENUS = "nav, [role=navigation], [role=search], [role=dialog], [role=alertdialog]"
# Inside an article, these belong to it.
_AROUND_THE_CONTENT = "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"
# The words that sites put in a class or an id. Within the main region, only the first kind is left out.
_MENU_WORDS = re.compile(r"(?:^|[\s_-])(?:nav(?:bar|igation|header|footer)?|breadcrumbs?|skip-link)(?:$|\s)")
_AROUND_WORDS = re.compile(
    r"(?:^|[\s_-])(?:nav|sidebar|footer|masthead|consent|ads?|advert)(?:$|[\s_-])|^header$"
    r"|(?:^|[\s_-])cookies?[_-]?(?:banner|bar|notice|law|popup|modal|message|policy)"
)
# These names do not count on plain prose, which may be about a restaurant's menu or a recipe for cookies.
_WORDS_OF_CONTROLS = re.compile(r"(?:^|[\s_-])(?:menu|cookies?|social|share)(?:$|[\s_-])")
_PLACES_OF_PARTS = 'template:is([id^="B:"], [id^="P:"])'
_CONTAINERS = frozenset({"div", "section", "article", "form", "center", "table", "tbody", "tr", "td"})
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_MAX_WRAPPERS = 30
# A child stands for its parent if it has this share of the parent's text outside links.
_DOMINANT_SHARE = 0.95
# In characters, with its byline and its first sentences.
_LONGEST_HEADLINE = 600


def main_region(tree: LexborHTMLParser) -> LexborNode | None:
    """The region, in a copy of the tree and with its menus removed."""
    if not tree.body:
        return None
    body = tree.body.clone()
    _place_streamed_parts(body)
    nodes.remove(body.css(_NEVER_SHOWN))
    # A page that a script draws, as forums often are, may have all its text in a <noscript>.
    fallbacks = nodes.outermost(body.css("noscript"))
    length = sum(map(prose_length, fallbacks))
    is_content = length > _LONGEST_HEADLINE and length > prose_length(body) / 2
    for fallback in fallbacks:
        fallback.unwrap() if is_content else fallback.decompose(recursive=False)
    region = _marked_region(body)
    is_marked, region = region is not None, region or body
    doubtful = nodes.find_all(region, _MENUS) + _named(region, _MENU_WORDS)
    if not is_marked:
        around = nodes.find_all(body, _AROUND_THE_CONTENT) + _named(body, _AROUND_WORDS)
        around += filter(_has_controls, _named(body, _WORDS_OF_CONTROLS))
        in_content = {node.mem_id for node in body.css(":is(article, section) :is(header, footer, aside)")}
        doubtful += [node for node in around if node.mem_id not in in_content]
    # A wrapper such as <div class="has-sidebar"> holds the content itself.
    half = prose_length(region) / 2
    doubtful = [node for node in doubtful if prose_length(node) <= half or _is_a_menu(node)]
    nodes.remove([node for node in doubtful if not (_has_title(node) or node.attrs.get("role") == "tablist")])
    if not is_marked:
        return _innermost(body)
    _bring_in_title(region, body)
    return region


def _place_streamed_parts(body: LexborNode) -> None:
    """React sends a late part at the end of the page, and a script then moves it to its <template>."""
    parts = {part.attrs.sget("id")[2:]: part for part in body.css('body > [hidden][id^="S:"]')}
    in_parts = {place.mem_id for part in parts.values() for place in part.css(_PLACES_OF_PARTS)}
    places = [place for place in body.css(_PLACES_OF_PARTS) if place.mem_id not in in_parts] if parts else []
    for place in places:
        if (part := parts.pop(place.attrs.sget("id")[2:], None)) is not None:
            place.insert_before(part)
            nodes.remove([part])
            # The part that has been inserted is a copy, and may have places of its own.
            places += place.prev.css(_PLACES_OF_PARTS) if place.prev else []


def _has_controls(node: LexborNode) -> bool:
    return (
        not _is_mostly_prose(node) or bool(node.css_first("button, input")) or len(node.text(strip=True)) < 30
    )


def _is_a_menu(node: LexborNode) -> bool:
    """On a short page, even the labels of a menu may be most of the prose."""
    return node.tag == "nav" and not _is_mostly_prose(node) and not node.css_first("p")


def _bring_in_title(region: LexborNode, body: LexborNode) -> None:
    """The page's only heading, and the paragraph under it, may stand just before its marked region."""
    headings = body.css("h1")
    if len(headings) != 1 or region.css_first("h1") or not _has_title(headings[0]) or not region.first_child:
        return
    parts, after = [headings[0]], headings[0].next
    while after is not None and after.tag in ("p", "-text"):
        parts, after = [*parts, after], after.next
    start = region.first_child
    for part in parts:
        start.insert_before(part)


def _marked_region(body: LexborNode) -> LexborNode | None:
    """The page's one <main> or, if it has most of the prose and so is no teaser, its one <article>."""
    match nodes.outermost(nodes.find_all(body, "main:not([hidden]), [role=main]")):
        case [only] if only.text(strip=True) and not _is_only_a_headline(only, body):
            return only
    match nodes.outermost(nodes.find_all(body, "article")):
        case [only] if only.text(strip=True) and prose_length(only) >= prose_length(body) / 2:
            return only
    return None


def _is_only_a_headline(main: LexborNode, body: LexborNode) -> bool:
    """Some pages close their <main> too early, and have their text after it."""
    if (inside := len(main.text(strip=True))) > _LONGEST_HEADLINE:
        return False
    known_parts = f"main, [role=main], {_MENUS}, {_AROUND_THE_CONTENT}".split(", ")
    paragraphs = body.css(f"p:not({' *, '.join(known_parts)} *)")
    return sum(map(prose_length, paragraphs)) > max(3 * inside, _LONGEST_HEADLINE)


def _named(region: LexborNode, words: re.Pattern[str]) -> list[LexborNode]:
    """A section's id is often made from its heading, such as "cookies", so there the id is no sign."""
    return [
        node
        for node in nodes.find_all(region, ":is(div, ul, ol, table, td, p, a):is([class], [id])")
        if words.search(node.attrs.sget("class").lower())
        or (
            words.search(node.attrs.sget("id").lower())
            and not (node.css_first(_HEADINGS) and _is_mostly_prose(node))
        )
    ]


def _has_title(node: LexborNode) -> bool:
    """Whether it has the page's heading. A site's name in an <h1> is a link to its home page."""
    return any(not heading.css_first("a[href]") for heading in node.css("h1"))


def _innermost(region: LexborNode) -> LexborNode:
    """Go down for as long as one child has nearly all the prose, and its siblings are not sections of it."""
    total, heading_count, inner = prose_length(region), len(region.css("h1, h2, pre")), region
    # The other cells of a table of data are content, but those of a layout hold only links.
    if not total or region.css_first("th"):
        return region
    for _ in range(_MAX_WRAPPERS):
        best = max(
            (child for child in inner.iter() if child.tag in _CONTAINERS), key=prose_length, default=None
        )
        if not best or prose_length(best) < total * _DOMINANT_SHARE:
            break
        if len(best.css("h1, h2, pre")) < heading_count or _stands_beside_text(best):
            break
        inner = best
        # Rows and cells stay apart only within their table.
        if inner.tag not in ("tbody", "tr"):
            region = inner
    return region


def _stands_beside_text(node: LexborNode) -> bool:
    """Whether a heading or other text stands beside it, as when each row of a list is left open."""
    assert node.parent
    siblings = [one for one in node.parent.iter() if one.mem_id != node.mem_id]
    has_block = any(one.tag in ("p", "h3", "h4", "h5", "h6") and prose_length(one) for one in siblings)
    return has_block or any(map(str.isalnum, node.parent.text(deep=False)))


def prose_length(node: LexborNode) -> int:
    return len(node.text(strip=True)) - sum(len(link.text(strip=True)) for link in node.css("a[href]"))


def _is_mostly_prose(node: LexborNode) -> bool:
    return prose_length(node) > len(node.text(strip=True)) / 2
