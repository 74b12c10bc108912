"""A crawl as data: what to fetch, with which options, and what is wanted of its results."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from crawler.errors import UsageError
from crawler.options import declarations, flag, option, validate_options
from crawler.runtime.variables import secret_options

Text = str | os.PathLike[str]
OneOrMore = Text | Sequence[Text] | None


# fmt: off
@dataclass(frozen=True)
class Checks:
    """A run stores these. A check that is None was not given."""

    min_items: int | None = option(None, int, "N", "Checks", "Hold the run back if it has fewer items.")
    max_failed: int | None = option(None, int, "N", "Checks", "Hold the run back if more pages failed.")
    strict: bool | None = option(None, bool, "", "Checks",
        "Hold back a run that looks broken or misses a check: exit with 3, and replace nothing. Default: on")
    # fmt: on

    def __post_init__(self) -> None:
        for name, declared in declarations(Checks).items():
            declared.validate(getattr(self, name), flag(name))

    @property
    def holds_back(self) -> bool:
        return self.strict is not False

    def to_json(self, earlier: str = "") -> str:
        """`earlier` has a run's stored checks, as JSON. Each of those stays unless it is given again."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return json.dumps(json.loads(earlier or "{}") | given, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Checks":
        return cls(**json.loads(text or "{}"))


@dataclass(frozen=True)
class Definition:
    # URLs, and at most one spider.
    targets: Sequence[str] = ()
    seed_files: Sequence[str] = ()
    # For the spider's `start`.
    arguments: Mapping[str, str] = field(default_factory=dict)
    # The crawl options that were given, already validated.
    options: dict[str, Any] = field(default_factory=dict)
    # By default it is made from the targets.
    name: str | None = None
    outputs: Sequence[str] = field(default=(), repr=False)
    mirror: str | None = None
    checks: Checks = field(default_factory=Checks)
    # Apprise URLs, and whether they are told of changes too.
    notify: Sequence[str] = field(default=(), repr=False)
    tells_changes: bool = False
    # The fields in which a difference is no change.
    ignore: Sequence[str] = ()
    webhook_secret: str | None = field(default=None, repr=False)
    # Further seeds. Unlike a target, none of these is ever taken for a file.
    urls: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        target: OneOrMore = (),
        *,
        name: str | None = None,
        seeds: OneOrMore = None,
        arguments: Mapping[str, str] | None = None,
        output: OneOrMore = None,
        mirror: Text | None = None,
        notify: OneOrMore = None,
        notify_on: str | None = None,
        ignore: OneOrMore = None,
        webhook_secret: str | None = None,
        **keywords: Any,
    ) -> "Definition":
        """`keywords` are checks and crawl options. The environment gives any secrets that they lack."""
        if not isinstance(arguments or {}, Mapping):
            raise UsageError('a crawl takes its arguments as a dict, like arguments={"size": "m"}')
        if notify_on not in (None, "broken", "changed"):
            raise UsageError('--notify-on must be "broken" or "changed"')
        if notify_on and not notify:
            raise UsageError("--notify-on needs a --notify URL")
        checks = Checks(**take_keywords(keywords, Checks))
        options = with_secrets(keywords) | ({"assets": True} if mirror else {})
        return cls(
            as_strings(target, "a target"),
            as_strings(seeds, "seeds"),
            dict(arguments or {}),
            options,
            name,
            as_strings(output, "output"),
            os.fspath(mirror) if mirror else None,
            checks,
            as_strings(notify, "notify"),
            notify_on == "changed",
            as_strings(ignore, "ignore"),
            webhook_secret,
        )


def with_secrets(options: Mapping[str, object]) -> dict[str, Any]:
    return secret_options(options) | validate_options(options)


def take_keywords(keywords: dict[str, Any], declaring: type) -> dict[str, Any]:
    """Remove and return the keywords that are options of this dataclass."""
    return {name: keywords.pop(name) for name in declarations(declaring) if name in keywords}


def as_strings(given: OneOrMore, label: str) -> list[str]:
    values = [given] if isinstance(given, str | os.PathLike) else given or []
    if not isinstance(values, Sequence) or not all(isinstance(value, str | os.PathLike) for value in values):
        raise UsageError(f"{label} must be text or a path, or a list of those")
    return [os.fspath(value) for value in values]
