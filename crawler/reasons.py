"""Why a request ended as it did, or why a link was not followed.

Users see these words, and they are stored in Redis and in the result store, so none may ever change.
"""

from enum import StrEnum, auto


class Reason(StrEnum):
    """Each member's value is its name in lower case. For HTTP error statuses, see `http_reason`."""

    # The request failed.
    TIMEOUT = auto()
    CONNECTION = auto()
    DNS = auto()
    CUT_OFF = auto()
    PROXY = auto()
    RETRY_REQUESTED = auto()
    BROWSER_CRASHED = auto()
    LEASE_LOST = auto()
    LOCAL_FAULT = auto()
    ROBOTS_UNREACHABLE = auto()
    HOST_DOWN = auto()
    TLS = auto()
    PRIVATE_ADDRESS = auto()
    BAD_REQUEST = auto()
    BAD_RESPONSE = auto()
    BAD_ENCODING = auto()
    BAD_REDIRECT = auto()
    REDIRECT_LOOP = auto()
    TOO_MANY_REDIRECTS = auto()
    BAD_SITEMAP = auto()
    BAD_XML = auto()
    TOO_LARGE = auto()
    MARKUP_TOO_COMPLEX = auto()
    TOO_MANY_LINKS = auto()
    ITEM_TOO_LARGE = auto()
    TOO_COSTLY = auto()
    MISSING_FIELD = auto()
    PARSER_ERROR = auto()
    CRASHED = auto()
    SESSION_EXPIRED = auto()
    BLOCKED = auto()
    LOGIN_FAILED = auto()
    BAD_DOCUMENT = auto()
    FORM_UNCONFIRMED = auto()
    INTERNAL_ERROR = auto()
    PIPELINE_ERROR = auto()
    UNSUPPORTED = auto()
    # An audit lists these among the failures, although they are about links and not requests.
    MISSING_ANCHOR = auto()
    MALFORMED_LINK = auto()

    # The request was skipped.
    ROBOTS = auto()
    REVOKED = auto()
    HOST_DROPPED = auto()
    DROPPED = auto()
    NO_HTTPS = auto()
    NO_SITEMAP = auto()
    NOT_ARCHIVED = auto()
    TRAP = auto()
    SPIDER_CLOSED = auto()
    UNCHECKED = auto()

    # The request is done, but was not an ordinary page.
    REDIRECT = auto()
    SITEMAP = auto()
    FILE = auto()
    ASSET = auto()
    DUPLICATE = auto()
    NOINDEX = auto()
    NOFOLLOW = auto()
    UNREAD_DOCUMENT = auto()
    CUT_SHORT = auto()

    # The link was not followed, so it never became a request. Or a redirect ended on such a page, or the
    # options changed while its request was queued.
    OUT_OF_SCOPE = auto()
    EXCLUDED = auto()
    NOT_INCLUDED = auto()
    DECLINED = auto()
    TOO_DEEP = auto()
    HOST_FULL = auto()
    DOMAIN_FULL = auto()
    QUEUE_FULL = auto()
    URL_TOO_LONG = auto()
    REPEATING_PATH = auto()
    LOGS_OUT = auto()
    CHANGES_SITE = auto()


def http_reason(status: int) -> str:
    """The reason for a request that failed with this status, such as "http_404"."""
    return f"http_{status}"
