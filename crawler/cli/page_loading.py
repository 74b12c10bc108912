"""Loads the single page that `parse` and `shell` work on, from a file or from the web. It needs no Redis."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from crawler.cli.output import print_stderr
from crawler.engine.one_page import fetch_page, read_file
from crawler.model.urls import parse_url
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.spiders.seeds import typed_seed


def load_page(source: str, saved_page_url: str | None, options: Options) -> Page:
    path = Path(source)
    looks_like_path = source.startswith((".", "/")) or (
        "/" not in source and path.suffix in (".html", ".htm")
    )
    if "://" not in source and (looks_like_path or path.is_file()):
        url = saved_page_url or f"http://localhost/{quote(bytes(Path(path.name)))}"
        response = read_file(path, parse_url(url), options)
    else:
        # A crawl would fail an error page without parsing it, but here the user wants to inspect it.
        response = fetch_page(typed_seed(source), replace(options, parse_status=tuple(range(400, 600))))
        size = f"{len(response.body):,} bytes"
        print_stderr(f"{response.url}: status {response.status}, {response.media_type}, {size}")
    return Page(response, options, seed=response.url)
