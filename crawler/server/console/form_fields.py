"""The form of a crawl: reading what was typed, and filling it in from a definition."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from crawler.errors import UsageError, about_field
from crawler.options import DECLARED, SECRET, Declaration, Options, declarations
from crawler.server.console.calls import Fields
from crawler.server.console.wording import label_of
from crawler.service.callers.allowed_options import FOR_ANY_KEY, FOR_THE_OPERATOR
from crawler.service.callers.defining import CrawlRequest, ShownDefinition
from crawler.service.console.editing import Edit, Timing
from crawler.service.console.pasted_cookies import cookie_header
from crawler.service.definition import Checks
from crawler.service.queries.job_figures import ScheduleStatus
from crawler.spiders.seeds.typed_urls import typed_seed


@dataclass(frozen=True)
class Job:
    title: str
    description: str
    options: Mapping[str, object]


JOBS = {
    "pages": Job(
        "Pages as Markdown",
        "The main text of every page, for reading, search or a model.",
        {"content": "markdown"},
    ),
    "products": Job(
        "Products", "Name, price, code and pictures from a shop, with no set-up.", {"extract": "product"}
    ),
    "articles": Job(
        "Articles", "Title, author, date and text from a blog or a news site.", {"extract": "article"}
    ),
    "fields": Job("Chosen fields", "Click the values that you want on a page, and name them.", {}),
    "audit": Job("Link audit", "Broken links, pictures and anchors, and where they are.", {"audit": True}),
    "mirror": Job("Mirror", "A copy of the site that works from your disk.", {"assets": True}),
    "spider": Job("A spider", "One that is installed on the server.", {}),
    # This is offered only for a crawl that has it, as one from the API may.
    "titles": Job("Titles of pages", "The address, title and description of every page.", {}),
}
SCHEDULES = {
    "0 * * * *": "Every hour",
    "0 3 * * *": "Every night at 03:00",
    "0 3 * * 1": "Every Monday at 03:00",
}
USUAL_OPTIONS = ("max_pages", "rate", "include", "exclude", "render", "item_key", "archive")
# The section for logging in stands for these.
_LOGIN_OPTIONS = ("auth", "login", "login_url")
CHECKS = declarations(Checks)


def offered_options(*, is_operator: bool) -> list[Declaration]:
    allowed = {*FOR_ANY_KEY, *(FOR_THE_OPERATOR if is_operator else ())} - {*_LOGIN_OPTIONS}
    return [declared for name, declared in DECLARED.items() if name in allowed]


def is_checkbox(declared: Declaration) -> bool:
    return declared.kind is bool and not declared.choices


def as_typed(value: object) -> str:
    """An option's value as its field holds it."""
    if isinstance(value, list | tuple):
        return "\n".join(map(as_typed, value))
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_request(fields: Fields, server: Options, *, is_operator: bool) -> CrawlRequest:
    job_name = fields.get("job", "")
    with about_field("job"):
        if job_name not in JOBS:
            raise UsageError("choose what to get from the site")
    urls, spec = _lines(fields, "urls"), fields.get("spec", "").replace("\r\n", "\n")
    if job_name not in ("spider", "fields"):
        _require(urls, "urls", "enter the address of a site or a page, like example.com")
    options = {**JOBS[job_name].options, **_options(fields, server, is_operator)}
    login = _login(fields, urls)
    options |= login | (
        {"header": [*_lines(fields, "header"), *login["header"]]} if "header" in login else {}
    )
    checks = {name: _value(fields, CHECKS[name]) for name in ("min_items", "max_failed")}
    for name, value in checks.items():
        with about_field(name):
            CHECKS[name].validate(value, f"“{label_of(name)}”")
    return CrawlRequest(
        urls,
        spec=spec if job_name == "fields" and spec.strip() else None,
        spider=fields.get("spider") if job_name == "spider" else None,
        arguments=dict(_arguments(fields)) if job_name in ("spider", "fields") else {},
        options=options,
        checks=Checks(**checks, strict=None if "strict" in fields else False),
        ignore=_lines(fields, "ignore"),
        outputs=_lines(fields, "outputs"),
        notify=_lines(fields, "notify"),
        tells_changes=fields.get("notify_on") == "changed",
        webhook_secret=fields.get("webhook_secret", "").strip() or None,
    )


def check_is_complete(fields: Fields, request: CrawlRequest) -> None:
    """The picker reads the form too, before it has made a spec."""
    if fields.get("job") == "fields":
        _require(request.spec, "spec", "pick some values first, or write a spec here")
    if fields.get("job") == "spider":
        _require(request.spider, "spider", "choose a spider")


def read_timing(fields: Fields) -> Timing:
    cron = fields.get("schedule", "")
    if cron == "other":
        _require(cron := fields.get("cron", "").strip(), "cron", 'enter the times, like "30 6 * * 1-5"')
    keep = _value(fields, Declaration("keep", None, int, "", "", ""))
    return Timing(cron or None, fields.get("timezone", "").strip() or "UTC", keep)


def read_edit(fields: Fields) -> Edit:
    return Edit(fields.get("version", ""), "keep_login" in fields, fields.getlist("keep_destination"))


def _require(value: object, field: str, message: str) -> None:
    with about_field(field):
        if not value:
            raise UsageError(message)


def _lines(fields: Fields, name: str) -> list[str]:
    return [line.strip() for line in re.split(r"[\r\n]+", fields.get(name, "")) if line.strip()]


def _options(fields: Fields, server: Options, is_operator: bool) -> dict[str, Any]:
    """Only those that were filled in. A checkbox counts if it differs from the server's, or has been set."""
    given_switches = fields.get("given_switches", "").split()
    options: dict[str, Any] = {}
    for declared in offered_options(is_operator=is_operator):
        name = declared.name
        if is_checkbox(declared):
            is_ticked = name in fields
            if is_ticked != getattr(server, name) or name in given_switches:
                options[name] = is_ticked
        elif (value := _value(fields, declared)) not in (None, []):
            options[name] = value
    return options


def _value(fields: Fields, declared: Declaration) -> Any:
    with about_field(declared.name):
        if declared.default == ():
            return [_converted(line, declared) for line in _lines(fields, declared.name)]
        text = fields.get(declared.name, "").strip()
        return _converted(text, declared) if text else None


def _converted(text: str, declared: Declaration) -> object:
    if declared.kind is bool:
        return {"true": True, "false": False}.get(text, text)
    try:
        return declared.kind(text)
    except ValueError:
        wanted = "a whole number, like 1000" if declared.kind is int else "a number, like 0.5"
        raise UsageError(f"“{text[:50]}” is not {wanted}") from None


def _login(fields: Fields, urls: list[str]) -> dict[str, Any]:
    user, password, page = (
        fields.get("user", "").strip(),
        fields.get("password", ""),
        fields.get("login_url", "").strip(),
    )
    options: dict[str, Any] = {}
    _require(password or not user, "password", "enter the password too")
    _require(":" not in user, "user", "a name for logging in cannot have a colon")
    if password and "is_http_auth" in fields:
        options["auth"] = f"{user}:{password}"
    elif password or (page and "keep_login" in fields):
        _require(page or urls, "login_url", "enter the address of the page with the login form")
        with about_field("login_url" if page else "urls"):
            options["login_url"] = typed_seed(page or urls[0]).url
        options |= {"login": f"{user}:{password}"} if password else {}
    if cookies := fields.get("cookies", "").strip():
        _require(urls, "urls", "enter the address of the site that the cookies are for")
        with about_field("cookies"):
            options["header"] = [cookie_header(cookies, urls)]
    return options


def _arguments(fields: Fields) -> Iterator[tuple[str, str]]:
    for line in _lines(fields, "arguments"):
        name, equals, value = line.partition("=")
        _require(
            equals and name.strip(), "arguments", "write each argument as NAME=VALUE, on a line of its own"
        )
        yield name.strip(), value.strip()


def values_of(definition: ShownDefinition, server: Options) -> dict[str, str]:
    """What the form's fields hold when a crawl is edited."""
    options = {name: value for name, value in definition.options.items() if name not in SECRET}
    implied = (name for name, job in JOBS.items() if job.options and job.options.items() <= options.items())
    job = "spider" if definition.spider else "fields" if definition.spec else next(implied, "titles")
    own = {name: value for name, value in options.items() if name not in JOBS[job].options}
    return default_values(server) | {
        **{name: as_typed(value) for name, value in (own | definition.checks).items()},
        "archive": as_typed(options.get("archive", server.archive)),
        # A switch that the crawl has set may overrule its spec, even where it equals the server's.
        "given_switches": " ".join(name for name in own if is_checkbox(DECLARED[name])),
        "job": job,
        "urls": as_typed(definition.urls),
        "spec": definition.spec or "",
        "spider": definition.spider or "",
        "ignore": as_typed(definition.ignore),
    }


def default_values(server: Options) -> dict[str, str]:
    switches = {name: as_typed(getattr(server, name)) for name, one in DECLARED.items() if is_checkbox(one)}
    # Only with the pages can a broken spider be repaired, or an item be shown beside its page.
    return switches | {"job": "pages", "archive": "true", "strict": "true"}


def values_of_schedule(schedule: ScheduleStatus | None) -> dict[str, str]:
    if not schedule:
        return {}
    choice = schedule.cron if schedule.cron in SCHEDULES else "other"
    return {
        "schedule": choice,
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "keep": as_typed(schedule.keep),
    }
