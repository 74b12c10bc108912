"""Hash routes: the fragments, such as "#/prices" or "#!prices", by which a single-page app names its views.

A resolved URL has no fragment. Only a request that is rendered has a route added to its URL.
"""

import re

from ada_url import join_url

# "#/" and "#!" alone name the front view. A second "#" begins an anchor within the view.
_ROUTE = re.compile(r"#(?:/|!/?+)[^#]+")


def route_in(href: str) -> str:
    """The route at the end of a link or a typed URL, escaped as a browser does. "" if it has none."""
    start = href.find("#")
    if start < 0 or not href.startswith(("#/", "#!"), start):
        return ""
    escaped = join_url("http://localhost/", href[start:].encode(errors="replace").decode())
    found = _ROUTE.match(escaped, escaped.index("#"))
    return found[0] if found else ""


def split_route(url: str) -> tuple[str, str]:
    """A request's URL without its route, and the route."""
    address, mark, route = url.partition("#")
    return address, mark + route
