"""A spider inside a project, changed while its crawl is under way."""

import re

import pytest

from crawler.errors import CrawleryError
from crawler.service.commands import steering
from crawler.service.definition import Definition
from crawler.service.plan import make_plan
from crawler.service.starting import open_run
from crawler.testing import Reply, run
from tests.support.commands import ROOT, json_lines
from tests.support.sites import tree

SPIDER = """
    import logging
    from myproj.lib import LABEL

    def parse(page):
        yield from (page.follow(link, parse_leaf) for link in page.links() if link.url != page.url)

    def parse_leaf(page):
        logging.getLogger(__name__).info("reading %s", page.text("title"))
        yield {"label": LABEL}
"""
LIB = """
    from pathlib import Path
    LABEL = Path(__file__).with_name("label.txt").read_text()
"""


def write_project(shell):
    shell.write("myproj/lib.py", LIB)
    shell.write("myproj/label.txt", "old")
    return shell.write("myproj/spiders/x.py", SPIDER)


def test_a_running_worker_logs_for_the_spider_and_rereads_its_data_on_resume(idle_fleet, site):
    fleet, shell, server = idle_fleet, idle_fleet.shell, site(tree(5, fan=4))
    worker = fleet.start_workers(1, "--log-level", "info", "--log-json")
    shell.run("seed", write_project(shell), server.url(), "--name", "shop", "--rate", 0, "--max-pages", 3)
    fleet.finish("shop")
    shell.write("myproj/label.txt", "new")
    shell.run("resume", "shop", "--max-pages", 5)
    assert [item["label"] for item in fleet.finish("shop").items] == ["old", "old", "new", "new"]
    lines = json_lines("\n".join(re.findall(r'^\{.*"reading .*', worker.stderr, re.MULTILINE)))
    assert sorted((line["crawl"], line["url"], line["message"]) for line in lines) == [
        ("shop", server.url(f"/{number}"), f"reading {number}") for number in range(1, 5)
    ]


@pytest.mark.parametrize("scheduler", ["queued", "simple"])
def test_an_edit_that_drops_a_parser_of_waiting_requests_is_refused(idle_fleet, site, scheduler):
    fleet, shell = idle_fleet, idle_fleet.shell
    urls = [site({}).url(f"/{number}") for number in range(3)]
    code = f"import crawler\ndef old(page): pass\nstart = [crawler.Request(url, old) for url in {urls}]"
    path = shell.folder / shell.write("shop.py", code)
    before = fleet.cluster.find(fleet.seed("shop.py", name="shop", scheduler=scheduler))

    shell.write("shop.py", code.replace("old", "new"))
    with pytest.raises(CrawleryError, match=r'shop.py lacks a parser .*: "old" \(3 requests\); keep'):
        steering.resume(fleet.cluster, "shop")
    with pytest.raises(CrawleryError, match="lacks a parser"):
        open_run(
            fleet.cluster, make_plan(Definition.of(path, name="shop")), new_run=False, is_run_command=True
        )
    assert fleet.cluster.find("shop") == before

    shell.write("shop.py", code.replace("old", "new") + "\nold = new")
    steering.resume(fleet.cluster, "shop")
    assert fleet.cluster.find("shop").config.spider != before.config.spider


def test_resume_and_seed_keep_earlier_options_and_run_does_not(idle_fleet, site):
    fleet, url = idle_fleet, site({}).url()
    fleet.seed(url, name="shop", max_depth=2, header=["A: 1"])
    fleet.seed(url, name="shop", timeout=5)
    steering.resume(fleet.cluster, "shop", header="B: 2")
    options = fleet.cluster.find("shop").config.options
    assert (options.max_depth, options.timeout, options.headers) == (2, 5, {"B": "2"})
    plan = make_plan(Definition.of(url, retries=1, name="shop"))
    continued = open_run(fleet.cluster, plan, new_run=False, is_run_command=True)
    assert (continued.number, continued.config.given_options) == (1, {"retries": 1})


def test_the_manuals_on_error_gets_the_last_request_of_a_redirect_with_its_arguments(tmp_path):
    section = (ROOT / "docs" / "spiders.md").read_text().partition("### Failed requests")[2]
    (tmp_path / "cities.py").write_text(
        "def parse(page): yield page.follow('/ana', parse_profile, city='Lisbon')\n"
        "def parse_profile(page, city): pass\n" + re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    )
    pages = {
        "https://example.com/": "home",
        "https://example.com/ana": Reply(status=301, headers={"Location": "/gone"}),
        "https://example.com/gone": Reply(status=410),
    }
    assert run(tmp_path / "cities.py", pages).items == [
        {"name": None, "city": "Lisbon", "url": "https://example.com/gone", "problem": "http_410"}
    ]
