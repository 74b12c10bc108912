"""How often `mend` is right after real redesigns: python -m benchmarks.mending PATH/TO/recipe-scrapers

The history of https://github.com/hhursev/recipe-scrapers (MIT) has saved pages with their expected values. A
selector is learned on each version of a page, and mended for the next. None of that project's code is run.
"""

import argparse
import ast
import json
import re
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import pairwise

from selectolax.lexbor import LexborHTMLParser
from urllib3 import HTTPHeaderDict

from crawler.errors import CrawleryError, PageError
from crawler.features.learning.learn import learn
from crawler.features.learning.mending.fields import Declined, mend_field, wanted_for
from crawler.features.learning.search.candidates import MIN_SIMILARITY
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import folded, listed, similarity
from crawler.features.learning.spec_files import as_toml
from crawler.model.download import Response
from crawler.parsing.page import Page

FIELDS = ("title", "ingredients")


def git(repository, *arguments):
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=False).stdout


def expected_values(repository, commit, path):
    """Newer commits have them in a JSON file beside the page, and older ones as literals in a test."""
    stem = path.removesuffix(".testhtml")
    if text := git(repository, "show", f"{commit}:{stem}.json"):
        return json.loads(text)
    test = f"{path.partition('test_data')[0]}test_{stem.rpartition('/')[2]}.py"
    found = {}
    with suppress(SyntaxError):
        for function in ast.walk(ast.parse(git(repository, "show", f"{commit}:{test}"))):
            name = function.name.removeprefix("test_") if isinstance(function, ast.FunctionDef) else ""
            kind = ast.List if name == "ingredients" else ast.Constant
            for node in ast.walk(function) if name in FIELDS else ():
                with suppress(ValueError):
                    if isinstance(node, kind):
                        found.setdefault(name, ast.literal_eval(node))
    return found


def redesigns(repository, letters):
    """Each site with two successive versions of its page: the git blob, and the expected values."""
    log = git(
        repository,
        "log",
        "--reverse",
        "--first-parent",
        "-m",
        "--raw",
        "--no-abbrev",
        "--no-renames",
        "--format=%H",
        "--",
        "*.testhtml",
    )
    versions = defaultdict(dict)
    for line in filter(None, log.decode().splitlines()):
        if not line.startswith(":"):
            commit = line
            continue
        fields, path = line.split("\t")
        site, blob = re.sub(r"(_?1)?\.testhtml", "", path.rpartition("/")[2]), fields.split()[3]
        if re.match(f"[{letters}]", site) and blob.strip("0"):
            versions[site].setdefault(blob, (commit, path))
    for site, blobs in sorted(versions.items()):
        known = [
            (blob, expected_values(repository, *place)) for blob, place in blobs.items() if len(blobs) > 1
        ]
        known = [(blob, values) for blob, values in known if all(map(values.get, FIELDS))]
        for old, new in pairwise(known):
            before, after = (
                b"".join(git(repository, "cat-file", "blob", blob).split()) for blob, _ in (old, new)
            )
            if before != after:
                yield repository, site, old, new


def load(repository, blob, is_stripped):
    body = git(repository, "cat-file", "blob", blob)
    if is_stripped:
        tree = LexborHTMLParser(body.decode(errors="replace"))
        for node in tree.css('script[type*="ld+json" i], meta'):
            node.decompose()
        for name in ("itemprop", "property"):
            for node in tree.css(f"[{name}]"):
                del node.attrs[name]
        body = tree.html.encode()
    headers = HTTPHeaderDict({"Content-Type": "text/html; charset=utf-8"})
    return Scope(Page(Response("http://localhost/", 200, headers, body, "text/html")))


def is_right(found, expected):
    """The same entries, by their letters and digits, since the expected ones have tidied punctuation."""
    found, expected = (
        sorted(re.sub(r"[\W_]", "", folded(str(one))) for one in listed(each)) for each in (found, expected)
    )
    return list(filter(None, found)) == list(filter(None, expected))


def learned(scope, name, expected):
    with suppress(CrawleryError, PageError):
        field = learn(scope.page, {name: list(map(str, listed(expected)))}).fields[name]
        return field if is_right(scope.read(field), expected) else None


def rests_on_structured_data(field):
    return bool(field.json_ld or re.search(r"itemprop|property=|meta\[", field.css or ""))


def try_redesign(case):
    """For each field, with and without structured data: its group, its outcome and a line of detail."""
    repository, site, (old_blob, old_values), (new_blob, new_values) = case
    results = []
    for is_stripped in (False, True):
        old, new = load(repository, old_blob, is_stripped), load(repository, new_blob, is_stripped)
        for name in FIELDS:
            variant = "structured data removed" if is_stripped else "whole pages"
            if not (field := learned(old, name, old_values[name])):
                results.append((variant, "not learned", "", ""))
                continue
            try:
                repair = mend_field([(new, old.read(field))], lambda _, old=old: old, wanted_for(name, field))
                outcome = (
                    "left alone"
                    if not repair
                    else "right"
                    if is_right(new.read(repair.field), new_values[name])
                    else "wrong"
                )
            except Declined:
                repair, outcome = None, "declined"
            if is_right(new.read(field), new_values[name]):
                group = "still worked"
            elif similarity(new.read(field), new_values[name]) >= MIN_SIMILARITY:
                group = "gave nearly the expected values"
            else:
                group = (
                    "broke"
                    if learned(new, name, new_values[name])
                    else "broke, and no selector gives the new values"
                )
            if group == "broke" and similarity(old_values["title"], new_values["title"]) < MIN_SIMILARITY:
                group = "broke, and the new page has another recipe"
            if repair and rests_on_structured_data(repair.field):
                outcome += " (structured data)"
            now = repair.field if repair else field
            detail = f"{site} {name} {new_blob[:8]}: {as_toml(field)} -> {as_toml(now)}"
            for label, value in (("was", old.read(field)), ("got", new.read(now)), ("not", new_values[name])):
                detail += f"\n  {label} {value!r}"
            results.append((variant, group, outcome, detail))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("--letters", default="a-l", help="the first letters of the sites to use")
    parser.add_argument(
        "--details", action="store_true", help="show each selector that was not mended rightly"
    )
    arguments = parser.parse_args()
    cases = list(redesigns(arguments.repository, arguments.letters))
    totals = defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for variant, group, outcome, detail in (
            one for results in pool.map(try_redesign, cases) for one in results
        ):
            totals[variant, group][outcome] += 1
            is_fine = outcome.startswith("right") or (outcome == "left alone" and "broke" not in group)
            if arguments.details and detail and not is_fine:
                print(f"{variant}; {group}; {outcome}; {detail}")
    print(f"{len(cases)} pairs of pages")
    for (variant, group), outcomes in sorted(totals.items()):
        print(
            f"{variant}; {group}: {outcomes.total()}",
            *(f"{count} {name}" for name, count in sorted(outcomes.items()) if name),
            sep=", ",
        )


if __name__ == "__main__":
    main()
