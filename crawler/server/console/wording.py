"""The service's words, for people who have never seen the command line."""

import re
from http.client import responses

from crawler.options import DECLARED
from crawler.reasons import Reason

_LABELS = {
    "archive": "Keep the pages",
    "exclude": "Leave out addresses that match",
    "http2": "HTTP/2",
    "include": "Follow only addresses that match",
    "item_key": "Field that identifies an item",
    "login": "Password",
    "login_url": "Login page",
    "max_pages": "Most pages",
    "notify": "Send notices to",
    "rate": "Requests a second",
    "render": "Run the site's scripts",
}
_FLAG = re.compile(r"(?<![\w/=-])--([a-z][a-z0-9-]*)")
_OPTION = re.compile(r'^(?:options|tune): (with this key, )?(?:the )?(?:option )?"(\w+)"')
# Advice that only the command line can follow.
_ADVICE = re.compile(
    r"[;.,] (?:or |If a script adds it, give )--render.*|; give (?:an example with --field|--from|--run).*"
    r"|; name the field that tells them apart with --key FIELD| --from \d+ compares with.*"
)
_REASONS: dict[str, str] = {
    Reason.CHANGES_SITE: "The link would change something",
    Reason.CONNECTION: "No connection",
    Reason.DECLINED: "The spider declined it",
    Reason.DNS: "Unknown host",
    Reason.DROPPED: "Dropped by hand",
    Reason.EXCLUDED: "Matches a pattern to leave out",
    Reason.LOGS_OUT: "The link would log out",
    Reason.NO_HTTPS: "No HTTPS, so tried over HTTP",
    Reason.NOT_INCLUDED: "Matches no pattern to follow",
    Reason.OUT_OF_SCOPE: "Outside the crawled site",
    Reason.PARSER_ERROR: "The spider could not read the page",
    Reason.ROBOTS: "Forbidden by robots.txt",
    Reason.ROBOTS_UNREACHABLE: "The site could not be reached",
    Reason.TLS: "Bad certificate",
    Reason.TOO_DEEP: "Too many links from the start",
    Reason.TRAP: "Part of an endless series of pages",
}


def label_of(option: str) -> str:
    return _LABELS.get(option) or option.replace("_", " ").capitalize()


def plain(message: str) -> str:
    """A message as a sentence, with the form's labels in place of flags."""

    def for_flag(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return (
            f"“{label_of(name)}”"
            if name in DECLARED or name in ("min_items", "max_failed", "notify", "timezone")
            else flag[0]
        )

    message = message.replace("by `crawlery tune`", "by hand")
    message = message.replace(
        "(nothing to repeat at position 0)", "(for every address that ends in .pdf, write \\.pdf$)"
    )
    text = _OPTION.sub(lambda option: f"{option[1] or ''}“{label_of(option[2])}”", message)
    text = _FLAG.sub(for_flag, _ADVICE.sub("", text)).replace("`", "")
    if re.match(r"[a-z]+[ ,]", text):
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "?", "!")) else f"{text}."


def selector_in_words(name: str) -> str:
    """`name` is where a spec has the selector, such as "pages.product.fields.price"."""
    if field := re.search(r"\.(?:fields|pass)\.(.+)", name):
        return f"The field “{field[1]}”"
    if other := re.match(r"pages\.(.+?)\.(follow|rows)", name):
        return f"{'Links' if other[2] == 'follow' else 'The entries'} on pages of the type “{other[1]}”"
    return name


def option_named_in(message: str) -> str | None:
    names = (flag.replace("-", "_") for flag in _FLAG.findall(message))
    return next((name for name in names if name in DECLARED), None)


def reason_in_words(reason: str) -> str:
    if status := re.fullmatch(r"http_(\d{1,4})", reason):
        return f"{status[1]} {responses.get(int(status[1]), '')}".strip()
    return _REASONS.get(reason) or reason.replace("_", " ").capitalize()
