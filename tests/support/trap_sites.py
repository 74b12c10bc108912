"""Sites that never end, and sites that only seem not to. Each real page's title begins with "Real"."""

import random
from datetime import date, timedelta
from itertools import count
from urllib.parse import parse_qsl, urlencode

from tests.support.server import Reply, html

FACETS = {
    "colour": ["red", "green", "blue", "black", "white"],
    "size": ["small", "medium", "large"],
    "brand": ["acme", "bolt", "crest", "dune"],
    "sort": ["name", "price"],
}
MISSING = Reply(status=404)


def anchors(links):
    return "".join(f'<a href="{href}">{text}</a> ' for href, text in links.items())


def split(hit):
    path, _, query = hit.target.partition("?")
    return path, parse_qsl(query)


def faceted(products=120, per_page=10):
    """Filters can be added in any order, and each filtered list has its own pages and counts."""
    chance = random.Random(1)
    features = [{name: chance.choice(values) for name, values in FACETS.items()} for _ in range(products)]

    def answer(hit):
        path, pairs = split(hit)
        if path.startswith("/product/"):
            return html(f"Real product {path[9:]}", anchors({"/shop": "Shop"}))
        if path != "/shop":
            return html("Real home", anchors({"/shop": "Shop"})) if path == "/" else MISSING
        filters, page = [pair for pair in pairs if pair[0] != "page"], int(dict(pairs).get("page", 1))
        found = [n for n, own in enumerate(features) if all(k == "sort" or own[k] == v for k, v in filters)]
        found = found[::-1] if ("sort", "price") in filters else found
        links = {
            f"/shop?{urlencode([*filters, (name, value)])}": f"{value} ({matches})"
            for name, values in FACETS.items()
            for value in values
            if (name, value) not in filters
            for matches in [sum(features[n][name] == value for n in found)]
        }
        links |= {f"/product/{n}": f"Product {n}" for n in found[(page - 1) * per_page : page * per_page]}
        if found[page * per_page :]:
            links[f"/shop?{urlencode([*filters, ('page', page + 1)])}"] = "Next"
        heading = f"{len(found)} results for {', '.join(value for _, value in filters)}"
        return html("Shop", f"<h1>{heading}</h1><p>Took {chance.random():.3f} seconds</p>{anchors(links)}")

    return {"*": answer}, products + 1


def with_sessions(articles=40, path_of="/article/{}?".format):
    """Each answer puts a new value of an unknown parameter in all its links."""
    visits = count(1000)

    def answer(hit):
        visit = next(visits)
        number = next((n for n in range(articles) if f"{hit.target}&".startswith(path_of(n))), None)
        if number is None and hit.target != "/":
            return MISSING
        # The last articles are many links away.
        targets = {0, 1, 2, 3, 4} | {min((number or 0) + step, articles - 1) for step in (0, 1, 2)}
        links = {f"{path_of(n)}visit={visit}": f"Article {n}" for n in sorted(targets)}
        return html("Home" if number is None else f"Real article {number}", anchors(links))

    return {"*": answer}, articles


def calendar(days=28, events=(date(2030, 3, 5), date(2031, 1, 20), date(2027, 6, 1), date(2033, 12, 24))):
    """Each month links to its days and its neighbours, for ever."""

    def answer(hit):
        path, pairs = split(hit)
        if path.startswith("/event/"):
            return html(f"Real event {path[7:]}")
        if path.startswith("/day/"):
            day = date.fromisoformat(path[5:])
            links = {f"/day/{day + timedelta(step)}": text for step, text in ((-1, "Before"), (1, "After"))}
            return html(f"{day:%A, %d %B %Y}", anchors(links))
        if path != "/":
            return MISSING
        first = date(int(dict(pairs).get("year", 2030)), int(dict(pairs).get("month", 1)), 1)
        months = (first - timedelta(1), first + timedelta(31))
        links = {f"/?year={one.year}&month={one.month}": f"{one:%B %Y}" for one in months}
        links |= {f"/day/{first + timedelta(n)}": n + 1 for n in range(days)}
        links |= {f"/event/{n}": "Concert" for n, day in enumerate(events) if day.replace(day=1) == first}
        return html(f"{first:%B %Y}", anchors(links))

    return {"*": answer}, len(events)


def archive(pages, href="/?page={}"):
    """Only "next" links lead through it, and its pages differ in nothing but their numbers."""
    hrefs = ["/", *map(href.format, range(1, pages))]
    return {
        own: html(f"Real page {n}", anchors(dict.fromkeys(hrefs[n + 1 : n + 2], "Next")))
        for n, own in enumerate(hrefs)
    }, pages


def near_identical_shop(products):
    """Products link only to each other, and their long descriptions are the same."""

    def product(n):
        related = {
            f"/product?kind=bolt&id={(n * 7 + step) % products}": f"Bolt M{(n * 7 + step) % products}"
            for step in range(1, 8)
        }
        return html(
            f"Real bolt M{n}", f"<p>{'A steel bolt with a hexagonal head. ' * 30}</p>{anchors(related)}"
        )

    pages = {f"/product?kind=bolt&id={n}": product(n) for n in range(products)}
    return pages | {"/": html("Shop", anchors({"/product?kind=bolt&id=0": "Bolts"}))}, products
