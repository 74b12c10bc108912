"""Logged-in crawls of other people's software, at default flags but for the rate."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.web_software import DjangoAdmin, DokuWiki

pytestmark = pytest.mark.long

ARTICLES = {
    "start": "[[leave]] [[delete]] [[howto:logout]] [[howto:remove_a_user|Remove a user]] [[unwritten]]",
    "leave": "[[sick_days]] [[start]]",
    "sick_days": "Only the freshly edited page leads here.",
    "delete": "An article about deleting things.",
    "howto:logout": "An article about logging out. [[:leave]]",
    "howto:remove_a_user": "Ask first.",
}


def test_a_wiki_gives_every_article_and_no_history_or_edit_view_and_is_left_unchanged(shell, tmp_path):
    wiki = DokuWiki(tmp_path / "wiki", ARTICLES, fresh="leave")
    with wiki.logged_in() as cookies:
        before = wiki.contents()
        items = shell.crawl(f"{wiki.origin}/doku.php?id=start", "--header", cookies, "--name", "wiki")
    queries = [parse_qs(urlsplit(item["url"]).query) for item in items]
    assert {query["id"][0] for query in queries if query} == set(ARTICLES)
    # The start page's link to the index of all pages is the one that DokuWiki leaves unmarked.
    assert {query["do"][0] for query in queries if "do" in query} == {"index"}
    assert not [query for query in queries if "rev" in query]
    assert wiki.contents() == before


def test_a_spider_that_follows_every_link_of_a_wiki_leaves_it_unchanged(shell, tmp_path):
    wiki = DokuWiki(tmp_path / "wiki", {"start": "[[leave]]", "leave": "Text."}, fresh="leave")
    spider = shell.write("all.py", "def parse(page):\n yield from map(page.follow, page.links())")
    with wiki.logged_in() as cookies:
        before = wiki.contents()
        shell.crawl(
            spider,
            f"{wiki.origin}/doku.php?id=start",
            "--header",
            cookies,
            "--name",
            "wiki",
            "--max-depth",
            3,
        )
    assert any("rev=" in record["url"] for record in shell.records("wiki"))
    assert wiki.contents() == before


@pytest.mark.timeout(600)
def test_the_django_admin_gives_every_users_page_and_its_database_is_left_unchanged(shell, tmp_path):
    (tmp_path / "shop").mkdir()
    admin = DjangoAdmin(tmp_path / "shop", users=5)
    with admin.logged_in() as cookies:
        before = admin.contents()
        items = shell.crawl(f"{admin.origin}/admin/", "--header", cookies, "--name", "admin", seconds=500)
    # Its lists can be sorted and filtered in over a hundred thousand ways.
    assert len(items) < 1500
    paths = {urlsplit(item["url"]).path for item in items}
    assert {f"/admin/auth/user/{number}/change/" for number in range(1, 7)} <= paths
    assert "/admin/auth/group/1/change/" in paths
    assert not [path for path in paths if re.search("log(in|out)|delete", path)]
    assert admin.contents() == before
