"""The pages of the sample site, with a section for each example. Its people and products are made up."""

import json
import struct
import zlib
from urllib.parse import parse_qsl

from crawler.demo.responses import DemoResponse, html_page, json_reply, link_list, redirect
from crawler.demo.scripted_pages import SCRIPTED_PAGES, scripted_api

CITIES = {
    "lisbon": ("Lisbon", ["Inês Duarte", "Tomás Rocha", "Marta Leal", "João Pires"]),
    "nairobi": ("Nairobi", ["Amani Otieno", "Wanjiru Kamau", "Baraka Mwangi", "Zuri Achieng"]),
    "hangzhou": ("杭州", ["林晓", "陈远", "王思雨", "赵明"]),
    "kyiv": ("Київ", ["Олена Бойко", "Тарас Мельник", "Ірина Коваль", "Андрій Шевчук"]),
}
PEOPLE = [(name, slug) for slug, (_, names) in CITIES.items() for name in names]
JOBS = ["baker", "engineer", "teacher", "nurse", "pilot"]
PRODUCTS = {
    "Kettle": "24.90",
    "Teapot": "18.00",
    "Mug": "6.50",
    "Grinder": "42.00",
    "Scales": "15.75",
    "Espresso machine": "1,299.00",
    "Milk jug": "9.90",
    "Filter papers": "3.20",
}
BOOKS = [{"id": number, "title": f"Field notes, volume {number}"} for number in range(1, 13)]
QUOTES = ["Measure twice, cut once.", "Slow is smooth.", "Leave it better than you found it."]
COLOURS = {"red": b"\xd0\x30\x30", "green": b"\x30\xa0\x50", "blue": b"\x30\x60\xd0"}
GUIDES = {
    "install": ("Installing the kettle", "kettle plug-in --socket kitchen"),
    "boil": ("Boiling water", "kettle boil --litres 1"),
    "descale": ("Descaling", "kettle descale --with vinegar"),
}
SECTIONS = {
    "/cities": "Cities and their people",
    "/shop": "Shop",
    "/login": "Log in",
    "/quotes": "Quotes, drawn by JavaScript",
    "/docs/": "Kettle manual",
    "/gallery": "Gallery",
    "/timetable": "Ferry timetable",
}
_PRODUCTS_PER_PAGE = 3
_CSRF_TOKEN = "a3f9c1"
_SESSION_COOKIE = "session=demo-is-logged-in"


def respond(method: str, target: str, cookies: str, authorization: str, body: bytes) -> DemoResponse:
    path = target.partition("?")[0]
    if path.startswith("/js/api/"):
        return scripted_api(target, authorization, body) or _NOT_FOUND
    if path == "/api/books":
        return _books(method, body)
    if path == "/login" and method == "POST":
        return _log_in(body)
    if path == "/account" or path in _ORDERS:
        return _ORDERS.get(path, _ACCOUNT) if _SESSION_COOKIE in cookies else redirect("/login")
    return _STATIC_PAGES.get(target) or _STATIC_PAGES.get(path) or _NOT_FOUND


def _cities() -> dict[str, DemoResponse]:
    cities = {f"/cities/{slug}": name for slug, (name, _) in CITIES.items()}
    pages = {"/cities": html_page("Cities", link_list(cities, "city"))}
    for slug, (city, _) in CITIES.items():
        people = {f"/people/{number}": name for number, (name, home) in enumerate(PEOPLE, 1) if home == slug}
        pages[f"/cities/{slug}"] = html_page(f"People in {city}", link_list(people, "profile"))
    for number, (name, slug) in enumerate(PEOPLE, 1):
        pages[f"/people/{number}"] = html_page(
            name,
            f'<p><span class="age">{22 + number * 7 % 40}</span> years old, and works as a '
            f'<span class="job">{JOBS[number % len(JOBS)]}</span>.</p>\n'
            f'<p><a href="/cities/{slug}">Neighbours</a></p>',
        )
    return pages


def _shop() -> dict[str, DemoResponse]:
    pages, cards = {}, []
    for number, (name, price) in enumerate(PRODUCTS.items(), 1):
        data = json.dumps({"@type": "Product", "name": name, "sku": f"K-{number:03}"})
        head = f'<script type="application/ld+json">{data}</script>'
        price_tag = f'<span class="price">${price}</span>'
        pages[f"/shop/{number}"] = html_page(
            name, f"<p>{price_tag}, added <time>2024-03-{number:02}</time></p>", head=head
        )
        cards.append(f'<div class="product"><a href="/shop/{number}">{name}</a> {price_tag}</div>\n')
    for number, first in enumerate(range(0, len(cards), _PRODUCTS_PER_PAGE), 1):
        end = first + _PRODUCTS_PER_PAGE
        more = f'<a class="next" href="?page={number + 1}">Next</a>' if cards[end:] else ""
        listing = html_page(f"Shop, page {number}", "".join(cards[first:end]) + more)
        pages["/shop" if number == 1 else f"/shop?page={number}"] = listing
    return pages


def _login_form(note: str) -> DemoResponse:
    form = f"""<p class="note">{note}</p>
<form id="login" method="post" action="/login">
<input type="hidden" name="token" value="{_CSRF_TOKEN}">
<label>User <input name="user"></label>
<label>Password <input type="password" name="password"></label>
<button>Log in</button>
</form>"""
    return html_page("Log in", form)


def _log_in(body: bytes) -> DemoResponse:
    if dict(parse_qsl(body.decode("latin-1"))) != {"token": _CSRF_TOKEN, "user": "demo", "password": "demo"}:
        return _login_form("Wrong user or password.")
    return redirect("/account", {"Set-Cookie": f"{_SESSION_COOKIE}; Path=/; HttpOnly"})


def _books(method: str, body: bytes) -> DemoResponse:
    try:
        number = json.loads(body)["page"]
    except (ValueError, KeyError, TypeError):
        number = None
    if method != "POST" or not isinstance(number, int) or number < 1:
        return json_reply({"error": 'POST a body like {"page": 1}'}, 400)
    end = number * 5
    return json_reply({"books": BOOKS[end - 5 : end], "next_page": number + 1 if BOOKS[end:] else None})


def _quotes() -> dict[str, DemoResponse]:
    script = """<div id="quotes"></div>
<script>
fetch("/api/quotes").then(reply => reply.json()).then(quotes => {
  for (const textContent of quotes) {
    const quote = Object.assign(document.createElement("p"), {className: "quote", textContent});
    document.getElementById("quotes").append(quote);
  }
});
</script>"""
    return {"/quotes": html_page("Quotes", script), "/api/quotes": json_reply(QUOTES)}


def _docs() -> dict[str, DemoResponse]:
    contents = link_list({slug: title for slug, (title, _) in GUIDES.items()}, "guide")
    pages = {
        "/docs/": html_page("Kettle manual", f"<p>Three short guides cover the kettle's life.</p>{contents}")
    }
    for slug, (title, command) in GUIDES.items():
        guide = f"""<p>This guide takes about five minutes. Before you begin, stand the kettle on a level
surface, <strong>away from the edge</strong>, and check that its lid closes with a click.</p>
<h2>Steps</h2>
<p>Run this command, then wait until the light on the handle has gone out:</p>
<pre><code>{command}</code></pre>
<p>If the light keeps blinking, switch the kettle off, let it cool for ten minutes and try once more.
The other guides are listed in <a href="./">the manual</a>.</p>"""
        pages[f"/docs/{slug}"] = html_page(title, guide)
    return pages


def _png(colour: bytes, side: int = 32) -> bytes:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + colour * side) * side)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def _gallery() -> dict[str, DemoResponse]:
    images = "\n".join(f'<img src="/images/{name}.png" alt="A {name} square">' for name in COLOURS)
    files = {
        f"/images/{name}.png": DemoResponse(_png(colour), "image/png") for name, colour in COLOURS.items()
    }
    return {"/gallery": html_page("Gallery", images), **files}


_TIMETABLE = """<h2>Weekdays</h2>
<p>07:15 to the island</p>
<p>17:40 to the harbour</p>
<h2>Weekends</h2>
<p>09:30 to the island</p>"""
_NOT_FOUND = html_page("Not found", "<p>No such page.</p>", 404)
_ORDERS = {
    f"/account/orders/{number}": html_page(f"Order {number}", f'<p class="product">{name}</p>')
    for number, name in enumerate(PRODUCTS, 1)
}
_ACCOUNT = html_page("Your orders", link_list({path: path.rpartition("/")[2] for path in _ORDERS}, "order"))
_STATIC_PAGES = {
    "/": html_page("Crawlery's sample site", link_list(SECTIONS, "section")),
    "/robots.txt": DemoResponse(b"User-agent: *\nDisallow: /private/\n", "text/plain"),
    "/login": _login_form("The user and the password are both demo."),
    "/timetable": html_page("Ferry timetable", _TIMETABLE),
    **_cities(),
    **_shop(),
    **_quotes(),
    **_docs(),
    **_gallery(),
    **SCRIPTED_PAGES,
}
