"""How well content, bylines and selectors are found on public labelled pages.

    python -m benchmarks.extraction articles PATH/TO/trafilatura
    python -m benchmarks.extraction books PATH/TO/WREN
    python -m benchmarks.extraction courts PATH/TO/juriscraper
    python -m benchmarks.extraction manuals /usr/share/doc/python3.11/html
    python -m benchmarks.extraction growth

None of those projects' code is run from its clone. Only the part of each set that was put aside is measured.
"""

import argparse
import html
import json
import random
import re
import time
from collections import Counter
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from statistics import fmean, median

import trafilatura
from markdown_it import MarkdownIt

from crawler import CrawleryError, testing
from crawler.features.learning.learn import learn
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import folded
from crawler.parsing.page import main_content


def _is_put_aside(name):
    return sha256(name.encode()).digest()[0] % 3 == 0


def _page(body, url="https://example.com/page"):
    return testing.page(testing.Reply(body, headers={"Content-Type": "text/html"}), url)


def _cpu_ms(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return (time.process_time() - started) * 1000


def _words(text):
    return re.findall(r"\w+", str(text or "").lower())


def articles(clone):
    """Each page is labelled with a few passages that its content has, and a few that it has not."""
    counts, times = {"Crawlery": Counter(), "trafilatura": Counter()}, []
    for url, labels in json.loads((clone / "tests/evaldata.json").read_text()).items():
        if not _is_put_aside(labels["file"]):
            continue
        body = next(clone.glob(f"tests/*/{labels['file']}")).read_bytes()
        page = _page(body, url if url.startswith("http") else "https://example.com/page")
        article = page.article()
        theirs = (
            trafilatura.extract(page.html, include_comments=False),
            trafilatura.extract_metadata(page.html, url),
        )
        for count, (text, byline) in zip(
            counts.values(), [(main_content(page, "text"), article), theirs], strict=True
        ):
            text = " ".join((text or "").split())
            found = [" ".join(passage.split()) in text for passage in labels["with"]]
            clutter = sum(" ".join(passage.split()) in text for passage in labels["without"])
            count.update(pages=1, right=sum(found), wrong=found.count(False) + clutter, lost=not any(found))
            for name in filter(labels.get, ("title", "author", "date")):
                count[f"{name} labelled"] += 1
                count[f"{name} labelled on articles"] += bool(article)
                is_right = _words(getattr(byline, name, None)) == _words(labels[name])
                count[name] += is_right
                count[f"{name} on articles"] += is_right and bool(article)
        counts["Crawlery"]["taken for articles"] += bool(article)
        times.append(_cpu_ms(_page(body).markdown))
    return {
        name: {"F1": 2 * count["right"] / (2 * count["right"] + count["wrong"]), **count}
        for name, count in counts.items()
    } | {"CPU ms with parsing": {"median": median(times), "mean": fmean(times)}}


def books(clone):
    """Ten specs for each of two shops, each learned from one page and tried on a hundred others."""
    root, counts = (
        clone / "resources/datasets/swde-17477",
        {"alone": Counter(), "with six more pages": Counter()},
    )
    for folder in sorted(root.glob("testset/book/*")):
        labels = {}
        for file in root.glob(f"groundtruth/book/{folder.name.removesuffix('-2000')}-*.txt"):
            rows = (line.split("\t") for line in file.read_text("utf-8-sig").splitlines()[2:])
            labels[file.stem.rpartition("-")[2]] = {
                id: [html.unescape(one).strip(": ") for one in values if one != "<NULL>"]
                for id, _, *values in rows
            }
        ids = random.Random(1).sample(range(1000, 2000), 170)
        pages = {str(id): _page((folder / f"{id}.htm").read_bytes()) for id in ids}
        tried = {str(id): Scope(pages[str(id)]) for id in ids[70:]}
        for start in range(0, 70, 7):
            example, *others = map(str, ids[start : start + 7])
            values = {name: known[example][:1] for name, known in labels.items() if known[example]}
            for count, more in zip(counts.values(), ([], [pages[id] for id in others]), strict=True):
                fields = {}
                with suppress(CrawleryError):
                    fields = learn(pages[example], values, more).fields
                for name in values:
                    for id, scope in tried.items():
                        got = folded(str(scope.read(fields[name]))) if name in fields else None
                        count.update(
                            values=bool(labels[name][id]), right=got in map(folded, labels[name][id])
                        )
    return {
        name: {"right": count["right"] / count["values"], "values": count["values"]}
        for name, count in counts.items()
    }


def courts(clone):
    """Without examples. A proposal is right if its rows have four fifths of the cases that the page lists."""
    outcomes = {}
    for file in sorted(clone.glob("tests/examples/*/united_states/[a-l]*.html")):
        labels = file.with_suffix(".compare.json")
        if not (labels.exists() and _is_put_aside(file.name.partition("_")[0])):
            continue
        cases, page = json.loads(labels.read_text()), _page(file.read_bytes())
        try:
            learned = learn(page, {})
        except CrawleryError:
            outcomes[file] = "declined" if len(cases) > 1 else "declined, with under two cases"
            continue
        rows = Scope(page).rows(learned.rows)
        text = folded(" ".join(str(row.read(field)) for row in rows for field in learned.fields.values()))
        found = sum(any(mark in text for mark in _marks_of(case)) for case in cases)
        outcomes[file] = (
            "right" if found >= 0.8 * len(cases) else "partly right" if found else f"wrong: {file.name}"
        )
    return Counter(outcomes.values())


def _marks_of(case):
    number = re.split("[,; ]", case.get("docket_numbers") or "")[0]
    marks = number, case.get("case_names", "")[:18], case.get("download_urls", "").rpartition("/")[2][-25:]
    return [folded(mark) for mark in marks if len(mark) > 3]


def manuals(folder):
    """The share of the headings and code blocks outside the menus that a Markdown parser finds again."""
    count, parser = Counter(), MarkdownIt("commonmark").enable("table")
    for file in sorted(folder.rglob("*.html")):
        page = _page(file.read_bytes())
        tokens = parser.parse(page.markdown())
        inline = (
            tokens[index + 1].children for index, one in enumerate(tokens) if one.type == "heading_open"
        )
        kept = {
            "headings": {
                "".join(_words("".join(part.content for part in parts if part.type != "html_inline")))
                for parts in inline
            },
            "code": {"".join(_words(one.content)) for one in tokens if one.type == "fence"},
        }
        for kind, css in (("headings", ":is(h1, h2, h3, h4, h5, h6)"), ("code", "pre")):
            for text in page.texts(f"{css}:not([role=navigation] *, .navheader *, .navfooter *)"):
                count.update({f"all {kind}": 1, kind: "".join(_words(text)) in kept[kind]})
    return {
        kind: {"kept": count[kind] / count[f"all {kind}"], "of": count[f"all {kind}"]}
        for kind in ("headings", "code")
    }


def growth(_):
    """The CPU time for ten times the page, as a multiple of that for the smaller one."""
    sentence = (
        "<p>In week {0}, the office noted every tide, and the <a href=/{0}>crews</a> read it at six.</p>"
    )
    parts = {
        "paragraphs": sentence,
        "sections": f"<section><h2>Week {{0}}</h2>{sentence}<pre>tide {{0}}</pre></section>",
        "table rows": "<tr><td>Week {0}<td><a href=/{0}>1</a>",
        "cards": f'<div class="card"><h3><a href=/{{0}}>Week {{0}}</a></h3>{sentence}<b>£{{0}}</b></div>',
    }

    def cost(part, count):
        start = f"<article class=hentry><h1>Tides</h1>{sentence * 5}{'<table>' * part.startswith('<tr')}"
        body = (start + "".join(map(part.format, range(count)))).encode()
        return min(_cpu_ms(_page(body).markdown) for _ in range(3))

    return {
        f"{name}, from {count}": cost(part, 10 * count) / cost(part, count)
        for name, part in parts.items()
        for count in (90, 3000)
    }


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measures = {one.__name__: one for one in (articles, books, courts, manuals, growth)}
    arguments.add_argument("measure", choices=measures)
    arguments.add_argument("folder", type=Path, nargs="?")
    given = arguments.parse_args()
    print(json.dumps(measures[given.measure](given.folder), indent=1))
