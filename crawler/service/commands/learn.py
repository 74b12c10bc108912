"""Writing a spec from a page. This is a command of the feature `learning`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError, PageError, UsageError
from crawler.features.learning import learn as learning
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.spec_files import spec_for
from crawler.options import SECRET, flag
from crawler.service.definition import Text, as_strings, with_secrets
from crawler.service.single_page import PageLoader
from crawler.service.spec_saving import save_spec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LearnedSpec:
    text: str
    # What it gives on the page.
    items: list[dict[str, object]]
    # The selector of the link to the next page.
    next: str | None
    # False for a saved page whose URL is not known.
    has_start: bool


def learn(
    source: Text,
    fields: Mapping[str, str | Sequence[str]] | None = None,
    *,
    output: Text | None = None,
    url: str | None = None,
    **options: Any,
) -> LearnedSpec:
    """Make a spec from example values on a page or, without `fields`, from the page's repeated records."""
    if output and Path(output).suffix.lower() != ".toml":
        raise UsageError(f"a spec's name must end in .toml, and {output} does not")
    options = with_secrets(options)
    page = PageLoader(None, options).load(str(source), url)
    if page.status >= 300 or not page.is_html:
        raise CrawleryError(
            f"{page.url} is not a web page to learn from: status {page.status}, {page.media_type}"
        )
    try:
        learned = learning.learn(
            page, {name: as_strings(given, name) for name, given in (fields or {}).items()}
        )
    except PageError as error:
        raise CrawleryError(f"{page.url}: {error}") from None
    start = page.url if url or not Path(source).is_file() else None
    text = spec_for(learned, start, {name: value for name, value in options.items() if name not in SECRET})
    if secrets := [flag(name) for name in options if name in SECRET]:
        log.warning("%s may be secret and is not in the spec; give it to `run` again", ", ".join(secrets))
    if output:
        save_spec(Path(output), text)
    rows = Scope(page).rows(learned.rows) if learned.rows else [Scope(page)]
    items = [{name: row.read(field) for name, field in learned.fields.items()} for row in rows]
    return LearnedSpec(text, items, learned.next, bool(start))
