"""Finding the link to the next page of a listing."""

import re

from selectolax.lexbor import LexborNode

from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import Selectors
from crawler.parsing.html.nodes import text_of

_NEXT = re.compile(
    r"(next|older|weiter|nächste|suivante?|siguiente|próxim[ao]|successiv[ao]|avanti|volgende|nästa|neste"
    r"|następna|далее|следующая|次へ|下一页|다음)( \w+)?\W*|[›»→>]|more results",
    re.IGNORECASE,
)


def next_links(scope: Scope) -> list[LexborNode]:
    """The links that say that they lead to the next page, the surest first."""

    def sureness(link: LexborNode) -> int:
        labels = (text_of(link), link.attrs.sget("aria-label"), link.attrs.sget("title"))
        classes = f"{link.attrs.sget('class')} {link.parent.attrs.sget('class') if link.parent else ''}"
        return (
            4 * ("next" in link.attrs.sget("rel").lower().split())
            + max(1 + (len(label) > 1) if _NEXT.fullmatch(label) else 0 for label in labels)
            + 2 * bool(re.search(r"(?<![a-z])next(?![a-z])|Next", classes))
        )

    page = scope.page
    links = [
        link
        for link in scope.select("a[href], link[rel~=next]")
        if sureness(link) and page.resolve(link.attrs.sget("href")) not in (None, page.url)
    ]
    return sorted(links, key=sureness, reverse=True)


def next_selector(scope: Scope) -> str | None:
    for link in next_links(scope)[:1]:
        url = scope.page.resolve(link.attrs.sget("href"))
        for css, _ in sorted(link_selectors(scope, link, frozenset({"next"})), key=lambda one: one[1]):
            if {found.url for found in scope.page.links(css)} == {url}:
                return css
    return None


def link_selectors(scope: Scope, link: LexborNode, hints: frozenset[str]) -> list[tuple[str, float]]:
    """A link's position in a pager differs from page to page, so a "next" link may be found by its words."""
    found = [
        (css, cost) for css, cost in Selectors(scope, hints, is_for_many=True).of(link) if ":nth" not in css
    ]
    if _NEXT.fullmatch(text := text_of(link)):
        word = max(text.split(), key=len).replace('"', "").replace("\\", "")
        found += [(f'a:lexbor-contains("{word}")', 3.0), (f'a:has(:lexbor-contains("{word}"))', 3.1)]
    for name in ("aria-label", "title"):
        if _NEXT.fullmatch(label := link.attrs.sget(name)) and not re.search(r'["\\\n]', label):
            found.append((f'a[{name}="{label}"]', 2.5))
    # On the first page a pager may have only its "next" link, but on later ones it has a "previous" too.
    is_next = any(one.mem_id == link.mem_id for one in next_links(scope))
    return [
        (css, cost + (0 if not is_next or re.search(r"(?i)next|contains|title|label", css) else 4))
        for css, cost in found
    ]
