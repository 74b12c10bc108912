from urllib.parse import urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("scrapy")

from crawler.features.scrapy.engine.shortcuts import join_url

PIECES = [*"/.?#;:@ \t\\%é", "//", "..", "a", "b.html", "http:", "https://", "example.com", "="]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(derandomize=True, max_examples=3000, deadline=None, database=None)
@given(st.sampled_from(["http://a.test", "https://a.test:8/", "http://u@a.test/", "file:///"]), TEXTS, TEXTS)
def test_a_cached_link_is_joined_as_any_other(origin, rest, link):
    assert join_url(origin + rest, link) == urljoin(origin + rest, link)
