"""A shop behind a login, whose sessions expire, are banned, or are tied to the proxy that they began on."""

import threading
from collections import Counter, defaultdict
from itertools import count
from urllib.parse import parse_qsl

from tests.support.manual import printed_file
from tests.support.server import NOT_FOUND, Reply, html, links, redirect

PASSWORD = "open-sesame"


class MembersShop:
    """Serve `routes`. /catalog links to /item/0 and onwards, and all of those need a login.

    Like many sites, it gives a new anonymous cookie to any request that has no live one.
    """

    def __init__(self, items, *, lasts=None, bans_after=None, banned_proxies=()):
        self.items, self.lasts, self.bans_after, self.banned_proxies = (
            items,
            lasts,
            bans_after,
            banned_proxies,
        )
        self.logins = 0
        self.failed_logins = 0
        # For each cookie, the proxies that it came through, and the pages that it was given.
        self.proxies_of = defaultdict(set)
        self.served = Counter()
        self._members, self._anonymous = {}, set()
        self._numbers = count(1)
        self._lock = threading.Lock()
        self.routes = {"*": self.answer}

    def answer(self, hit):
        cookie, proxy = hit.headers.get("cookie", "").removeprefix("sid="), hit.headers.get("via", "")
        with self._lock:
            if cookie:
                self.proxies_of[cookie].add(proxy)
            if any(name in proxy for name in self.banned_proxies):
                return Reply("banned", 403)
            if hit.target == "/login":
                return self._log_in(hit, cookie, proxy) if hit.method == "POST" else self._form()
            if hit.target == "/welcome":
                return html("welcome")
            if hit.target != "/catalog" and not hit.target.startswith("/item/"):
                return Reply(NOT_FOUND.body, 404, headers=[self._new_cookie()[1]])
            if self._members.get(cookie) != proxy or self.served[cookie] == self.lasts:
                return redirect("/login", self._new_cookie()[1])
            if self.served[cookie] == self.bans_after:
                return Reply("banned", 403)
            self.served[cookie] += 1
        if hit.target == "/catalog":
            return html("catalog", links(*(f"/item/{number}" for number in range(self.items))))
        return html(hit.target.removeprefix("/item/"), "<h1>An item</h1>")

    def _new_cookie(self):
        cookie = f"c{next(self._numbers)}"
        self._anonymous.add(cookie)
        return cookie, f"Set-Cookie: sid={cookie}; Path=/"

    def _form(self):
        cookie, header = self._new_cookie()
        fields = f'<input type=hidden name=token value="t-{cookie}"><input name=user><input name=password>'
        return html("login", f'<form id="login" method="post" action="/login">{fields}</form>', header)

    def _log_in(self, hit, cookie, proxy):
        if dict(parse_qsl(hit.body.decode())) != {
            "token": f"t-{cookie}",
            "user": "ann",
            "password": PASSWORD,
        }:
            self.failed_logins += 1
            return self._form()
        self.logins += 1
        cookie, header = self._new_cookie()
        self._members[cookie] = proxy
        return redirect("/welcome", header, status=303)


def members_spider(origin, password=PASSWORD):
    """The manual's recipe for logging in again."""
    source = printed_file("sessions.md", "members.py").replace("https://shop.example", origin)
    return source.replace('os.environ["PASSWORD"]', repr(password))
