"""Who a caller is. The operator's key is from the environment or the state folder, and makes further keys."""

import hmac
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from crawler.errors import Forbidden, NotFound, UsageError
from crawler.runtime.kept_secrets import kept_secret
from crawler.runtime.settings import Settings
from crawler.runtime.variables import read_variable
from crawler.store.callers import keys
from crawler.store.callers.keys import StoredKey
from crawler.store.store import Store

__all__ = ["OPERATOR", "Caller", "Keys", "StoredKey", "operator_key"]

KEY_VARIABLE = "CRAWLERY_API_KEY"
DEFAULT_MAX_PAGES, DEFAULT_MAX_CRAWLS = 10_000, 5
SESSION_SECONDS = 7 * 86_400
_SHORTEST_KEY_ON_A_NETWORK = 16


@dataclass(frozen=True)
class Caller:
    id: str
    read_only: bool = False
    # See `StoredKey`. The operator has no limits.
    max_pages: int | None = None
    max_crawls: int | None = None

    @property
    def is_operator(self) -> bool:
        return self == OPERATOR

    def require_writing(self) -> None:
        if self.read_only:
            raise Forbidden("this key is read-only, so it cannot change a crawl or fetch a page")

    def require_operator(self, what: str) -> None:
        if not self.is_operator:
            raise Forbidden(f"only the operator's key may {what}")


OPERATOR = Caller("operator")


def operator_key(settings: Settings, *, is_on_loopback: bool) -> tuple[str, Path | None]:
    """The key, and its file unless it is from the environment."""
    key, path = read_variable(KEY_VARIABLE).strip(), None
    if not key:
        key = kept_secret(path := settings.state / "api-key", _new_key, KEY_VARIABLE)
    if not (key.isascii() and key.isprintable() and key.split() == [key]):
        raise UsageError(f"the key in {path or '$' + KEY_VARIABLE} must be one word of ASCII characters")
    if len(key) < _SHORTEST_KEY_ON_A_NETWORK and not is_on_loopback:
        raise UsageError(
            f"other machines could guess the key in {path or '$' + KEY_VARIABLE}, since it has fewer than "
            f"{_SHORTEST_KEY_ON_A_NETWORK} characters; make one with: openssl rand -hex 24"
        )
    return key, path


def _new_key() -> str:
    return f"crawlery-{secrets.token_hex(24)}"


def _digest(key: str) -> str:
    # Keys are long and random, so a slow hash would add nothing.
    return sha256(key.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, store: Store, operator_key: str) -> None:
        self._store, self._operator_key = store, operator_key

    def is_operator_key(self, key: str) -> bool:
        """Unlike the other methods, this needs no store."""
        return hmac.compare_digest(_digest(key), _digest(self._operator_key))

    def caller_with(self, key: str) -> Caller | None:
        return (
            OPERATOR if self.is_operator_key(key) else _caller_of(keys.with_digest(self._store, _digest(key)))
        )

    def caller_with_id(self, id: str) -> Caller | None:
        return OPERATOR if id == OPERATOR.id else _caller_of(keys.with_id(self._store, id))

    def new_session(self, caller: Caller) -> str:
        """A token for a browser's cookie. It ends with its key, and when the operator's key changes."""
        return self._signed(f"{caller.id}.{time.time() + SESSION_SECONDS:.0f}")

    def caller_in_session(self, token: str) -> Caller | None:
        with suppress(ValueError):
            id, ends_at, signature = token.split(".")
            is_ours = self.is_signed("session", f"{id}.{ends_at}", signature)
            return self.caller_with_id(id) if is_ours and int(ends_at) > time.time() else None
        return None

    def _signed(self, text: str) -> str:
        return f"{text}.{self.signature('session', text)}"

    def signature(self, purpose: str, text: str) -> str:
        """Every server that has the operator's key gives the same, and no caller can work it out."""
        message = f"{purpose} {text}".encode(errors="replace")
        return hmac.digest(self._operator_key.encode(), message, "sha256").hex()

    def is_signed(self, purpose: str, text: str, signature: str) -> bool:
        return hmac.compare_digest(_digest(signature), _digest(self.signature(purpose, text)))

    def create(
        self, caller: Caller, name: str, *, read_only: bool, max_pages: int, max_crawls: int
    ) -> tuple[StoredKey, str]:
        """The key itself is returned only here."""
        caller.require_operator("make keys")
        stored, key = (
            StoredKey(os.urandom(6).hex(), name, read_only, max_pages, max_crawls, time.time()),
            _new_key(),
        )
        keys.add(self._store, stored, _digest(key))
        return stored, key

    def listed(self, caller: Caller) -> list[StoredKey]:
        caller.require_operator("list keys")
        return keys.all_keys(self._store)

    def revoke(self, caller: Caller, id: str) -> None:
        """Its crawls stay, and only the operator can change them then."""
        caller.require_operator("revoke keys")
        if not keys.delete(self._store, id):
            raise NotFound("there is no key with that id")


def _caller_of(key: StoredKey | None) -> Caller | None:
    return Caller(key.id, key.read_only, key.max_pages, key.max_crawls) if key else None
