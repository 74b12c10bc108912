import pytest

from tests.support.crawling import crawl, sent
from tests.support.digest import behind_digest
from tests.support.server import Reply, html, links

PAGE = html("inside", links("/a|b;v=1?q=2", "/c"))


def statuses(outcomes):
    return [outcome.record.status for outcome in outcomes]


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"qop": None},
        {"qop": "auth-int, auth"},
        {"algorithm": "MD5-sess"},
        {"algorithm": "SHA-256"},
        {"algorithm": "SHA-512-256-sess"},
        {"before": 'Negotiate, Basic realm="Digest nonce=no", Digest nonce="x", algorithm=ODD, '},
    ],
)
def test_one_challenge_serves_for_all_pages(serve, how):
    site = serve({"*": behind_digest(PAGE, **how)})
    assert statuses(crawl(site.url(), auth="ann:secret")) == [200] * 3
    assert [hit.headers["authorization"].split()[0] for hit in site.hits] == ["Basic", *["Digest"] * 3]


def test_a_seeds_own_login_may_hold_any_character(serve):
    site = serve({"*": behind_digest(PAGE, 'zo"ë:sé:cret')})
    assert statuses(crawl(f"http://zo%22ë:sé%3Acret@{site.host}/")) == [200] * 3


def test_a_nonce_that_is_refused_is_replaced(serve):
    site = serve({"*": behind_digest(PAGE, single_use=True)})
    assert statuses(crawl(site.url(), auth="ann:secret")) == [200] * 3


def stale(nonce):
    return Reply(status=401, headers=[f'WWW-Authenticate: Digest nonce="{nonce}", stale=TRUE'])


def test_a_nonce_that_goes_stale_before_it_is_used_is_replaced(serve):
    replies = iter([stale("first"), stale("second"), html("inside")])
    site = serve({"/": lambda hit: next(replies)})
    assert statuses(crawl(site.url(), auth="ann:secret")) == [200]
    assert 'nonce="second"' in site.hits[-1].headers["authorization"]


def test_a_site_that_calls_every_nonce_stale_fails_by_name(serve):
    site = serve({"/": stale("n")})
    [outcome] = crawl(site.url(), auth="ann:secret")
    assert (outcome.record.reason, len(site.hits)) == ("http_401", 6)


def test_a_wrong_password_is_tried_once_and_fails_by_name(serve):
    site = serve({"*": behind_digest(PAGE)})
    [outcome] = crawl(site.url(), auth="ann:wrong")
    assert (outcome.record.outcome, outcome.record.reason, len(site.hits)) == ("failed", "http_401", 2)


@pytest.mark.parametrize(
    "challenge", ["", "Digest", 'Digest nonce="n", qop="auth-int"', '=, ", Basic realm=']
)
def test_a_challenge_that_cannot_be_answered_fails_by_name(serve, challenge):
    site = serve({"/": Reply(status=401, headers=[f"WWW-Authenticate: {challenge}"])})
    [outcome] = crawl(site.url(), auth="ann:secret")
    assert (outcome.record.reason, len(site.hits)) == ("http_401", 1)


def test_a_cookie_that_comes_with_the_challenge_is_sent_and_kept(serve):
    challenge = Reply(status=401, headers=['WWW-Authenticate: Digest nonce="n"', "Set-Cookie: session=1"])
    site = serve({"*": lambda hit: PAGE if "cookie" in hit.headers else challenge})
    assert statuses(crawl(site.url(), auth="ann:secret")) == [200] * 3
    assert (sent(site, "/", "cookie"), len(site.hits)) == ([None, "session=1"], 4)


def test_another_part_of_the_site_may_still_want_basic(serve):
    refusal = Reply(status=401, headers=['WWW-Authenticate: Basic realm="old"'])
    site = serve({"*": behind_digest(PAGE)})
    site.routes["/c"] = lambda hit: PAGE if hit.headers["authorization"].startswith("Basic") else refusal
    assert statuses(crawl(site.url(), auth="ann:secret")) == [200] * 3
