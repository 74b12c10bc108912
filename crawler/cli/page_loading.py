"""Loads the single page that `parse` and `shell` work on, from a file or from the web. It needs no Redis."""

from pathlib import Path
from urllib.parse import quote

from crawler.cli.output import print_stderr
from crawler.engine.one_page import fetch_page, read_page
from crawler.model.urls import parse_url
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.spiders.seeds.typed_urls import typed_seed


def load_page(source: str, saved_page_url: str | None, options: Options) -> Page:
    path = Path(source)
    looks_like_path = source.startswith((".", "/")) or (
        "/" not in source and path.suffix in (".html", ".htm")
    )
    if "://" not in source and (looks_like_path or path.is_file()):
        url = saved_page_url or f"http://localhost/{quote(bytes(Path(path.name)))}"
        return read_page(path, parse_url(url), options)
    page = fetch_page(typed_seed(source), options)
    print_stderr(f"{page.url}: status {page.status}, {page.media_type}, {len(page.body):,} bytes")
    return page
