import gzip
import io
import sys
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.errors import CrawleryError, UsageError
from crawler.service.definition import Definition
from crawler.service.plan import make_plan
from crawler.spiders.seeds.lists import MAX_PROBLEMS, read_seeds
from crawler.spiders.seeds.typed_urls import typed_seed

A, B = "https://a.test/one", "http://b.test/two?x=1"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "seeds.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        problems = []
        return [seed.url for seed in read_seeds("seeds.csv", problems)], problems

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" HTTP://A.test ", ("http://a.test/", False, None)),
        ("example.com/x?to=http://b.test", ("https://example.com/x?to=http://b.test", True, None)),
        ("localhost:8000", ("https://localhost:8000/", True, None)),
        ("127.0.0.1:81/a", ("https://127.0.0.1:81/a", True, None)),
        ("пример.рф", ("https://xn--e1afmkfd.xn--p1ai/", True, None)),
        ("http://me:p%40ss@a.test/", ("http://a.test/", False, "me:p@ss")),
        ("me:pass@a.test", ("https://a.test/", True, "me:pass")),
    ],
)
def test_a_typed_seed_may_lack_its_scheme_or_carry_credentials(text, expected):
    seed = typed_seed(text)
    assert (seed.url, seed.scheme_was_guessed, seed.credentials) == expected


@pytest.mark.parametrize(
    "text", ["", "shop", "htp://a.test", "me@a.test", "mailto:me@a.test", "3.14", "./a.txt"]
)
def test_what_is_no_url_is_refused(text):
    with pytest.raises(UsageError, match="is not an http"):
        typed_seed(text)


LISTS = {
    "plain": f"{A}\n{B}",
    "old Mac line ends": f"{A}\r{B}\r",
    "comments and blanks": f"# mine, see http://no.test\r\n\r\n  {A}  # first\r\n#http://no.test\r\n{B}\r\n\x1a",
    "titles": f"Shops to crawl\nExported 2024-01-02, by me\n\nURL\n{A}\n{B}\n",
    "bullets": f"- {A}\n2. <{B}>\n",
    "fenced": f"```text\n{A}\n{B}\n```\n",
    "CSV with an empty last column": f"{A},A shop,\n{B},Other,\n",
    "CSV with a second column that is often empty": f"{A},A shop\n{B},\n",
    "quoted": f'"{A}",\n"{B}"\n',
    "invisible padding": f"\u200b{A}\xa0\n\ufeff{B}\n",
    "one line, commas": f"{A}, {B}",
    "one line, spaces": f"{A} {B}",
    "labels": f"First shop  {A}\nSecond      {B}\n",
    "bare": f"site\na.test/one\n{B}\n",
    "CSV": f'name,url,note\n"Shop, Inc.",{A},"two\nlines"\n,,\nOther,{B},\n',
    "CSV without a header": f"1,Amazon.com,{A}\n2,report.pdf,{B}\n",
    "CSV with the URL first": f"{A},A shop\n{B},Other\n",
    "CSV with numbered rows": f"#,url\n#1,{A}\n#2,{B}\n",
    "CSV with a name that starts like a comment": f"name,url\n#1 Shop,{A}\n#off,http://no.test\n#N/A,{B}\n",
    "CSV with a remark in the cell": f"name,url\na,{A} # first\nb,{B}\n",
    "CSV with two URLs in a cell": f'name,url\na,"a.test/one, {B}"\n',
    "remarks": f"{A} - the first, like no.test/x\n{B} (see notes.txt)\n",
    "CSV with a title that has a URL": f"From http://no.test,,\nhttp://no.test,,\nid,url,n\n1,{A},2\n2,{B},3\n",
    "CSV with its header repeated": f"name,url\na,{A}\nname,url\nb,{B}\n",
    "CSV with a stray quote": f'name,url\n"12 inch,{A}\n"b",{B}\n',
    "CSV with a second column of URLs": f"logo,URL\nhttp://no.test/1,{A}\nhttp://no.test/2,{B}\n",
    "CSV with formulas": f'url,n\n"=HYPERLINK(""{A}"",""a"")",1\n{B},2\n',
    "semicolons": f"sep=;\nName;Preis;Adresse\nLaden, groß;1,5;{A}\nB;2,5;{B}\n",
    "CSV with spaces around quoted cells": f'name,url\n"Shop, Inc." , "{A}" \nOther,{B}\n',
    "tabs": f"{A}\t1\n{B}\t2\n",
    "Markdown table": f"| name | link |\n|---|---|\n| a | {A} |\n| b | [b]({B}) |\n",
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_is_read_as_people_save_it(read, form):
    assert read(LISTS[form]) == ([A, B], [])


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1251", "gbk", "cp932"])
def test_any_usual_encoding_gives_the_same_urls(read, codec):
    name = {"gbk": "北京的书店和咖啡馆", "cp932": "東京のおすすめの本屋"}.get(codec, "Книжный магазин")
    text = f"name,url\r\n{name},http://a.test/{name[:2]}\r\n"
    assert read(text.encode(codec)) == ([typed_seed(f"http://a.test/{name[:2]}").url], [])


@pytest.mark.parametrize("codec", ["utf-16le", "utf-16be", "utf-32"])
def test_utf32_and_utf16_without_a_byte_order_mark_are_refused_with_advice(read, codec):
    with pytest.raises(CrawleryError, match=r"not text in a known encoding; save it .* in UTF-8"):
        read(f"{A}\n".encode(codec))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16le", "utf-16be", "gb18030"])
def test_a_long_list_keeps_every_character_and_its_line_numbers(read, codec, newline):
    urls = [f"http://a.test/{number}/上海的书店和咖啡馆😀" for number in range(10_000)]
    mark = "\ufeff" if codec.startswith("utf") else ""
    found, (problem,) = read((mark + newline.join([*urls, "oops"])).encode(codec))
    assert found == [typed_seed(url).url for url in urls]
    assert problem.startswith("seeds.csv line 10001:")


def test_a_ranking_of_domains_needs_no_header(read):
    assert read("1,a.test\n2,b.test\n") == (["https://a.test/", "https://b.test/"], [])


def test_an_accent_saved_as_two_characters_is_sent_as_one(read):
    assert read("a.test/cafe\u0301")[0] == ["https://a.test/caf%C3%A9"]


@pytest.mark.parametrize(
    "url",
    ["http://A.test/", "http://a.test", "http://a.test:80/", "http://a.test/b/../c", "http://a.test/%2e/"],
)
def test_a_listed_url_is_resolved_like_a_typed_one(read, url):
    assert read(url) == ([typed_seed(url).url], [])


def test_a_character_across_the_end_of_the_first_read_is_still_utf8(read):
    line = "http://a.test/é".encode()
    assert read(b"\n" * (64 * 1024 - len(line) + 1) + line) == (["http://a.test/%C3%A9"], [])


def test_a_legacy_byte_far_into_the_file_is_still_read(read):
    urls, problems = read(f"{A}\n".encode() * 5000 + b"http://a.test/caf\xe9\n")
    assert (urls[-1], problems) == ("http://a.test/caf%C3%A9", [])


@pytest.mark.parametrize(
    "urls",
    [
        [A, "http://a.test/@1,2,3z"],
        ["http://a.test/p;jsessionid=1"],
        ["http://a.test/web/2020/http://b.test/", "http://a.test/?to=http://b.test/,http://c.test/"],
    ],
)
def test_separators_inside_the_urls_of_a_plain_list_are_kept(read, urls):
    assert read("\n".join(urls)) == (urls, [])


def test_bad_lines_are_reported_by_number_and_good_ones_are_kept(read):
    urls, problems = read(f"htp://shop\n{A}\n\nnotes.txt\nhttp://a.test/my file\nhtp://me:hunter2@x\n{B}\n")
    assert urls == [A, B]
    assert problems[0] == 'seeds.csv line 1: "htp://shop" is not an http(s) URL; did you mean "http://shop"?'
    assert [problem.split(":")[0][-1] for problem in problems] == ["1", "4", "5", "6"]
    assert "hunter2" not in problems[-1]


def test_a_row_whose_url_is_missing_or_may_be_cut_short_is_reported(read):
    urls, problems = read(f'name,url\n"a\nb",{A}\nc,\nd,http://a.test/x,y\n')
    assert urls == [A]
    assert problems[0] == "seeds.csv line 4: column 2 has no URL"
    assert problems[1].startswith("seeds.csv line 5: the row has more cells")


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f"{A}\nhttp://a.test/Report - 2024.pdf\n", 2),
        (f"{A}\nhttp://a.test/photo (1).jpg\n", 2),
        (f"htps:b.test\n{A}\n", 1),
        (f"*.b.test\n{A}\n", 1),
        (f"url,status\nhttp://a.test/x,y,200\n{A},200\n", 2),
    ],
)
def test_a_doubtful_line_is_neither_cut_short_nor_taken_for_a_title(read, content, line):
    urls, (problem,) = read(content)
    assert urls == [A]
    assert problem.startswith(f"seeds.csv line {line}:")


def test_the_column_may_lie_beyond_most_rows(read):
    urls, problems = read(f"a a,b.test\nc c,d.test\ne e,f,{A}\n")
    assert (urls, len(problems)) == ([A], 2)


def test_a_flood_of_bad_lines_is_counted_not_listed(read):
    _, problems = read(f"{A}\n" + "oops\n" * (MAX_PROBLEMS + 50))
    assert problems[MAX_PROBLEMS:] == ["seeds.csv: and 50 more bad lines"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"old,new\n{A},{B}\n{B},{A}\n", r'ambiguous, since columns 1 \("old"\) and 2 \("new"\)'),
        (f"{A},1\n{B},2\n", "could be part of the URL or start another column"),
        (b"PK\x03\x04sheet", "save the sheet as CSV"),
        (gzip.compress(A.encode()), "compressed"),
        (f'["{A}","{B}"]', "it is JSON"),
        (f'{{"url": "{A}"}}\n', "it is JSON"),
    ],
    ids=["two columns", "comma", "spreadsheet", "gzip", "JSON", "JSON Lines"],
)
def test_a_file_in_doubt_is_refused_before_any_seed(tmp_path, content, message):
    path = tmp_path / "seeds"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(CrawleryError, match=message):
        read_seeds(str(path), [])


def test_a_header_settles_whether_a_comma_is_part_of_the_url(read):
    assert read(f"url\n{A},1\n{B},2\n")[0] == [f"{A},1", f"{B},2"]
    assert read(f"url,other\n{A},1\n{B},2\n")[0] == [A, B]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CrawleryError, match=r"gone\.txt.*No such file"):
        read_seeds(str(tmp_path / "gone.txt"), [])


def test_standard_input_is_read_only_as_far_as_needed(monkeypatch):
    piped = io.BytesIO(f"{A}\n".encode() * 100_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert next(read_seeds("-", [])).url == A
    assert piped.tell() < 200_000


PIECES = [A, "a.test", "url", ",", ";", "\t", "|", '"', " ", "\n", "\n", "\r", "#"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=3), min_size=5))
def test_any_file_gives_http_seeds_or_a_worded_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any-seeds"
    path.write_bytes(b"".join(pieces))
    with suppress(CrawleryError):
        assert all(seed.url.startswith("http") for seed in read_seeds(str(path), []))


@pytest.mark.parametrize("host", ["a.test", "A.test", "10.0.0.255", "10.0.0.010", "10.0.1", "0x7f.0.0.1"])
def test_a_listed_seed_is_spelled_as_a_typed_one(read, host):
    ports = ["", ":80", ":443", ":080", ":8080", ":65535"]
    lines = [f"{scheme}://{host}{port}/a/b?c=d" for scheme in ("http", "https") for port in ports]
    assert read("\n".join(lines)) == ([typed_seed(line).url for line in lines], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1251"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_an_enormous_line_is_reported_and_the_others_are_kept(read, encoding, line_end, position):
    lines = [A, B]
    lines.insert(position, "https://c.test/" + "aя" * 600_000)
    byte_order_mark = "\ufeff" * (encoding == "utf-16-be")
    urls, problems = read((byte_order_mark + line_end.join([*lines, "htp://d.test"])).encode(encoding))
    assert urls == [A, B]
    assert problems[0].startswith(f"seeds.csv line {position + 1}: it has more than 1,000,000 bytes")
    assert problems[1].startswith("seeds.csv line 4: ") and len(problems) == 2


def test_an_enormous_line_is_not_held_in_memory(tmp_path):
    (file := tmp_path / "seeds.txt").write_text(f"{A}\n{A}{'a' * 50_000_000}")
    problems = []
    tracemalloc.start()
    try:
        assert [seed.url for seed in read_seeds(str(file), problems)] == [A]
        assert tracemalloc.get_traced_memory()[1] < 5_000_000 and len(problems) == 1
    finally:
        tracemalloc.stop()


def test_line_numbers_hold_when_a_read_ends_within_a_windows_line_end(read):
    urls, problems = read(f"#{'x' * (64 * 1024 - 2)}\r\n{A}\r\nhtp://b.test\r\n")
    assert urls == [A] and problems[0].startswith("seeds.csv line 3: ")


def test_a_long_url_is_refused_but_a_long_cell_beside_a_url_is_not(read):
    urls, problems = read(f"url,note\n{A},{'words ' * 9000}\n{A}{'a' * 8000},short\n")
    assert urls == [A]
    advice = "has 8,018 characters, and --max-url-length allows 8,000"
    assert problems == [f'seeds.csv line 3: the seed "{A}{"a" * 62}..." {advice}']


@pytest.mark.parametrize(
    "long", [A + "a" * 9000, f"{A}#/{'a' * 9000}", f"https://me:{'a' * 9000}@a.test/"], ids=len
)
@pytest.mark.parametrize("way", ["typed", "list", "text in start", "request in start", "spec"])
def test_a_long_seed_is_refused_however_it_is_given_unless_the_limit_is_raised(tmp_path, way, long):
    name, content = {
        "typed": ("unused", ""),
        "list": ("seeds.txt", f"{long}\n{B}"),
        "text in start": ("a.py", f"start = {[long, B]}\ndef parse(page): pass"),
        "request in start": (
            "b.py",
            f"import crawler\nstart = [crawler.Request(u) for u in {[long, B]}]\ndef parse(page): pass",
        ),
        "spec": ("c.toml", f'start = {[long, B]}\npages.all.fields.title = "title"'),
    }[way]
    (file := tmp_path / name).write_text(content)
    targets = {"typed": [long, B], "list": []}.get(way, [str(file)])
    seed_files = [str(file)] * (way == "list")

    plan = make_plan(Definition(targets, seed_files))
    assert [seed.url for seed in plan.seeds] == [B]
    (problem,) = plan.problems
    assert "--max-url-length allows 8,000" in problem and len(problem) < 400
    assert len(list(make_plan(Definition.of(targets, max_url_length=10_000, seeds=seed_files)).seeds)) == 2


def test_a_crawl_whose_only_seed_is_too_long_does_not_start():
    with pytest.raises(CrawleryError, match="nothing to crawl: every seed is too long"):
        make_plan(Definition([A + "a" * 9000]))


def test_an_enormous_seed_is_refused_without_being_parsed():
    enormous = A + "é" * 5_000_000
    tracemalloc.start()
    try:
        plan = make_plan(Definition.of([enormous, B], max_url_length=10**9))
        assert tracemalloc.get_traced_memory()[1] < 3 * len(enormous)
    finally:
        tracemalloc.stop()
    assert [seed.url for seed in plan.seeds] == [B] and "no seed may have more than" in plan.problems[0]
