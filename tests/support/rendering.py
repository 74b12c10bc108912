"""Rendering one page of a test's server in Chromium, with no crawl around it."""

from contextlib import closing

import pytest

from crawler.browser.subrequests import SubrequestRules
from crawler.engine.request_headers import headers_for
from crawler.errors import PageError
from crawler.frontier.protocol import Access
from crawler.http.downloader import HttpDownloader
from crawler.model.download import HttpRequest
from crawler.model.parsers import ACTION_SETTINGS
from crawler.model.rendering import Actions
from crawler.model.request import Request
from crawler.options import Options
from tests.support.server import Reply, ca_pem, html

SHOW = """const add = (tag, values) => document.body.appendChild(
    Object.assign(document.createElement(tag), values));
const show = text => add('p', {textContent: text});"""


def scripted(code, *headers):
    return html("page", f"<body><script type=module>{SHOW}\n{code}</script>", *headers)


def script(code, *headers):
    return Reply(code, type="text/javascript", headers=headers)


def render(browser, server, options=None, client=None, wait_for=None, cookies=(), path="/", **rules):
    options, url = options or Options(), server.url(path)
    actions = Actions(**{name: rules.pop(name) for name in ACTION_SETTINGS if name in rules})
    local_storage = rules.pop("local_storage", None)
    rules.setdefault("allow_private", lambda url: True)
    headers, source = (
        headers_for(url, options, Access(), jar=cookies),
        Request(url).replace(wait_for=wait_for),
    )
    request = HttpRequest(
        url,
        headers=headers,
        allow_private=True,
        source=source,
        jar=cookies,
        actions=actions,
        local_storage=local_storage,
    )
    with closing(HttpDownloader(options, ca_pem())) as own:
        return browser.downloader(client or own, options, SubrequestRules(**rules)).fetch(request)


def shown(browser, server, **rules):
    """What the page's script showed; waits for the first paragraph."""
    body = render(browser, server, **{"wait_for": "p", **rules}).body.decode()
    return [part.partition("</p>")[0] for part in body.split("<p>")[1:]]


def failure(browser, server, options=None, **rules):
    with pytest.raises(PageError) as caught:
        render(browser, server, options, **rules)
    return caught.value
