"""Signing and posting one event, as Standard Webhooks specifies. No message quotes the URL or the answer."""

import base64
import hmac
import os
import time
from urllib.parse import urlsplit

import requests

from crawler.errors import Unavailable, UsageError
from crawler.export.quiet_logs import without_url_logs
from crawler.export.webhook.events import Event
from crawler.model.urls import resolve
from crawler.version import VERSION

CONNECT_SECONDS, ANSWER_SECONDS = 5, 30
_SECRET_PREFIX = "whsec_"
_MIN_KEY_BYTES = 16
_MAX_RETRY_AFTER_SECONDS = 3600


class NotAccepted(Unavailable):
    def __init__(self, message: str, status: int, retry_after: float) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


def shown(url: str) -> str:
    """Only the origin, since many services put their token in the path."""
    # With "/", "?" or "#" in a password, the start of that password would be taken for the port.
    if not (resolved := resolve(url)) or url != url.strip():
        raise UsageError(
            'a webhook must look like https://HOST/PATH, with any "/", "?" or "#" in its password escaped'
        )
    parts = urlsplit(resolved)
    return f"{parts.scheme}://{parts.netloc}{'/...' if parts.path.strip('/') or parts.query else ''}"


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(os.urandom(32)).decode()


def key_of(secret: str) -> bytes:
    text = secret.strip().removeprefix(_SECRET_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        raise UsageError(
            f'the webhook secret must be "{_SECRET_PREFIX}" and {_MIN_KEY_BYTES} or more bytes in base64; '
            f"make one with: echo {_SECRET_PREFIX}$(openssl rand -base64 32)"
        )
    return key


def post(session: requests.Session, url: str, secret: str, event: Event) -> None:
    """Return once the receiver has answered with a 2xx."""
    body, timestamp = event.body.encode(), str(int(time.time()))
    signature = hmac.digest(key_of(secret), f"{event.id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "webhook-id": event.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    post_json(session, url, body, headers)


def post_json(session: requests.Session, url: str, body: bytes, headers: dict[str, str]) -> None:
    headers = {"Content-Type": "application/json", "User-Agent": f"crawlery/{VERSION}"} | headers
    try:
        # A redirect would turn the POST into a GET, or take the items to another host.
        with (
            without_url_logs(),
            session.post(
                url,
                body,
                headers=headers,
                timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            # Reading a short answer keeps the connection for the next event.
            if (length := response.headers.get("Content-Length", "")).isdecimal() and len(length) < 4:
                _ = response.content
    except (OSError, ValueError) as error:
        raise Unavailable(f"cannot post to {shown(url)}: {_cause_of(error)}") from None
    if not 200 <= (status := response.status_code) < 300:
        wait = response.headers.get("Retry-After", "")
        retry_after = min(float(wait), _MAX_RETRY_AFTER_SECONDS) if wait.isdecimal() else 0
        advice = "; give the URL that it redirects to" if response.is_redirect else ""
        raise NotAccepted(f"{shown(url)} answered with the status {status}{advice}", status, retry_after)


def _cause_of(error: BaseException) -> str:
    """The messages of requests and urllib3 quote the URL, so this gives that of the error beneath them."""
    if isinstance(error, requests.Timeout):
        return "it does not answer"
    while beneath := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        error = beneath
    return getattr(error, "strerror", None) or f"the connection failed with {type(error).__name__}"
