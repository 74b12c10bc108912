"""Public conformance data, through the crawler's own functions. docs/web.md explains each difference."""

import ast
import json
import re
from pathlib import Path

import pytest

from crawler.model.decoding import decode
from crawler.model.urls import ascii_host, resolve
from crawler.parsing.robots_txt import Robots

DATA = Path(__file__).resolve().parents[3] / "shared" / "conformance"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the conformance data is not beside the checkout")


def cases(name):
    return [case for case in json.loads((DATA / name).read_text()) if isinstance(case, dict)]


def test_urls_resolve_as_in_web_platform_tests():
    resolved = 0
    for case in cases("wpt-url/urltestdata.json"):
        wanted = None
        if case.get("protocol") in ("http:", "https:"):
            # What is sent: no user, password or fragment.
            wanted = re.sub(r"^(https?://)[^/]*@", r"\1", case["href"]).partition("#")[0]
            resolved += 1
        assert resolve(case["input"], case["base"]) == wanted, case
    assert resolved == 247


def test_queries_are_escaped_in_the_encoding_of_the_page():
    for case in cases("wpt-url/percent-encoding.json"):
        for encoding, wanted in case["output"].items():
            assert resolve(f"?{case['input']}", "http://a.test/", encoding) == f"http://a.test/?{wanted}"


def test_international_hosts_become_ascii():
    wrong = [case for case in cases("wpt-url/toascii.json") if ascii_host(case["input"]) != case["output"]]
    assert wrong == []


def test_every_label_names_its_encoding():
    groups = cases("whatwg-encoding/encodings.json")
    names = {label: one["name"] for group in groups for one in group["encodings"] for label in one["labels"]}
    assert len(names) == 228
    for label, name in names.items():
        # The two differ only in how a browser lays out right-to-left text.
        wanted = "iso-8859-8" if name == "ISO-8859-8-I" else name.lower()
        if ":" in label:
            # w3lib reads labels like "iso_8859-2:1987" in markup, but not in a header.
            assert decode(f"<meta charset={label.upper()}>".encode())[1] == wanted
        else:
            assert decode(bytes(range(256)), f"text/html; charset={label.upper()}")[1] == wanted


def test_encodings_are_found_as_in_html5lib_tests():
    found = [
        case
        for path in sorted((DATA / "html5lib-encoding").glob("*.dat"))
        for case in re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes(), re.DOTALL)
    ]
    assert len(found) == 82
    misread = []
    for body, name in found:
        # The data calls ASCII that declares nothing windows-1252, and w3lib calls it UTF-8, so the
        # text is compared and not the name.
        if decode(body, "text/html")[0] != decode(body, f"text/html; charset={name.decode()}")[0]:
            misread.append(body)
    assert misread == []


def test_undeclared_big5_is_detected():
    assert decode((DATA / "html5lib-encoding/chardet/test_big5.txt").read_bytes(), "text/html")[1] == "big5"


def robots_expectations():
    """The few fields that matter, from protobuf text in which adjacent strings join."""
    string = rb'"(?:[^"\\]|\\.)*"'
    for path in sorted((DATA / "robotstxt-spec").glob("*/*.textproto")):
        text = re.sub(rb"(?m)^\s*#.*", b"", path.read_bytes())
        expectations, robots = [], b""
        for name, strings, word in re.findall(rb"(\w+): *(?:((?:\s*%b)+)|(\w+))" % string, text):
            literals = [literal.decode("latin-1") for literal in re.findall(string, strings)]
            value = word or "".join(map(ast.literal_eval, literals)).encode("latin-1")
            if name == b"robotstxt":
                robots = value
            elif name == b"testurl":
                expectations.append({"file": path.stem, "robots": robots, "url": value.decode()})
            else:
                expectations[-1][name.decode()] = value.decode(errors="replace")
        yield from expectations


def test_robots_rules_match_as_in_googles_suite_except_where_rfc_9309_differs():
    expectations = list(robots_expectations())
    standard = [one for one in expectations if one.get("test_type") != "GOOGLE_SPECIFIC"]
    assert (len(expectations), len(standard)) == (400, 378)
    differences = []
    for one in standard:
        url = resolve(one["url"], "http://a.test/")
        allowed = Robots.parse(one["robots"], one["useragent"]).forbidding_rule(url) is None
        if allowed != (one["expected_outcome"] == "ALLOWED"):
            differences.append((one["file"], one["url"]))
    assert differences == [
        ("non-ascii-paths", "http://foo.bar/foo/bar/ツ"),
        ("non-ascii-paths", "http://foo.bar/foo/bar/ツ"),
        ("non-ascii-paths", "http://foo.bar/foo/bar/baz"),
        ("327748", "http://m.example.com/robots.txt"),
        ("369883", "http://example.com/robots.txt"),
        ("369883", "http://example.com/foo/bar"),
        ("369883", "http://example.com/"),
        ("369883", "http://example.com/robots.txt"),
        ("860237", "http://example.com/robots.txt"),
    ]
