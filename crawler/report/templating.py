"""The Jinja environment of the report and the console. It escapes every value, so text stays text."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from crawler.model.health import describe_differing_duplicates
from crawler.report.chart import area_chart, progress_chart
from crawler.wording import format_duration, pluralize, printable

_TEMPLATES = Path(__file__).with_name("templates")
BASE_STYLE = (_TEMPLATES / "base.css").read_text(encoding="utf-8")


def make_environment(*further_folders: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([*further_folders, _TEMPLATES]),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "plural": pluralize,
        "duration": format_duration,
        "short": shortened,
        "utc": lambda seconds: datetime.fromtimestamp(seconds, UTC),
    }
    environment.tests["web_url"] = is_web_url
    environment.globals |= {
        "area_chart": area_chart,
        "progress_chart": progress_chart,
        "describe_differing_duplicates": describe_differing_duplicates,
    }
    return environment


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def shortened(text: str, length: int = 300) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def is_web_url(value: object) -> bool:
    """Only such a URL may be a link, since one like "javascript:…" would run."""
    return isinstance(value, str) and value.startswith(("http://", "https://"))
