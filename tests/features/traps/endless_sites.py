"""Sites that make up empty pages for ever, around a few real ones."""

import base64
import calendar
import os
import random
import re
import time
import uuid
from datetime import date, timedelta
from functools import partial
from itertools import count
from urllib.parse import quote, urlencode

from tests.support.server import Reply, redirect
from tests.support.trap_sites import FIRST_DAY, Site, anchors, page, split, together, token, word

FACETS = {
    "colour": ["red", "green", "blue", "black", "white"],
    "size": ["small", "medium", "large"],
    "brand": ["acme", "bolt", "crest", "dune"],
    "sort": ["name", "price"],
}
FRENCH_MONTHS = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"
FRENCH_DAYS = "lundi mardi mercredi jeudi vendredi samedi dimanche"
EVENTS = (date(2031, 3, 5), date(2032, 1, 20), date(2028, 6, 1), date(2034, 12, 24))
_visits, _chance = count(1000), random.Random(1)


def request_id():
    return f"<p>Request {uuid.uuid4()}</p>"


def clock():
    return f"<p>It is {time.strftime('%d %b %Y, %H:%M:%S')}. Took {_chance.random():.4f} s.</p>"


def csrf_token():
    secret = base64.b64encode(os.urandom(30)).decode()
    return (
        f'<input name="csrf" value="{secret}"><script>go({{"csrf":"{secret}","n":{next(_visits)}}})</script>'
    )


def advert(choices=10**9):
    number = _chance.randrange(choices)
    slogan = " ".join(word((number, n)) for n in range(1 + number % 4))
    picture = f'<img src="/ad/{number}.png">'
    return f'<aside><a href="https://ads.test/{word(number)}">{picture}Buy {slogan}</a></aside>'


def all_noise():
    return request_id() + clock() + csrf_token() + advert()


def pager(url="/blog?page={}", noise=str, ahead=1, size=1, posts=5):
    pattern = re.compile(re.escape(url).replace(r"\{\}", r"(\d+)"))

    def answer(target):
        if not (found := pattern.fullmatch(target)):
            return page("Home", anchors({url.format(size): url})) if target == "/" else None
        number = int(found[1]) // size
        links = {url.format(n * size): n for n in range(max(1, number - ahead), number + ahead + 1)}
        body = word((url, number)) if number <= posts else "No posts found."
        head = f'<link rel="canonical" href="{target}"><p>Showing {number * 20 - 19} to {number * 20}</p>'
        back = anchors({f"https://share.test/?u={quote(target, safe='')}": "Share"})
        return page(
            f"Blog - Page {number}", f"{head * (size == 1)}<p>{body}</p>{anchors(links)}{back}", noise()
        )

    return Site(answer, frozenset(url.format(n * size) for n in range(1, posts + 1)))


def cursors():
    def answer(target):
        after = token(target)
        return page("Feed", f'<p>Nothing more.</p><a data-next="{after}" href="/feed?c={after}">More</a>')

    return Site(answer, frozenset("/"))


def pager_behind_redirects():
    shown = pager()

    def answer(target):
        if target.startswith("/blog?"):
            return redirect(target.replace("/blog?page=", "/blog/page/"))
        return shown.answer(target.replace("/blog/page/", "/blog?page="))

    return Site(answer, frozenset(f"/blog/page/{n}" for n in range(1, 6)))


def tags(number=20):
    return together(*(pager(f"/tag/{word(n)}?page={{}}") for n in range(number)))


def sorted_pager():
    def answer(target):
        query = {"sort": "name", "dir": "asc", "page": "1"} | dict(split(target)[1])
        if target.startswith("/post/"):
            return page(word(target), "")
        number = int(query["page"])
        order = sorted(range(60), key=lambda n: token((query["sort"], n)), reverse=query["dir"] == "desc")
        links = {f"/post/{n}": word(n) for n in order[(number - 1) * 10 : number * 10]}
        changes = [("sort", name) for name in ("name", "date", "price", "size")] + [
            ("dir", "asc"),
            ("dir", "desc"),
        ]
        links |= {f"/list?{urlencode(query | {k: v})}": v for k, v in [*changes, ("page", number + 1)]}
        return page(f"Page {number}, by {query['sort']}", anchors(links))

    return Site(answer, frozenset(f"/post/{n}" for n in range(60)))


def in_english(day):
    return f"{day:%A, %B} {day.day}th, {day.year} ({day:%m/%d/%y}, day {day:%j}, week {day:%V})"


def in_french(day):
    return f"{FRENCH_DAYS.split()[day.weekday()]} {day.day} {FRENCH_MONTHS.split()[day.month - 1]} {day.year}"


def in_japanese(day):
    return f"{day.year}年{day.month}月{day.day}日({'月火水木金土日'[day.weekday()]})"


def in_swahili(day):
    return f"{word(day.weekday())}, {day.day} {word(-day.month)} {day.year}"


def days(url="/day/%Y-%m-%d", spell=in_english, noise=str):
    def answer(target):
        try:
            day = date(*time.strptime(target, url)[:3])
        except ValueError:
            return page("Home", anchors({f"{FIRST_DAY:{url}}": "Today"})) if target == "/" else None
        links = {f"{day + timedelta(step):{url}}": spell(day + timedelta(step)) for step in (-1, 1)}
        hours = "".join(f"<li>{hour:02}:00</li>" for hour in range(8, 18))
        return page(spell(day), f'<time datetime="{day}">{spell(day)}</time>{hours}{anchors(links)}', noise())

    return Site(answer, frozenset("/"))


def relative_weeks():
    def answer(target):
        number = int(dict(split(target)[1]).get("week", 0))
        cells = "".join(f"<li>{FIRST_DAY + timedelta(7 * number + n):%a %d %b %Y}" for n in range(7))
        return page("Agenda", cells + anchors({f"/agenda?week={number + step}": "Go" for step in (-1, 1)}))

    return Site(answer, frozenset("/"))


def full_calendar(views=("day", "week", "month"), noise=str, events=EVENTS, in_query=False):
    def url(view, day):
        day = {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[view]
        if in_query:
            return f"/cal?view={view}&date={day}"
        return {
            "day": f"/cal/{day:%Y/%m/%d}",
            "week": f"/cal/{day:%G-W%V}",
            "month": f"/cal?y={day.year}&m={day.month}",
        }[view]

    shown = {url(views[-1], FIRST_DAY): (views[-1], FIRST_DAY)}

    def answer(target):
        if target.startswith("/event/"):
            return page(word(target), "")
        if target not in shown:
            return page("Home", anchors({next(iter(shown)): "Calendar"})) if target == "/" else None
        view, day = shown[target]
        length = {"day": 1, "week": 7, "month": calendar.monthrange(day.year, day.month)[1]}[view]
        first = {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[view]
        cells = [first + timedelta(n) for n in range(length)]
        targets = [(view, first - timedelta(1), "Before"), (view, first + timedelta(length), "After")]
        targets += [(other, first, other) for other in views]
        targets += [("day", cell, cell.day) for cell in cells if "day" in views]
        shown.update({url(kind, when): (kind, when) for kind, when, _ in targets})
        links = {url(kind, when): text for kind, when, text in targets}
        links |= {f"/event/{n}": "Concert" for n, when in enumerate(events) if when in cells}
        grid = "".join(f'<li data-date="{cell}">{cell:%a} {cell.day}</li>' for cell in cells)
        return page(f"{first:%d %B} - {cells[-1]:%d %B %Y}", f"<ul>{grid}</ul>{anchors(links)}", noise())

    return Site(answer, frozenset(f"/event/{n}" for n in range(len(events))))


def with_sessions(url="/article/{number}?visit={visit}", articles=200, new_id=lambda: next(_visits)):
    """Each answer puts a new session id in all of its links."""
    pattern = re.escape(url).replace(r"\{visit\}", r"\w+").replace(r"\{number\}", r"(\d+)")

    def number_in(target):
        found = re.fullmatch(pattern, target)
        return found[1] if found else "0"

    def answer(target):
        number, visit = int(number_in(target)), new_id()
        targets = {*range(10), *(min(number + step, articles - 1) for step in range(8))}
        return page(
            word(number), anchors({url.format(number=n, visit=visit): word(n) for n in sorted(targets)})
        )

    return Site(answer, frozenset(map(str, range(articles))), number_in)


def faceted(in_path=False, noise=str, products=120, per_page=10):
    """Filters can be added in any order, and each filtered list has its own pages, counts and export."""
    chance = random.Random(1)
    features = [{name: chance.choice(values) for name, values in FACETS.items()} for _ in range(products)]

    def url(filters, number=1):
        paging = [("page", number)] * (number > 1)
        if in_path:
            return (
                "/shop"
                + "".join(f"/{value}" for _, value in filters)
                + f"?{urlencode(paging)}" * bool(paging)
            )
        return f"/shop?{urlencode(filters + paging)}".rstrip("?")

    def answer(target):
        path, pairs = split(target)
        if path.startswith("/product/"):
            return page(word(path), anchors({"/shop": "Shop"}))
        if path == "/shop.csv":
            return Reply("a,b", type="text/csv")
        if not path.startswith("/shop"):
            return page("Home", anchors({"/shop": "Shop"})) if path == "/" else None
        filters, number = [pair for pair in pairs if pair[0] != "page"], int(dict(pairs).get("page", 1))
        filters += [(name, value) for value in path.split("/") for name in FACETS if value in FACETS[name]]
        found = [n for n, own in enumerate(features) if all(k == "sort" or own[k] == v for k, v in filters)]
        found = found[::-1] if ("sort", "price") in filters else found
        links = {
            url([*filters, (name, value)]): f"{value} ({sum(features[n][name] == value for n in found)})"
            for name, values in FACETS.items()
            for value in values
            if (name, value) not in filters
        }
        links |= {url([other for other in filters if other != one]): f"Remove {one[1]}" for one in filters}
        links |= {f"/product/{n}": word(n) for n in found[(number - 1) * per_page : number * per_page]}
        links |= {url(filters, number + 1): "Next"} if found[number * per_page :] else {}
        links[f"/shop.csv?{urlencode(filters)}"] = "Export"
        heading = f"{len(found)} results for {', '.join(value for _, value in filters)}"
        return page("Shop", f"<h1>{heading}</h1>{anchors(links)}", noise())

    return Site(answer, frozenset(f"/product/{n}" for n in range(products)))


def facets_in_one_value():
    def answer(target):
        if target.startswith("/product/"):
            return page(word(target), "")
        chosen = [one for one in dict(split(target)[1]).get("f", "").split(",") if one]
        found = [n for n in range(50) if all(token((n, one)) < "8" for one in chosen)]
        links = {f"/product/{n}": word(n) for n in found}
        links |= {f"/shop?f={','.join([*chosen, str(one)])}": word(-one) for one in range(101, 113)}
        return page(f"Shop {' + '.join(chosen)}", f"<p>{len(found)} Artikel</p>{anchors(links)}")

    return Site(answer, frozenset(f"/product/{n}" for n in range(50)))


def relative_links(*hrefs, noise=str):
    def answer(target):
        trail = " &gt; ".join(target.split("/"))
        return page("Docs", f"<p>{trail}</p>{anchors(dict.fromkeys(hrefs, 'Go'))}", noise())

    return Site(answer, frozenset("/"))


def repeated_parameters(*pairs):
    def answer(target):
        start = f"{target}&" if "?" in target else "/find?"
        return page("Search", anchors({start + pair: "More" for pair in pairs}))

    return Site(answer, frozenset("/"))


SITES = {
    "a pager": pager,
    "a pager in the path": partial(pager, "/blog/page/{}/"),
    "a pager with a bare number": partial(pager, "/blog/{}"),
    "a pager with offsets": partial(pager, "/blog?offset={}", size=20),
    "a pager that links ten ahead": partial(pager, ahead=10),
    "a pager with a request id": partial(pager, noise=request_id),
    "a pager with a clock": partial(pager, noise=clock),
    "a pager with a CSRF token": partial(pager, noise=csrf_token),
    "a pager with adverts": partial(pager, noise=advert),
    "a pager with twenty adverts": partial(pager, noise=partial(advert, 20)),
    "a long pager with all noise": partial(pager, noise=all_noise, posts=300),
    "a pager behind redirects": pager_behind_redirects,
    "a pager with cursors": cursors,
    "twenty tags with pagers": tags,
    "a pager with sort orders": sorted_pager,
    "days": days,
    "days with all noise": partial(days, "/cal?d=%Y%m%d", noise=all_noise),
    "days in French": partial(days, "/jour/%d-%m-%Y", in_french),
    "days in Japanese": partial(days, "/cal?year=%Y&month=%m&day=%d", in_japanese),
    "days in an unlisted language": partial(days, "/%Y/%m/%d/", in_swahili),
    "weeks": partial(full_calendar, ["week"], events=EVENTS[:2]),
    "weeks from today": relative_weeks,
    "months": partial(full_calendar, ["month"]),
    "months with a request id": partial(full_calendar, ["month"], request_id),
    "months and days": partial(full_calendar, ["day", "month"]),
    "months, weeks and days": full_calendar,
    "months, weeks and days with all noise": partial(
        full_calendar, noise=all_noise, events=EVENTS[:2], in_query=True
    ),
    "a calendar and a pager": lambda: together(days(), pager()),
    "session ids": with_sessions,
    "session ids beside ids": partial(
        with_sessions, "/read?id={number}&s={visit}", new_id=lambda: uuid.uuid4().hex[:12]
    ),
    "session ids in the path": partial(
        with_sessions, "/s/{visit}/read/{number}", new_id=lambda: uuid.uuid4().hex
    ),
    "session ids in a path parameter": partial(
        with_sessions, "/a/{number};s={visit}", 60, lambda: uuid.uuid4().hex
    ),
    "facets in the query": faceted,
    "facets with all noise": partial(faceted, noise=all_noise),
    "facets in the path": partial(faceted, in_path=True),
    "facets in one value": facets_in_one_value,
    "two relative links": partial(relative_links, "a/", "b/"),
    "four relative links with a request id": partial(
        relative_links, "docs/", "help/", "img/x/", "en/", noise=request_id
    ),
    "one repeated parameter": partial(repeated_parameters, "a=1"),
    "three repeated parameters": partial(repeated_parameters, "x=a", "x=b", "ids[]=1"),
}
