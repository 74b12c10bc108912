import re
import unicodedata
from pathlib import PurePosixPath

from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.features.mirror.names import file_names
from crawler.model.urls import resolve

PIECES = [
    "a",
    "A",
    "/",
    "//",
    ".",
    "%2e%2e",
    "%2F",
    "%5C",
    "?",
    "q=1",
    "con",
    ".html",
    ".png",
    "é",
    "e%CC%81",
    ":",
    " ",
    "%00",
    "index",
    "x" * 200,
]


def test_names_follow_the_urls_where_they_can():
    types = {
        "/": "text/html",
        "/docs": "text/html",
        "/docs/a.html": "text/html",
        "/style": "text/css",
        "/a.png": "image/png",
    }
    names = file_names({f"http://a.test:81{path}": kind for path, kind in types.items()})
    assert sorted(names.values()) == [
        f"a.test_81/{name}" for name in ("a.png", "docs.html", "docs/a.html", "index.html", "style.css")
    ]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.dictionaries(
        st.lists(st.sampled_from(PIECES), max_size=7).map("".join),
        st.sampled_from(["text/html", "image/png"]),
    )
)
def test_names_are_safe_and_distinct_on_any_file_system(paths):
    names = file_names({resolve(f"http://a.test/{path}"): kind for path, kind in paths.items()})
    folded = [PurePosixPath(unicodedata.normalize("NFD", name).casefold()) for name in names.values()]
    assert len(set(folded)) == len(names)
    assert set(folded).isdisjoint(parent for name in folded for parent in name.parents)
    for part in (part for name in names.values() for part in name.split("/")):
        assert 0 < len(part.encode()) < 255
        assert not re.search(r'[\\:*?"<>|\x00-\x1f]|^\.|[. ]$|^con(\.|$)', part, re.IGNORECASE)
