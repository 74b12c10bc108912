"""Choosing a page's main content: the region that is left without its menus, sidebars and footers."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parsing.html import nodes

_NEVER_SHOWN = "script, style, template, noscript, dialog:not([open])"
_MENUS = "nav, [role=navigation], [role=search], [role=dialog], [role=alertdialog]"
# Inside an article, these belong to it.
_AROUND_THE_CONTENT = "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"
# The words that sites put in a class or an id. Within the main region, only the first kind is left out.
_MENU_WORDS = re.compile(r"(?:^|[\s_-])(?:nav(?:bar|igation|header|footer)?|breadcrumbs?|skip-link)(?:$|\s)")
_AROUND_WORDS = re.compile(
    r"(?:^|[\s_-])(?:nav|menu|sidebar|footer|masthead|cookies?|consent|social|share|ads?|advert)(?:$|[\s_-])"
    r"|^header$"
)
_CONTAINERS = frozenset({"div", "section", "article", "form", "center", "table", "tbody", "tr", "td"})
_HEADINGS = "h1, h2, h3, h4, h5, h6"
# A child stands for its parent if it has this share of the parent's text outside links.
_DOMINANT_SHARE = 0.95


def main_region(tree: LexborHTMLParser) -> LexborNode | None:
    """The region, in a copy of the tree and with its menus removed."""
    if not (body := tree.clone().body):
        return None
    _remove(body.css(_NEVER_SHOWN))
    region = _marked_region(body)
    is_marked, region = region is not None, region or body
    doubtful = nodes.find_all(region, _MENUS) + _named(region, _MENU_WORDS)
    if not is_marked:
        around = nodes.find_all(body, _AROUND_THE_CONTENT) + _named(body, _AROUND_WORDS)
        in_content = {node.mem_id for node in body.css(":is(article, section) :is(header, footer, aside)")}
        doubtful += [node for node in around if node.mem_id not in in_content]
    # A wrapper such as <div class="has-sidebar"> holds the content itself.
    half = _prose_length(region) / 2
    _remove([node for node in doubtful if _prose_length(node) <= half and not _has_title(node)])
    return region if is_marked else _innermost(body)


def _marked_region(body: LexborNode) -> LexborNode | None:
    """The page's one <main> or, if it has most of the prose and so is no teaser, its one <article>."""
    for css, least_share in (("main:not([hidden]), [role=main]", 0), ("article", 0.5)):
        match nodes.outermost(nodes.find_all(body, css)):
            case [only] if only.text(strip=True) and _prose_length(only) >= least_share * _prose_length(body):
                return only
    return None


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
    while children := [child for child in region.iter() if child.tag in _CONTAINERS]:
        best, total = max(children, key=_prose_length), _prose_length(region)
        has_all_headings = len(best.css("h1, h2, pre")) == len(region.css("h1, h2, pre"))
        # The other cells of a table of data are content, but those of a layout hold only links.
        if (
            not total
            or _prose_length(best) < total * _DOMINANT_SHARE
            or not has_all_headings
            or region.css_first("th")
        ):
            break
        region = best
    return region


def _prose_length(node: LexborNode) -> int:
    return len(node.text(strip=True)) - sum(len(link.text(strip=True)) for link in node.css("a[href]"))


def _is_mostly_prose(node: LexborNode) -> bool:
    return _prose_length(node) > len(node.text(strip=True)) / 2


def _remove(found: list[LexborNode]) -> None:
    # They are only taken out of the tree, since one may be inside another.
    for node in found:
        node.decompose(recursive=False)
