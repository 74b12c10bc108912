"""The sites that the stored crawls visited, and the items that they give.

Stored URLs cannot hold a free port, so the sites have made-up names and one test server answers for all of
them as a proxy. The stored files were made from these pages: add pages if needed, but change none.
"""

from dataclasses import replace
from hashlib import sha256

from tests.support.server import Raw, Reply, html, links, redirect, text

SHOP = "http://shop.test"
# In the scope of SHOP, but a host of its own, with its own queue.
WWW = "http://www.shop.test"
OUTLET = "http://outlet.test"
BLOG = "http://blog.test"
CLUB = "http://club.test"
CLUB_MEMBERS = [f"member-{number}" for number in range(300)]

PHOTO = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PHOTO_NAME = f"{sha256(PHOTO).hexdigest()}.png"
KETTLE_MODIFIED = "Mon, 05 Jan 2026 10:00:00 GMT"

# What the first edition of the shop gives, by name.
ITEMS = {
    item["name"]: item
    for item in [
        {"name": "Shop"},
        {"name": "Kettle", "price": 20, "shelf": "kitchen"},
        {"name": "Toaster", "price": 30, "shelf": "kitchen"},
        {"name": "Toaster photo", "file": PHOTO_NAME},
        {"name": "Mixer", "price": 40, "shelf": "baking"},
        {"name": "Radio", "price": 50, "shelf": "music"},
        {"name": "Lamp", "price": 60, "shelf": "lights"},
        {"name": "Bulb", "price": 2, "shelf": "related"},
        {"name": "Café clock", "price": 70, "shelf": "décor"},
        {"name": "Search", "found": ["teapot"], "filters": {"colours": ["red", "blå"], "limit": 2}},
        {"name": "Outlet"},
    ]
}
# In the second edition the lamp is cheaper, and links to a shade in place of the bulb.
SECOND_ITEMS = {name: item for name, item in ITEMS.items() if name != "Bulb"} | {
    "Lamp": {"name": "Lamp", "price": 55, "shelf": "lights"},
    "Shade": {"name": "Shade", "price": 9, "shelf": "related"},
}

_HOME_LINKS = [
    (f"{SHOP}/kettle", "kitchen", 9),
    (f"{SHOP}/fan", "air", 8),
    (f"{SHOP}/private", "staff", 7),
    (f"{SHOP}/toaster", "kitchen", 6),
    (f"{SHOP}/old-mixer", "baking", 2),
    (f"{SHOP}/gone", "sale", 1),
    (f"{WWW}/radio", "music", 9),
    (f"{WWW}/lamp", "lights", -1),
    (f"{WWW}/clock", "décor", 5),
    ("http://elsewhere.test/", "partner", 0),
]


def product(name, price, more="", *headers):
    return html(name, f'<p class="price">{price}</p>{more}', *headers)


def routes(edition=1):
    home = "".join(f'<a href="{url}" data-priority="{n}">{shelf}</a>' for url, shelf, n in _HOME_LINKS)
    home += f'<form action="{WWW}/search"></form>'
    lamp_price, lamp_part = (60, "/bulb") if edition == 1 else (55, "/shade")
    pages = {
        f"{SHOP}/": html("Shop", home, "Set-Cookie: session=abc123; Domain=shop.test"),
        f"{SHOP}/kettle": product("Kettle", 20, "", f"Last-Modified: {KETTLE_MODIFIED}"),
        f"{SHOP}/toaster": product("Toaster", 30, '<img src="/toaster.png" alt="Toaster photo">'),
        f"{SHOP}/toaster.png": Reply(PHOTO, type="image/png"),
        f"{WWW}/mixer": product("Mixer", 40),
        f"{WWW}/radio": product("Radio", 50),
        f"{WWW}/lamp": product("Lamp", lamp_price, links(f"{SHOP}/kettle", f"{SHOP}/toaster", lamp_part)),
        f"{WWW}/bulb": product("Bulb", 2),
        f"{WWW}/shade": product("Shade", 9),
        f"{WWW}/clock": product("Café clock", 70),
        f"{OUTLET}/": html("Outlet"),
    }
    # Each post links to all earlier ones, and to the next.
    posts = {
        f"{BLOG}/{n}": html(f"Post {n}", links(*(f"/{m}" for m in range(min(n + 2, 6))))) for n in range(6)
    }
    return {url: _with_etag(page) for url, page in (pages | posts).items()} | {
        f"{SHOP}/robots.txt": text("User-agent: *\nDisallow: /private\n"),
        f"{SHOP}/fan": text("out of order", 500),
        f"{SHOP}/old-mixer": redirect(f"{WWW}/mixer", "Set-Cookie: moved=yes; Domain=shop.test"),
        f"{WWW}/search": Reply('{"found": ["teapot"]}', type="application/json"),
        # The outlet has no https: the proxy opens the tunnel, and nothing answers in it.
        "outlet.test:443": Raw(b"HTTP/1.1 200 OK\r\n\r\n"),
    }


def _with_etag(page):
    body = page.body if isinstance(page.body, bytes) else page.body.encode()
    etag = f'"{sha256(body).hexdigest()[:8]}"'
    page = replace(page, headers=[*page.headers, f"ETag: {etag}"])
    return lambda hit: Reply(status=304) if hit.headers.get("if-none-match") == etag else page


def club_routes():
    """Every page needs the cookie that the login sets."""

    def if_logged_in(reply):
        return lambda hit: reply if hit.headers.get("cookie") == "member=yes" else Reply(status=403)

    pages = {f"{CLUB}/{name}": html(name) for name in CLUB_MEMBERS}
    pages[f"{CLUB}/"] = html("club", links(*pages))
    login = html("login", "", "Set-Cookie: member=yes")
    return {url: if_logged_in(page) for url, page in pages.items()} | {f"{CLUB}/login": login}


def use_as_proxy(shell, server):
    """Unlike --proxy, the variables are not stored with a crawl."""
    shell.environment |= {"HTTP_PROXY": server.origin, "HTTPS_PROXY": server.origin}


def pages_asked_for(server):
    """The URLs in order of arrival, without robots.txt and the attempts at https."""
    return [url for url in server.targets() if url.startswith("http://") and not url.endswith("/robots.txt")]


def by_name(items):
    named = {item["name"]: item for item in items}
    assert len(named) == len(items), f"an item is doubled in {items}"
    return named
