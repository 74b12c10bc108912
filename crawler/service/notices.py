"""Sending a notice through Apprise."""

import logging
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from crawler.errors import Unavailable, UsageError, require_extra
from crawler.export.quiet_logs import without_url_logs
from crawler.runtime.variables import expand
from crawler.wording import one_line, printable, truncate

# Discord takes 2,000 characters.
_MAX_BODY, _MAX_LINE = 1800, 400
# What some service reads as a mention, a link, a tag or emphasis. A look-alike takes its place.
_MARKUP = re.compile(
    r"[@<*`~\\|]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|(?<![^\W_])#|&(?=#?\w+;)|^[>+=-]|\[(?=\[|/?\w+[\]=])"
)
_LOOK_ALIKES = str.maketrans("@<*`~\\|_]#&>+=-[", "＠‹∗ˋ∼∖∣＿］＃＆›＋＝‐［")


class Notice(NamedTuple):
    # One of Apprise's: "info", "success", "warning" or "failure".
    level: str
    title: str
    body: str


def notice(level: str, title: str, details: Iterable[str], advice: Iterable[str] = ()) -> Notice:
    """`details` may quote pages, and are cut to fit. `title` and `advice` are our own words."""
    ending, lines = list(advice), []
    room = _MAX_BODY - sum(map(len, ending))
    for line in map(as_plain_text, details):
        if (room := room - len(line) - 1) < 0:
            lines.append("...")
            break
        lines.append(line)
    return Notice(level, title, "\n".join([*lines, *ending]) or title)


def as_plain_text(text: str) -> str:
    line = truncate(printable(one_line(text)), _MAX_LINE)
    return _MARKUP.sub(lambda match: match[0].translate(_LOOK_ALIKES), line)


def shown(url: str) -> str:
    """Only the service's name, since any part of its URL may be a token. A bad URL is refused."""
    return f"notices by {_service(url)[0].service_name}"


def send(url: str, notice: Notice) -> None:
    with without_url_logs():
        is_sent = _service(url).notify(
            notice.body, notice.title, notify_type=notice.level, body_format="text"
        )
    if not is_sent:
        raise Unavailable(f"{shown(url)} cannot be sent; try their URL with: apprise -vv -b test URL")


def _service(url: str) -> Any:
    require_extra("server", "apprise", "--notify")
    # This is slow to import.
    from apprise import Apprise

    # Its log quotes URLs and the answers of services.
    logger = logging.getLogger("apprise")
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    # In a list, a URL is not split at its commas and spaces.
    if not url.strip() or not (service := Apprise()).add([expand(url.strip())]):
        problem = "is not one that Apprise knows" if url.strip() else "is empty"
        raise UsageError(
            f"the URL of --notify {problem}; give one like https://hooks.slack.com/services/..., "
            "mailtos://USER:PASSWORD@HOST or json://HOST/PATH"
        )
    return service
