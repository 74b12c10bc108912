"""The links by which a rendered page leads to the other views of its app."""

from collections.abc import Iterator
from urllib.parse import unquote

from crawler.model.routes import route_in, split_route
from crawler.model.urls import resolve
from crawler.parsing.tree import Tree


def link_route(href: str, tree: Tree, page_url: str) -> str:
    """A link's route. Docsify writes an anchor as "?id=NAME", which is left out if this view has that id."""
    route = route_in(href)
    view, mark, anchor = route.partition("?id=")
    if mark and route_in(view) == split_route(page_url)[1]:
        anchor = unquote(anchor)
        if any(node.id == anchor for node in tree.css("h1[id], h2[id], h3[id], h4[id], h5[id], h6[id]")):
            return route_in(view)
    return route


def with_routes(urls: list[str], tree: Tree, base: str, page_url: str) -> list[str]:
    """A page's links, with one more for each route. A URL that is linked only with routes is left out."""
    routed = dict(_routed_links(tree, base, page_url))
    if not routed:
        return urls
    hrefs = (node.attrs.sget("href") for node in tree.css("a[href], area[href]"))
    plain = {resolve(href, base) for href in hrefs if not route_in(href)}
    only_routed = set(routed.values()) - plain - routed.keys()
    return list(dict.fromkeys([*(url for url in urls if url not in only_routed), *routed]))


def _routed_links(tree: Tree, base: str, page_url: str) -> Iterator[tuple[str, str]]:
    """Each link that has a route, with it and without it."""
    for node in tree.css('a[href*="#/"], a[href*="#!"], area[href*="#/"], area[href*="#!"]'):
        href = node.attrs.sget("href")
        if route_in(href) and (url := resolve(href, base)):
            yield url + link_route(href, tree, page_url), url
