"""on_session, on_request and on_response, through the pipeline in one process."""

from itertools import count
from textwrap import dedent

import pytest

from crawler import CrawleryError, PageError, testing
from crawler.testing import Reply

A, B = "https://a.test/", "https://b.test/"
PARSE = f"""
import crawler

start = ["{A}"]

def parse(page):
    yield {{"title": page.text("title")}}
    for link in page.links():
        yield page.follow(link)
"""


@pytest.fixture
def run(tmp_path):
    numbers = count()

    def run(hooks, pages, **options):
        spider = tmp_path / f"spider_{next(numbers)}.py"
        spider.write_text(PARSE + dedent(hooks))
        return testing.run(spider, pages, **options)

    return run


def echo(header):
    return lambda request: f"<title>{request.headers.get(header)}</title>"


def redirect(url):
    return Reply(status=302, headers={"Location": url})


def titles(result):
    return [item["title"] for item in result.items]


SIGNS = """
    def on_request(request):
        return request.replace(headers={"X-Signature": request.url})
"""


def test_on_request_signs_each_hop_of_a_redirect(run):
    assert titles(run(SIGNS, {A: redirect("/next"), A + "next": echo("X-Signature")})) == [A + "next"]


def test_on_request_is_not_called_when_a_redirect_leaves_the_seeds_origins(run):
    pages = {A: redirect(B), B: echo("X-Signature")}
    assert titles(run(SIGNS, pages, allow_domain=["b.test"])) == ["None"]


def test_on_request_may_change_the_body(run):
    hook = "def on_request(request):\n    return request.replace(body='signed')"
    pages = {A: lambda request: f"<title>{request.method} {request.body.decode()}</title>"}
    assert titles(run(hook, pages)) == ["POST signed"]


@pytest.mark.parametrize(
    ("result", "message"), [(f"request.replace(url='{B}')", "not the URL"), ("{}", "of type dict")]
)
def test_on_request_may_not_give_another_url_or_another_type(run, result, message):
    with pytest.raises(PageError, match=message):
        run(f"def on_request(request):\n    return {result}", {A: "", B: ""})


def test_on_response_sees_redirects_and_errors_before_they_are_handled(run):
    hook = """
        seen = []

        def on_response(page):
            seen.append(page.status)
            if page.status == 404:
                raise crawler.Retry(str(seen))
    """
    result = run(hook, {A: redirect("/next"), A + "next": Reply(status=404)}, retries=0)
    assert result.failed[A + "next"].detail == "[302, 404]"


@pytest.mark.parametrize("name", ["on_session", "on_request", "on_response"])
@pytest.mark.parametrize("gives", ["yield", "return"])
def test_a_parser_may_have_a_hooks_name(run, name, gives):
    source = f"""
        def {name}(page):
            {gives} {{"title": "parsed"}}

        start = [crawler.Request("{A}", {name})]
    """
    assert titles(run(source, {A: ""})) == ["parsed"]


def test_a_hook_with_other_parameters_is_refused(run):
    with pytest.raises(CrawleryError, match=r"must be a plain function on_response\(page\)"):
        run("def on_response(request, page):\n    pass", {A: ""})


def test_a_sessions_secret_goes_only_to_the_seeds_origins(run):
    hook = "def on_session(session):\n    session.headers['X-Token'] = 't'"
    pages = {A: lambda request: echo("X-Token")(request) + f"<a href={B}></a>", B: echo("X-Token")}
    assert titles(run(hook, pages, allow_domain=["b.test"])) == ["t", "None"]


def test_each_login_starts_without_the_headers_of_the_last(run):
    hooks = f"""
        def on_session(session):
            session.headers["X-Token"] = session.get("{B}").text("title")

        def on_response(page):
            if page.status == 401:
                raise crawler.SessionExpired
    """
    tokens = count()
    pages = {
        A: lambda request: (
            Reply(status=401) if request.headers["X-Token"][0] == "0" else echo("X-Token")(request)
        ),
        B: lambda request: f"<title>{next(tokens)} {request.headers.get('X-Token')}</title>",
    }
    assert titles(run(hooks, pages)) == ["1 None"]


def test_a_login_can_read_a_cookie_and_post_it(run):
    hook = f"""
        def on_session(session):
            session.get("{A}form")
            session.post("{A}login", {{"csrf": session.cookie("{A}", "csrf")}})
    """
    pages = {
        A + "form": Reply(headers={"Set-Cookie": "csrf=7"}),
        A + "login": lambda request: Reply(headers={"Set-Cookie": f"sid={request.body.decode()}"}),
        A: echo("Cookie"),
    }
    assert titles(run(hook, pages)) == ["csrf=7; sid=csrf=7"]


@pytest.mark.parametrize(
    "login", [f"session.get('{A}login?password=hunter2')", "{}[len('hunter2')]"], ids=["URL", "source"]
)
def test_a_failed_login_does_not_show_its_password(run, login):
    with pytest.raises(PageError, match=r"^login_failed") as failure:
        run(f"def on_session(session):\n    {login}", {A + "login?password=hunter2": Reply(status=401)})
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(("error", "reason"), [("SessionExpired", "session_expired"), ("Blocked", "blocked")])
def test_a_page_that_no_session_gets_fails_by_name_and_the_others_arrive(run, error, reason):
    hook = f"def on_response(page):\n    if page.status == 403:\n        raise crawler.{error}"
    fetches = count(1)
    pages = {
        A: "<title>home</title><a href=admin></a><a href=open></a>",
        A + "admin": lambda _: Reply(str(next(fetches)), 403),
        A + "open": "<title>open</title>",
    }
    result = run(hook, pages)
    assert titles(result) == ["home", "open"]
    assert ({url: error.reason for url, error in result.failed.items()}, next(fetches)) == (
        {A + "admin": reason},
        5,
    )


@pytest.mark.parametrize(("ignore", "sent"), [(False, "a=1"), (True, "None")])
def test_ignore_cookies_keeps_none(run, ignore, sent):
    pages = {A: Reply("<a href=next></a>", headers={"Set-Cookie": "a=1"}), A + "next": echo("Cookie")}
    assert titles(run("def on_response(page):\n    pass", pages, ignore_cookies=ignore))[1] == sent
