"""Keeping an output that a caller of the server has set away from private addresses, at each write."""

import io
import re
from typing import Any

import requests
from requests.adapters import BaseAdapter

from crawler.errors import PageError, Unavailable
from crawler.export.webhook.posting import ANSWER_SECONDS
from crawler.http.addresses import is_public
from crawler.http.dns import RESOLVER
from crawler.http.downloader import HttpDownloader
from crawler.model.delivery import Destination, Kind
from crawler.model.download import HttpRequest
from crawler.model.urls import resolve
from crawler.options import DEFAULTS
from crawler.reasons import Reason

# It has a password, so that libpq reads none from this machine, and no setting that names a host or a file.
POSTGRES_URL = re.compile(
    r"postgres(?:ql)?://[\w.-]+:[^@/?#\s]+@(?P<host>\w[\w.-]*|\[[\da-f:.]+\])(?::\d{1,5})?/[\w.-]+"
    r"\?(?:(?:table|live|sslmode)=[\w-]+&)*(?:table|live|sslmode)=[\w-]+",
    re.ASCII | re.IGNORECASE,
)
_LOOKUP_SECONDS = 10
_IS_PRIVATE = "it is not on the public internet, and the server has no --allow-private"


def target_of(destination: Destination) -> str:
    """A table's URL gets the very address that was checked, so its name cannot lead elsewhere meanwhile."""
    if destination.kind != Kind.TABLE or destination.allow_private or not destination.is_from_caller:
        return destination.target
    match = POSTGRES_URL.fullmatch(destination.target)
    assert match
    try:
        addresses = RESOLVER.addresses(match["host"].strip("[]"), _LOOKUP_SECONDS)
    except PageError as error:
        raise Unavailable(f"cannot write {destination.shown}: {error.detail}") from None
    if not (address := next(filter(is_public, addresses), None)):
        raise Unavailable(f"cannot write {destination.shown}: {_IS_PRIVATE}")
    return f"{destination.target}&hostaddr={address}"


def session_for(destination: Destination) -> requests.Session:
    session = requests.Session()
    if destination.is_from_caller:
        # Otherwise a password in this machine's .netrc would be sent along.
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _GuardedAdapter(destination.allow_private))
    return session


class _GuardedAdapter(BaseAdapter):
    """Posts through the crawler's own downloader, which has the address guard."""

    def __init__(self, allow_private: bool) -> None:
        self._allow_private, self._http = allow_private, HttpDownloader(DEFAULTS)

    def send(self, request: Any, *_: Any, **__: Any) -> requests.Response:
        url, headers = resolve(request.url) or "", dict(request.headers)
        try:
            answer = self._http.fetch(
                HttpRequest(url, "POST", headers, request.body, self._allow_private, truncate_at=1000),
                ANSWER_SECONDS,
            )
        except PageError as error:
            raise OSError(0, _IS_PRIVATE if error.reason == Reason.PRIVATE_ADDRESS else str(error)) from None
        response = requests.Response()
        response.status_code, response.raw, response.request = answer.status, io.BytesIO(), request
        response.url = request.url
        response.headers.update(answer.headers)
        return response

    def close(self) -> None:
        self._http.close()
