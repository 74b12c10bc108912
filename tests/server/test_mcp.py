"""The tools for agents, through the official client."""

import json
import re
import threading

import pytest

from tests.support.agents import agent_over_http, agent_over_stdio
from tests.support.commands import PROGRAMS
from tests.support.python_docs import python_docs
from tests.support.server import held, html, links
from tests.support.serving import LOCAL
from tests.support.sites import tree
from tests.support.waiting import eventually


@pytest.fixture
def agent(server):
    with agent_over_http(server) as connected:
        yield connected


def crawl(agent, url, **arguments):
    name = re.search(r'"(.+)"', agent.call("start_crawl", url=url, **arguments))[1]
    eventually(lambda: "is finished" in agent.call("crawl_status", name=name, wait_seconds=1000), seconds=200)
    return name


def test_there_are_eight_tools_with_short_definitions(agent):
    tools = agent.tools()
    assert len(tools) == 8
    assert sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools) < 8000


def test_a_long_page_is_read_in_parts_from_one_fetch(agent, site):
    lines = [f"Sentence number {number} of the book." for number in range(2000)]
    pages = site({"/": html("Book", "".join(f"<p>{line}" for line in lines))})

    parts = agent.all_parts("read_page", url=pages.url())

    assert len(parts) > 3
    assert re.findall(r"Sentence .*", "\n".join(parts)) == lines
    assert len(pages.hits_of("/")) == 1


def test_a_large_map_comes_in_parts(agent, site):
    paths = [f"/page-{number}" for number in range(1000)]
    pages = site({"/": html("home", links(*paths)), "*": html("leaf")})

    parts = agent.all_parts("map_site", url=pages.url())

    assert len(parts) > 1
    assert re.findall(r"/page-\d+", "\n".join(parts)) == paths


def test_items_and_changes_of_a_crawl_come_in_parts(agent, site):
    paths = [f"/docs/{number}" for number in range(50)]
    pages = site(
        {"/": html("home", links("/blog", *paths)), "*": lambda hit: html(hit.target, "Tea. " * 1000)}
    )
    name = crawl(agent, pages.url(), url_contains="/docs/")

    lines = [line for part in agent.all_parts("read_items", name=name) for line in part.splitlines()[1:]]
    assert sorted(json.loads(line)["title"] for line in lines) == sorted(["home", *paths])

    pages.routes["*"] = lambda hit: html(f"New {hit.target}", "Tea. " * 1000)
    crawl(agent, pages.url(), url_contains="/docs/", name=name)
    parts = agent.all_parts("list_changes", name=name)
    assert (len(parts), "\n".join(parts).count('-> "New /docs/')) == (2, 50)
    assert name in agent.call("crawl_status")


def test_starting_a_crawl_by_its_name_never_replaces_its_definition(server, agent, site):
    url, spec = site(tree(2)).url(), 'pages.home.fields.title = "title"'
    server.crawl(name="nightly", urls=[url], spec=spec)

    assert "other URLs" in agent.refusal("start_crawl", url=f"{url}1", name="nightly")
    assert "Run 2" in agent.call("start_crawl", url=url, name="nightly")

    assert server.get("/api/crawls/nightly/definition")["spec"] == spec


def test_a_crawl_is_stopped(agent, site):
    release = threading.Event()
    agent.call("start_crawl", url=site({"/": held(release, html("home", links("/a")))}).url(), name="slow")
    assert "is stopped" in agent.call("stop_crawl", name="slow")
    release.set()
    assert "no crawl named" in agent.refusal("stop_crawl", name="unknown")


def test_a_read_only_key_can_use_only_the_tools_that_fetch_and_change_nothing(server, site):
    pages = site(tree(2))
    name = server.crawl(urls=[pages.url()])
    with agent_over_http(server, server.new_key(read_only=True)) as agent:
        assert '"title": "1"' in agent.call("read_items", name=name, fields=["title"])
        for tool in ("read_page", "map_site", "start_crawl"):
            assert "read-only" in agent.refusal(tool, url=pages.url("/unread"))
        assert "read-only" in agent.refusal("stop_crawl", name=name)
    assert not pages.hits_of("/unread")


def test_on_stdio_a_private_address_is_refused_and_nothing_is_left_running(shell, site):
    pages = site(tree(1))
    with agent_over_stdio(shell, PROGRAMS / "crawlery", "mcp", "--workers", 1) as agent:
        for tool in ("read_page", "map_site", "start_crawl"):
            assert "--allow-private" in agent.refusal(tool, url=pages.url())
    assert not pages.hits
    eventually(lambda: not shell.processes(), "its workers and Redis to end")


@pytest.mark.long
def test_an_answer_is_found_in_a_crawled_manual(machine, shell, tmp_path):
    with (
        python_docs(shell, tmp_path) as docs,
        agent_over_stdio(shell, PROGRAMS / "crawlery", "mcp", *LOCAL) as agent,
    ):
        name = crawl(agent, docs.home)

        found = agent.call("search_crawl", name=name, query="default maxsize of functools lru_cache")

        assert len(found) < 20_000
        assert "maxsize=128" in found.replace("*", "")
        url = re.search(r"^--- (\S+/library/functools\.html)", found, re.MULTILINE)[1]
        assert "default value of 128" in "".join(agent.all_parts("read_page", url=url))
