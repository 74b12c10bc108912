"""A route behind Digest authentication."""

import hashlib
from itertools import count
from urllib.request import parse_http_list, parse_keqv_list

from tests.support.server import Reply

_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


def behind_digest(route, login="ann:secret", *, algorithm="MD5", qop="auth", single_use=False, before=""):
    """It refuses a nonce count that it has seen, and with `single_use`, a nonce that it has seen."""
    numbers, nonces, used = count(), set(), set()
    user, _, password = login.partition(":")

    def digest(*parts):
        return hashlib.new(_HASHES[algorithm.removesuffix("-sess")], ":".join(parts).encode()).hexdigest()

    def is_right(hit):
        scheme, _, rest = hit.headers.get("authorization", "").encode("latin-1").decode().partition(" ")
        if scheme != "Digest":
            return False
        given = parse_keqv_list(parse_http_list(rest))
        nonce, use = given["nonce"], (given["nonce"], single_use or given.get("nc", hit.time))
        if nonce not in nonces or use in used or (given["username"], given["opaque"]) != (user, "o"):
            return False
        used.add(use)
        secret = digest(user, "the shop, inside", password)
        if algorithm.endswith("-sess"):
            secret = digest(secret, nonce, given["cnonce"])
        middle = (given["nc"], given["cnonce"], "auth") if qop else ()
        return given["response"] == digest(secret, nonce, *middle, digest(hit.method, hit.target))

    def answer(hit):
        if is_right(hit):
            return route
        nonces.add(nonce := f"n/{next(numbers)}==")
        challenge = f'Digest realm="the shop, inside", nonce="{nonce}", opaque="o", algorithm={algorithm}'
        challenge += f', qop="{qop}"' if qop else ""
        return Reply(status=401, headers=[f"WWW-Authenticate: {before}{challenge}"])

    return answer
