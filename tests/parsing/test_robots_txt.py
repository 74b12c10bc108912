import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.parsing.robots_txt import MAX_BYTES, Robots

AGENT = "Crawlery/1.0 (+otherbot@a.test)"


def forbidden(body, *paths):
    robots = Robots.parse(body if isinstance(body, bytes) else body.encode(), AGENT)
    return [path for path in paths if robots.forbidding_rule("http://a.test" + path)]


def test_the_rule_that_forbids_is_named():
    robots = Robots.parse(b"User-agent: *\nDisallow: /\ndisallow:/p*q # why", AGENT)
    assert robots.forbidding_rule("http://a.test/pq") == "Disallow: /p*q"
    assert robots.forbidding_rule("http://a.test/robots.txt") is None


@pytest.mark.parametrize(
    ("name", "is_ours"),
    [
        ("CRAWLERY", True),
        ("crawlery/2.0", True),
        ("crawler", False),
        ("crawlery-news", False),
        ("otherbot", False),
    ],
)
def test_a_group_is_chosen_by_the_exact_product_token(name, is_ours):
    body = f"User-agent: *\nDisallow: /all\nUser-agent: {name}\nDisallow: /named"
    assert forbidden(body, "/all", "/named") == ["/named" if is_ours else "/all"]


def test_groups_for_one_crawler_merge_and_only_rules_end_a_list_of_names():
    body = "User-agent: crawlery\nSitemap: /s\n\nUser-agent: x\nDisallow: /a\nUser-agent: y\nDisallow: /b\n"
    assert forbidden(body + "User-agent: crawlery\nDisallow: /c", "/a", "/b", "/c") == ["/a", "/c"]


def test_an_empty_rule_of_our_own_lifts_the_general_ones():
    assert forbidden("User-agent: crawlery\nDisallow:\nUser-agent: *\nDisallow: /", "/a") == []


@pytest.mark.parametrize(
    ("rules", "blocked", "free"),
    [
        ("Disallow: /*?\nDisallow: /d/\nAllow: /d/open$", ["/p?x", "/p?", "/d/open2"], ["/p", "/d/open"]),
        ("Disallow: /p\nAllow: /p", [], ["/p"]),
        ("Disallow: /\nAllow: /index.html", ["/"], ["/index.html"]),
        ("Disallow: /*.gif$", ["/a.gif.gif"], ["/a.gif?x", "/a.GIF"]),
        ("Disallow: /a*a$", ["/aa"], ["/a"]),
        ("Disallow: /ツ\nDisallow: /%7euser", ["/%e3%83%84", "/~user"], []),
        ("Disallow: /a%2Fb\nDisallow: /x%2A\nDisallow: /$y", ["/a%2fb", "/x*", "/$y"], ["/a/b", "/xx"]),
        ("Disallow: /" + "*a" * 200 + "b", [], ["/" + "a" * 5000]),
    ],
    ids=range(8),
)
def test_the_longest_matching_pattern_decides(rules, blocked, free):
    assert forbidden("User-agent: *\n" + rules, *blocked, *free) == blocked


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbfUser-agent: *\n# Stra\xdfe\x85Disallow: /ok\nDisallow: /caf\xe9",
        b"user agent : *\rDissallow /caf%e9\r",
        "User-agent: *\r\nDisallow: /caf%E9".encode("utf-16"),
    ],
)
def test_files_are_read_as_people_save_them(body):
    assert forbidden(body, "/ok", "/caf%E9") == ["/caf%E9"]


def test_a_web_page_in_its_place_allows_everything():
    assert forbidden("<html><body>Welcome\nDisallow: /</body></html>", "/") == []


def test_the_line_that_the_size_limit_cuts_is_dropped_with_the_rest():
    kept = b"User-agent: *\nDisallow: /a\n".ljust(MAX_BYTES - len(b"Disallow: /"), b"\n")
    body = kept + b"Disallow: /b\nDisallow: /c\n"
    assert forbidden(body, "/a", "/b", "/c") == forbidden(body[:MAX_BYTES], "/a", "/b", "/c") == ["/a"]


@pytest.mark.parametrize(
    ("written", "seconds"), [("0.5", 0.5), ("1,5", 1.5), ("86400", 86400), ("10s", 10), ("-1", 0), ("nan", 0)]
)
def test_crawl_delay_is_read_from_our_group(written, seconds):
    body = f"User-agent: x\nCrawl-delay: 99999\nDisallow:\nUser-agent: *\nCrawl-delay: {written}"
    assert Robots.parse(body.encode(), AGENT).delay == seconds


def test_a_crawl_delay_binds_only_the_names_above_it():
    body = b"User-agent: *\nCrawl-delay: 1\n\nUser-agent: slowbot\nCrawl-delay: 60\n"
    assert Robots.parse(body, AGENT).delay == 1


def test_sitemaps_are_collected_from_anywhere():
    body = b"Sitemap: http://a.test/1.xml\nUser-agent: x\nSITEMAP:/2.xml\nSitemap:\nSitemap: /2.xml"
    assert Robots.parse(body, AGENT).sitemaps == ("http://a.test/1.xml", "/2.xml")


PIECES = [b"\nUser-agent:", b"\nDisallow:", b"\nCrawl-delay:", b"\nSitemap:", b"*", b"$", b"%", b"9e999"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4)).map(b"".join))
def test_any_bytes_give_rules_and_a_finite_delay(body):
    robots = Robots.parse(b"User-agent: *\n" + body, AGENT)
    assert (robots.forbidding_rule("http://a.test/%") or "Disallow").startswith("Disallow")
    assert 0 <= robots.delay < float("inf")


def test_a_crawler_that_names_itself_after_compatible_obeys_its_own_group():
    agent = "Mozilla/5.0 (compatible; ExampleBot/0.1; https://a.test/bot.html)"
    robots = Robots.parse(b"User-agent: *\nAllow: /\n\nUser-agent: ExampleBot\nDisallow: /", agent)
    assert robots.forbidding_rule("http://a.test/") == "Disallow: /"


@pytest.mark.parametrize(
    "body",
    [
        "\ufeff\ufeff\ufeffUser-agent: *\nDisallow: /x".encode(),
        "\ufeffUser-agent: *\nDisallow: /x".encode("utf-16"),
        "\ufeff# Two files, joined\n\ufeffUser-agent: *\nDisallow: /x".encode(),
        "\ufeffUser-agent: *\nDisallow: /x".encode().decode("latin-1").encode(),
        "User-agent:\xa0*\nDisallow:\xa0/x".encode(),
        "User-agent:\xa0*\xa0\nDisallow:\xa0/x\xa0".encode("latin-1"),
        "\xa0User\xa0agent\u202f:\u3000Crawlery/1\n\xa0\xa0Disallow\xa0: /x\u200b\xa0# why".encode(),
    ],
)
def test_unseen_characters_lose_no_rule(body):
    assert forbidden(body, "/x", "/y") == ["/x"]


def test_a_path_keeps_its_own_no_break_spaces_and_the_bytes_that_look_like_one():
    paths = ["/a%C2%A0b", "/a%20b", "/voil%C3%A0", "/voil%C3%A9"]
    assert forbidden("User-agent: *\nDisallow: /a\xa0b\nDisallow: /voilà", *paths) == paths[::2]
