"""Digest authentication (RFC 7616), for a request whose Basic login the site will not take.

The implementation in requests is not used. It signs a path without its ";" parameters, cannot read
qop="auth-int, auth", lacks SHA-256-sess, and keeps a nonce for each thread.
"""

import hashlib
import re
import secrets
import threading
import time
from base64 import b64decode
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from cachetools import LRUCache

from crawler.http.cookies import cookie_header, received_cookies
from crawler.http.given_cookies import overridden
from crawler.http.headers import TOKEN
from crawler.model.download import HttpRequest, Response
from crawler.model.urls import origin_of, path_of, wire_url

_MAX_ORIGINS = 10_000
# A nonce may expire, or be used up by other requests, while a request waits for its turn.
_MAX_CHALLENGES = 5
_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}
# The name of a scheme, or a parameter with its quoted or bare value.
_PART = re.compile(rf'({TOKEN})(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^\s,]*+)))?')


class DigestLogins:
    """Keeps each origin's last challenge, so that most requests are signed at once and sent only once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._challenges: LRUCache[str, _Challenge | None] = LRUCache(_MAX_ORIGINS)

    def fetch(
        self, request: HttpRequest, send: Callable[[HttpRequest], Response], timeout: float
    ) -> Response:
        """A second challenge is answered only if it says `stale`, so a wrong password is tried once."""
        if not (login := _basic_login(request)):
            return send(request)
        origin = origin_of(request.url)
        with self._lock:
            known = self._challenges.get(origin)
        first = send(known.sign(request, login) if known else request)
        if first.status != 401:
            return first
        challenge = _challenge_in(first)
        # Without a Digest challenge, this part of the site may want the Basic login that was held back.
        if not (challenge or known):
            return first
        responses = [first]
        try:
            for _ in range(_MAX_CHALLENGES):
                request = _with_cookies_of(responses[-1], request)
                request.wait_for_turn(request.url, timeout)
                responses.append(last := send(challenge.sign(request, login) if challenge else request))
                renewed = _challenge_in(last) if last.status == 401 else None
                if not (renewed and renewed.is_stale):
                    break
                challenge = renewed
        finally:
            # Other requests get the nonce only now, because some sites accept each just once.
            with self._lock:
                self._challenges[origin] = challenge
        headers = last.headers.copy()
        headers.discard("Set-Cookie")
        for response in responses:
            for line in response.headers.getlist("Set-Cookie"):
                headers.add("Set-Cookie", line)
        return replace(last, headers=headers)


class _Challenge:
    """Like headers, its text is raw bytes read as Latin-1."""

    def __init__(self, parameters: dict[str, str]) -> None:
        self._parameters = parameters
        self._algorithm = parameters.get("algorithm", "MD5").upper()
        self._uses = count(1)

    @property
    def is_supported(self) -> bool:
        return (
            self._algorithm.removesuffix("-SESS") in _HASHES
            and "nonce" in self._parameters
            and "auth" in re.split(r"[\s,]+", self._parameters.get("qop", "auth").lower())
        )

    @property
    def is_stale(self) -> bool:
        """The site says that the password was right, and only the nonce was too old."""
        return self._parameters.get("stale", "").lower() == "true"

    def sign(self, request: HttpRequest, login: str) -> HttpRequest:
        given, (user, _, password) = self._parameters, login.partition(":")
        realm, nonce, uri = given.get("realm", ""), given["nonce"], path_of(wire_url(request.url))
        number, client_nonce = f"{next(self._uses):08x}", secrets.token_hex(8)
        secret = self._hash(user, realm, password)
        if self._algorithm.endswith("-SESS"):
            secret = self._hash(secret, nonce, client_nonce)
        protection = (number, client_nonce, "auth") if "qop" in given else ()
        response = self._hash(secret, nonce, *protection, self._hash(request.method, uri))

        quoted = {"username": user, "realm": realm, "nonce": nonce, "uri": uri, "response": response}
        bare = {"algorithm": given["algorithm"]} if "algorithm" in given else {}
        if "opaque" in given:
            quoted["opaque"] = given["opaque"]
        if protection:
            quoted["cnonce"], bare["qop"], bare["nc"] = client_nonce, "auth", number
        if given.get("userhash", "").lower() == "true":
            quoted["username"], bare["userhash"] = self._hash(user, realm), "true"
        fields = {
            name: '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"' for name, text in quoted.items()
        } | bare
        return _with_header(request, "authorization", "Digest " + ", ".join(map("=".join, fields.items())))

    def _hash(self, *parts: str) -> str:
        name = _HASHES[self._algorithm.removesuffix("-SESS")]
        return hashlib.new(name, ":".join(parts).encode("latin-1"), usedforsecurity=False).hexdigest()


def _challenge_in(response: Response) -> _Challenge | None:
    """The first Digest challenge that can be answered. A site lists the one that it prefers first."""
    schemes: list[tuple[str, dict[str, str]]] = []
    for part in _PART.finditer(response.headers.get("WWW-Authenticate", "")):
        name, quoted, bare = part[1].lower(), part[2], part[3]
        if quoted is None and bare is None:
            schemes.append((name, {}))
        elif schemes:
            schemes[-1][1][name] = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
    challenges = (_Challenge(parameters) for scheme, parameters in schemes if scheme == "digest")
    return next((challenge for challenge in challenges if challenge.is_supported), None)


def _basic_login(request: HttpRequest) -> str | None:
    """The USER:PASSWORD that the request carries. So Digest reaches no origin that Basic would not."""
    scheme, _, encoded = _header(request, "authorization").partition(" ")
    try:
        return b64decode(encoded).decode("latin-1") if scheme.lower() == "basic" else None
    except ValueError:
        return None


def _with_cookies_of(response: Response, request: HttpRequest) -> HttpRequest:
    """Some sites keep the nonce in a session cookie that comes with the challenge."""
    now = time.time()
    cookies = cookie_header(received_cookies(response, now), request.url, now)
    return (
        _with_header(request, "cookie", overridden(_header(request, "cookie"), cookies))
        if cookies
        else request
    )


def _header(request: HttpRequest, name: str) -> str:
    return next((value for key, value in request.headers.items() if key.lower() == name), "")


def _with_header(request: HttpRequest, name: str, value: str) -> HttpRequest:
    others = {key: text for key, text in request.headers.items() if key.lower() != name}
    return replace(request, headers=others | {name.title(): value})
