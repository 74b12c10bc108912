"""The pages that a page embeds, and the links in the markup that it holds outside its own tree."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode

from crawler.errors import PageError
from crawler.http.media import is_html, is_xml
from crawler.model.urls import resolve
from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.links.anchors import LINK_SELECTOR, base_url, link_target, may_be_page
from crawler.parsing.tree import Tree
from crawler.reasons import Reason

_EMBEDDING = "object[data], embed[src], iframe[srcdoc], template[shadowrootmode]"
# A refresh has no effect in a shadow root, so <meta> is not looked for there.
_IN_SHADOW_ROOT = f"a, area, iframe:not([srcdoc]), {_EMBEDDING}"
# Each level parses the text of the levels inside it again.
_MAX_SRCDOC_DEPTH = 10
# The DOM Standard's "valid shadow host names". A custom element, whose name has a hyphen, is one too.
_SHADOW_HOST = re.compile(
    r"article|aside|blockquote|body|div|footer|h[1-6]|header|main|nav|p|section|span|[^-]+-.*"
)


def may_embed(tree: Tree) -> bool:
    return tree.may_have(b"object", b"embed", b"iframe", b"template")


def embedded_links(
    scopes: Iterable[LexborNode], base: str, encoding: str, max_nesting: int, depth: int = 0
) -> Iterator[tuple[LexborNode, str]]:
    """Each element and its URL, for the <object>, <embed>, srcdoc and shadow roots at or inside `scopes`."""
    # One scope may be inside another, and a srcdoc in both is parsed only once.
    distinct = {node.mem_id: node for scope in scopes for node in scope.css(_EMBEDDING)}
    # Shadow roots can nest deeper than Python can recurse, so this uses a stack.
    stack = list(reversed(distinct.values()))
    hosts: set[int] = set()
    while stack:
        node = stack.pop()
        if node.tag == "template":
            if _is_shadow_root(node, hosts):
                stack += node.template_fragments()[0].css(_IN_SHADOW_ROOT)[::-1]
        elif node.tag == "iframe" and "srcdoc" in node.attrs:
            yield from _srcdoc_links(node.attrs.sget("srcdoc"), base, max_nesting, depth + 1)
        else:
            href = _embedded_page(node) if node.tag in ("object", "embed") else link_target(node)
            if href is not None and (url := resolve(href, base, encoding)):
                yield node, url


def _embedded_page(node: LexborNode) -> str | None:
    href = node.attrs.sget("data" if node.tag == "object" else "src").strip()
    kind = node.attrs.sget("type").partition(";")[0].strip().lower()
    is_page = is_html(kind) or (is_xml(kind) and not kind.startswith("image/")) if kind else may_be_page(href)
    return href if href and is_page else None


def _is_shadow_root(template: LexborNode, hosts: set[int]) -> bool:
    """Any other template is inert. `hosts` gathers the elements that have a root, since each may have one."""
    host = template.parent
    if template.attrs.sget("shadowrootmode").lower() not in ("open", "closed"):
        return False
    if host is None or host.mem_id in hosts or not _SHADOW_HOST.fullmatch(host.tag or ""):
        return False
    hosts.add(host.mem_id)
    # A <template> in SVG is an unknown element, and has no fragment.
    owners = (fragment.parent for fragment in template.template_fragments())
    return any(owner and owner.mem_id == template.mem_id for owner in owners)


def _srcdoc_links(markup: str, base: str, max_nesting: int, depth: int) -> Iterator[tuple[LexborNode, str]]:
    """A srcdoc is a document in UTF-8, whose links start from the base of the page around it."""
    if depth > _MAX_SRCDOC_DEPTH:
        raise PageError(Reason.MARKUP_TOO_COMPLEX, f"srcdoc frames nest more than {_MAX_SRCDOC_DEPTH} deep")
    tree = parse_html(markup, max_nesting)
    base = base_url(tree, base, "utf-8")
    for node in tree.css(LINK_SELECTOR):
        if (href := link_target(node)) is not None and (url := resolve(href, base)):
            yield node, url
    assert tree.root
    yield from embedded_links([tree.root], base, "utf-8", max_nesting, depth)
