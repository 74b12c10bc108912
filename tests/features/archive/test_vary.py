"""A stored response is revalidated only for a request that would get the same variant."""

from dataclasses import replace

import pytest

from crawler.features.archive.revalidate import RevalidatingDownloader
from crawler.model.capture import Capture, pack_body
from crawler.model.download import HttpRequest
from crawler.options import Options
from tests.support.fetching import downloader_with
from tests.support.server import Reply, html


def varying(vary, header="accept-language", vary_in_304=None):
    """Like many sites, it gives every variant the same ETag."""

    def answer(hit):
        if "if-none-match" in hit.headers:
            return Reply(status=304, headers=[f"Vary: {vary_in_304 or vary}"])
        return html(hit.headers.get(header), "", 'ETag: "1"', *(f"Vary: {name}" for name in vary.split()))

    return answer


def fetch(site, stored, headers, **options):
    """The response, and its capture as the archive would read it back."""
    with downloader_with(**options) as http:
        request = HttpRequest(site.url(), headers=headers, allow_private=True)
        response = RevalidatingDownloader(http, stored, Options(**options)).fetch(request)
    digest, packed = pack_body(response.body)
    kept = [list(pair) for pair in response.headers.items()]
    capture = Capture(1, 1, site.url(), status=200, headers=kept, digest=digest, variant=response.variant)
    return response, Capture.from_json(capture.to_json(), packed)


@pytest.mark.parametrize(
    ("vary", "first", "second", "revalidated"),
    [
        ("Accept-Language", {"Accept-Language": "pt"}, {"Accept-Language": "pt", "X-Other": "1"}, True),
        ("Accept-Encoding accept-language", {"Accept-Language": "pt"}, {}, False),
        ("Origin,X-Shop", {}, {"X-Shop": ""}, False),
        ("Cookie", {"Cookie": "id=secret"}, {"Cookie": "id=secret"}, True),
        ("Cookie", {"Cookie": "id=secret"}, {"Cookie": "id=other"}, False),
        ("Authorization", {"Authorization": "Bearer secret"}, {"Authorization": "Bearer secret"}, True),
        ("Authorization", {"Authorization": "Bearer secret"}, {"Authorization": "Bearer other"}, False),
        ("*", {}, {}, False),
    ],
)
def test_the_headers_that_a_response_varies_on_must_match(serve, vary, first, second, revalidated):
    site = serve({"/": varying(vary)})
    _, stored = fetch(site, None, first)
    assert fetch(site, stored, second)[0].revalidated == revalidated
    assert "secret" not in stored.to_json()


def test_a_header_that_the_downloader_adds_counts_too(serve):
    site = serve({"/": varying("User-Agent", "user-agent")})
    _, stored = fetch(site, None, {}, user_agent="desktop")
    assert b"phone" in fetch(site, stored, {}, user_agent="phone")[0].body


def test_a_304_cannot_make_the_archive_forget_what_a_page_varies_on(serve):
    site = serve({"/": varying("Accept-Language", vary_in_304="Accept-Encoding")})
    _, stored = fetch(site, None, {"Accept-Language": "pt"})
    confirmed, stored = fetch(site, stored, {"Accept-Language": "pt"})
    assert confirmed.revalidated
    assert b"<title>de" in fetch(site, stored, {"Accept-Language": "de"})[0].body


@pytest.mark.parametrize(("vary", "revalidated"), [("", True), ("Accept-Encoding", True), ("Cookie", False)])
def test_a_capture_without_a_variant_is_trusted_only_if_its_page_has_none(serve, vary, revalidated):
    site = serve({"/": varying(vary)})
    _, stored = fetch(site, None, {})
    assert fetch(site, replace(stored, variant=None), {})[0].revalidated == revalidated


def test_a_recrawl_in_another_language_exports_that_language(shell, serve):
    site = serve({"/": varying("Accept-Language")})
    command = [site.origin, "--name", "site", "--archive", "--serial", "--new-run", "--header"]
    runs = [shell.crawl(*command, f"Accept-Language: {language}") for language in ("pt", "en", "en")]
    assert [items[0]["title"] for items in runs] == ["pt", "en", "en"]
    assert ["if-none-match" in hit.headers for hit in site.hits_of("/")] == [False, False, True]
