"""The links by which a rendered page leads to the other views of its app."""

from collections.abc import Iterator
from urllib.parse import unquote

from crawler.model.routes import route_in
from crawler.model.urls import resolve
from crawler.parsing.tree import Tree


def link_route(href: str, tree: Tree) -> str:
    """A link's route, without an anchor that is written as "?id=NAME"."""
    route = route_in(href)
    view, mark, _ = route.partition("?id=")
    return route_in(view) if mark and _writes_anchors_as_ids(tree) else route


def _writes_anchors_as_ids(tree: Tree) -> bool:
    """Docsify does, as its headings show by linking to themselves. In other apps an id names content."""
    link = tree.css_first(':is(h1, h2, h3, h4, h5, h6)[id] > a[href*="?id="]')
    return bool(link and link.parent and unquote(link.attrs.sget("href")).endswith(f"?id={link.parent.id}"))


def with_routes(urls: list[str], tree: Tree, base: str) -> list[str]:
    """A page's links, with one more for each route. A URL that is linked only with routes is left out."""
    routed = dict(_routed_links(tree, base))
    if not routed:
        return urls
    hrefs = (node.attrs.sget("href") for node in tree.css("a[href], area[href]"))
    plain = {resolve(href, base) for href in hrefs if not route_in(href)}
    only_routed = set(routed.values()) - plain - routed.keys()
    return list(dict.fromkeys([*(url for url in urls if url not in only_routed), *routed]))


def _routed_links(tree: Tree, base: str) -> Iterator[tuple[str, str]]:
    """Each link that has a route, with it and without it."""
    for node in tree.css('a[href*="#/"], a[href*="#!"], area[href*="#/"], area[href*="#!"]'):
        href = node.attrs.sget("href")
        if route_in(href) and (url := resolve(href, base)):
            yield url + link_route(href, tree), url
