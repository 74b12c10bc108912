"""Which URLs a page links to only with rel="nofollow"."""

import weakref

import pytest

from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.links.anchors import nofollow_urls, page_urls
from crawler.parsing.links.referrer_policies import link_policies
from crawler.parsing.tree import Tree

PAGE = "http://a.test/docs/page.html"


@pytest.mark.parametrize(
    ("marked", "other", "expected"),
    [
        ("edit.php", "other.php", {"http://a.test/docs/edit.php"}),
        ("edit.php", "/docs/./edit.php#top", set()),
        ("edit.php", "/edit.php", {"http://a.test/docs/edit.php"}),
        ("page.html?edit", "?edit", set()),
        ("/docs/", ".", set()),
        ("é.html", "%C3%A9.html", set()),
        ("//b.test/x.rst", "http://B.test/x.rst", set()),
    ],
)
def test_an_ordinary_link_lifts_the_mark_however_it_is_spelled(marked, other, expected):
    tree = Tree(f'<a rel="me NoFollow" href="{marked}">a</a><a href="{other}">b</a>')
    assert nofollow_urls(tree, PAGE, "utf-8") == expected


def test_a_link_that_the_parser_has_copied_is_not_taken_for_the_ordinary_one():
    tree = Tree('<ul><li><a rel=nofollow href="/login">x<li>b</ul></a><a href="/login">y</a>')
    assert nofollow_urls(tree, PAGE, "utf-8") == set()


def test_a_marked_link_with_a_referrer_policy_counts_once():
    tree = Tree('<a rel=nofollow referrerpolicy=origin href="/login">x</a><a href="/login">y</a>')
    assert nofollow_urls(tree, PAGE, "utf-8") == set()


def test_a_tree_whose_links_were_read_is_freed_without_the_garbage_collector():
    tree = parse_html('<meta name=a><a rel="nofollow noreferrer" href="/login">x</a>', 5000)
    assert page_urls(tree, PAGE, "utf-8") and nofollow_urls(tree, PAGE, "utf-8")
    assert link_policies(tree, PAGE, "utf-8", 5000)
    reference = weakref.ref(tree)
    del tree
    assert reference() is None
