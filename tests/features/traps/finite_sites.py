"""Sites whose pages look alike but are all real. Most have more pages than any allowance for empty ones."""

import json
import random
import time
import uuid
from functools import partial

from tests.support.server import Reply, redirect
from tests.support.trap_sites import Site, anchors, day, from_table, page, together, token, word

LENGTH = 1300
GERMAN_MONTHS = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"

by_id = "/item?id={}".format
by_page = "/list?page={}".format


def by_day(number):
    return f"/on/{day(number)}"


def chain(url, body, length=LENGTH, title="Page {}".format, footer=str):
    """Only Previous and Next lead through it."""
    numbers = {url(number): number for number in range(length)}

    def answer(target):
        if (number := numbers.get(target)) is None:
            return page("Home", anchors({url(0): "Start"})) if target == "/" else None
        steps = {
            url(to): text for to, text in ((number - 1, "Previous"), (number + 1, "Next")) if 0 <= to < length
        }
        return page(title(number), body(number) + anchors(steps), footer())

    return Site(answer, frozenset([*numbers, "/"]))


def dated_chain(body, url=by_day, **more):
    return chain(url, body, **{"title": lambda number: f"{day(number):%A, %B %d, %Y}"} | more)


def chance(seed, *bounds):
    return random.Random(seed).randint(*bounds)


def yearly_event(number, name=""):
    return f"<p>Concert {word((name, number))}</p>" if number % 366 == 0 else "<p>No events.</p>"


def german_date(number):
    return f"{day(number).day}. {GERMAN_MONTHS.split()[day(number).month - 1]} {day(number).year}"


def with_pages_behind(url, other_url):
    """Each page only links to one that is named after it, and that has the content."""
    pages = {other_url(number): page(word(number), "") for number in range(LENGTH)}
    front = chain(url, lambda number: anchors({other_url(number): "Open"}))
    return Site(lambda target: front.answer(target) or pages.get(target), front.real | set(pages))


def rooms(url, names="abcde"):
    """Each has a chain of its own, and all are empty for the same year."""
    chains = [
        chain(partial(url, name), partial(yearly_event, name=name), 734, title=lambda _: "Room")
        for name in names
    ]
    return together(*chains)


def last_room_has_an_event():
    def body(name, number):
        return "<p>Concert</p>" if (name, number) == ("d", 360) else "<p>Nothing.</p>"

    url = "/rooms/{}?page={}".format
    return together(*(chain(partial(url, name), partial(body, name), 365) for name in "abcd"))


def fares(url, towns=45):
    names = [word(number) for number in range(towns)]
    pages = {"/": page("Home", anchors({url(start): start for start in names}))}
    for start in names:
        ends = [end for end in names if end != start]
        pages[url(start)] = page(f"From {start}", anchors({url(start, end): end for end in ends}))
        for end in ends:
            fare = f"<p>Fare: {chance(start + end, 5, 300)} EUR</p>"
            pages[url(start, end)] = page(f"{start} to {end}", fare + anchors({url(end, start): "Return"}))
    return from_table(pages)


def mostly_for_members(per_page):
    pages = {by_id(n): page("Site", "<p>Please log in.</p>" if n < 1200 else word(n)) for n in range(LENGTH)}
    for number in range(LENGTH // per_page):
        links = {by_id(n): "Read" for n in range(number * per_page, (number + 1) * per_page)}
        older = {by_page(number + 1): "Older"} if (number + 1) * per_page < LENGTH else {}
        pages[by_page(number)] = page("Articles", anchors(links | older))
    return from_table(pages | {"/": page("Home", anchors({by_page(0): "Articles"}))})


def tree_of_ids():
    def node(number):
        return page(
            f"Node {number}", anchors({by_id(n): "Down" for n in (2 * number, 2 * number + 1) if n < 2048})
        )

    return from_table(
        {by_id(n): node(n) for n in range(1, 2048)} | {"/": page("Home", anchors({by_id(1): "Top"}))}
    )


def decision_tree():
    paths = ["/guide/"]
    for path in paths:
        paths += [f"{path}{answer}/" for answer in ("yes", "no", "unsure", "other") if path.count("/") < 6]
    links = anchors({f"{answer}/": answer for answer in ("yes", "no", "unsure", "other")})
    pages = {path: page("Guide", word(path) + links * (path.count("/") < 6)) for path in paths}
    return from_table(pages | {"/": page("Home", anchors({"/guide/": "Guide"}))})


def chosen_sets():
    """Each set of up to ten things has a page with its own price."""

    def url(bits):
        return "/compare?" + "&".join(f"ids[]={n}" for n in range(10) if bits >> n & 1)

    def links(bits):
        return anchors({url(bits | 1 << n): "Add" for n in range(10)})

    pages = {
        url(bits): page("Compare", f"<p>{chance(bits, 1, 10**6) / 100} EUR</p>{links(bits)}")
        for bits in range(1, 1024)
    }
    return from_table(pages | {"/": page("Home", links(0))})


def through_redirects():
    pages = chain("/go?to={}".format, word, 900)

    def answer(target):
        if target.startswith("/go?"):
            return redirect(target.replace("/go?to=", "/show?id="))
        return pages.answer(target.replace("/show?id=", "/go?to="))

    return Site(answer, frozenset(f"/show?id={number}" for number in range(900)))


def metered():
    """A page that is asked for again is replaced by a notice."""
    pages, asked = chain(by_id, lambda n: f"<h1>{word(n)}</h1><p>{word(-n)}</p>", title=word), set()

    def answer(target):
        is_again = target in asked
        asked.add(target)
        return Reply("<title>Wait</title><p>You have read this.</p>") if is_again else pages.answer(target)

    return Site(answer, pages.real)


def months_with_bare_days():
    """A month links to all of its days alike, and only a day's own page shows its event."""
    days = dated_chain(lambda number: yearly_event(number + 20), length=1096)
    months = {}
    for number in range(1096):
        months.setdefault(f"/month/{day(number):%Y-%m}", {})[by_day(number)] = day(number).day
    urls = list(months)
    pages = {
        url: page("Month", anchors(months[url] | dict.fromkeys(urls[max(0, index - 1) : index + 2], "Go")))
        for index, url in enumerate(urls)
    }
    return together(days, from_table(pages | {"/": page("Home", anchors({urls[0]: "Months"}))}))


def request_id():
    return f"Request {uuid.uuid4()}"


def script_with_nonce(number):
    state = {"nonce": uuid.uuid4().hex, "price": chance(number, 1, 10**6), "time": time.monotonic_ns()}
    return f"<script>state = {json.dumps(state)}</script>"


SITES = {
    "an image named after the date": partial(dated_chain, lambda n: f'<img src="/strips/{day(n)}.png">'),
    "an image named after the id": partial(chain, by_id, '<img src="/photos/{}.jpg">'.format),
    "an image's query": partial(chain, by_id, '<img src="/image.php?id={}">'.format),
    "an image with a signature": partial(
        chain, by_id, lambda n: f'<img src="/m/{n}.jpg?sig={uuid.uuid4().hex}">'
    ),
    "a background image": partial(
        dated_chain, lambda n: f'<p style="background:url(/{day(n):%Y/%m/%d}.jpg)"></p>'
    ),
    "a sound named after the id": partial(chain, by_id, '<audio><source src="/a/{}.mp3"></audio>'.format),
    "a lazy image": partial(chain, by_id, '<img src="/blank.gif" data-original="/i/{}">'.format),
    "a data attribute": partial(chain, by_id, lambda n: f'<div data-video="{token(n)}"></div>'),
    "JSON-LD": partial(
        chain, by_id, lambda n: f'<script type="application/ld+json">{{"sku":"{token(n)}"}}</script>'
    ),
    "a script's JSON with a nonce": partial(chain, by_id, script_with_nonce),
    "an iframe": partial(chain, by_id, '<iframe src="https://video.test/embed/{}"></iframe>'.format),
    "a link target": partial(chain, by_id, lambda n: f'<a href="https://other.test/?v={token(n)}">Watch</a>'),
    "a file named after the date": partial(
        dated_chain, lambda n: f'<a href="//files.test/{day(n)}.pdf">Get</a>'
    ),
    "pages named after the pager": partial(with_pages_behind, by_page, "/story/{}".format),
    "one number": partial(chain, by_id, lambda n: f"<p>{chance(n, 1, 999)}</p>"),
    "one number beside a request id": partial(
        chain, by_id, lambda n: f"<p>{chance(n, 1, 9999)}, {request_id()}</p>"
    ),
    "a date on an undated URL": partial(chain, by_id, lambda n: f"<p>{day(3 * n):%d %B %Y}</p>"),
    "tide times": partial(
        dated_chain, lambda n: f"<p>High water {n * 50 // 60 % 24:02}:{n * 50 % 60:02}</p>"
    ),
    "temperatures": partial(
        dated_chain, lambda n: f"<b>{chance(n, 0, 15)}</b> to <b>{chance(-n, 10, 30)}</b>"
    ),
    "lottery draws": partial(
        dated_chain, lambda n: "".join(f"<li>{k}" for k in random.Random(n).sample(range(49), 6))
    ),
    "events a year apart": partial(dated_chain, yearly_event, length=1465),
    "events a year apart, in German and with noise": partial(
        dated_chain,
        yearly_event,
        lambda n: f"/tag?datum={day(n):%d.%m.%Y}",
        title=german_date,
        footer=request_id,
    ),
    "events a year of months apart": partial(
        chain, lambda n: f"/m?month={2000 + n // 12}-{n % 12 + 1}", yearly_event, title=lambda _: "Month"
    ),
    "posts a year of pages apart": partial(chain, by_page, yearly_event, 1465),
    "five calendars with the same gaps": partial(rooms, lambda name, n: f"/room?name={name}&date={day(n)}"),
    "five lists with the same gaps": partial(rooms, "/rooms/{}?page={}".format),
    "four empty lists, one with a late event": last_room_has_an_event,
    "events that a month does not show": months_with_bare_days,
    "fares in the query": partial(
        fares, lambda start, end="": f"/route?from={start}" + f"&to={end}" * bool(end)
    ),
    "fares in the path": partial(fares, lambda *towns: "/fares/" + "/".join(towns)),
    "one list of pages for members": partial(mostly_for_members, LENGTH),
    "a pager of pages for members": partial(mostly_for_members, 10),
    "a tree of ids": tree_of_ids,
    "a decision tree": decision_tree,
    "sets of ids": chosen_sets,
    "a chain of redirects": through_redirects,
    "a meter on second visits": metered,
}
