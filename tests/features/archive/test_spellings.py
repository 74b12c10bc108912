"""Commands find a page under any spelling that its run takes for the same."""

from dataclasses import replace
from itertools import count

import pytest

from crawler.frontier.identity import Identity
from crawler.frontier.redis import runs
from crawler.service.definition import Definition
from crawler.service.plan import make_plan
from crawler.service.run_changes import note_config
from crawler.service.starting import add_seeds, open_run
from tests.support.commands import json_lines
from tests.support.fleet import running_fleet
from tests.support.server import Reply, html, links


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("spellings"), workers=1) as running:
        yield running


@pytest.fixture
def forum(serve):
    """The home page links to one page in two ways, and to a topic with a new session id each time."""
    sessions = count()

    def home(hit):
        session = f"{next(sessions):032x}"
        return html("home", links("/%7eann", "/~ann", f"/topic?s={session}&amp;n=1", "/%7eprivate"))

    def page(hit):
        if hit.headers.get("if-none-match"):
            return Reply(status=304)
        return html("topic" if "topic" in hit.target else "ann", "", 'ETag: "1"')

    return serve({"/": home, "/robots.txt": Reply(status=404), "*": page})


def crawl(fleet, forum, name, identity):
    plan = make_plan(Definition.of(forum.url(), rate=0, archive=True, exclude="private", name=name))
    run = open_run(fleet.cluster, plan, new_run=True, is_run_command=False)
    # Workers may have read the run already, so the run with the wanted rules gets an id of its own.
    first = run
    run = replace(first, id=f"{first.id}v", version=0, config=replace(first.config, identity=identity))
    assert runs.put(fleet.cluster.redis, run, replaces=first.id, seeder=plan.seeding_id)
    store = fleet.cluster.store_of(run)
    store.delete_run(first.id)
    store.begin_run(name, run.number, run.id)
    run = runs.load(fleet.cluster.redis, run.id)
    note_config(fleet.cluster, run)
    list(add_seeds(fleet.cluster, run, plan))
    return fleet.finish(name)


@pytest.mark.parametrize(("identity", "items"), [(Identity.V1, 4), (Identity.V2, 3)])
def test_why_and_reparse_keep_to_the_rules_of_the_run(fleet, forum, identity, items):
    name = f"why-{identity}"
    live = crawl(fleet, forum, name, identity)
    reparsed = json_lines(fleet.shell.run("reparse", name, "--workers", 1, "-o", "-").stdout)
    assert len(live.items) == items
    assert sorted(item["url"] for item in reparsed) == sorted(item["url"] for item in live.items)

    def why(target):
        return fleet.shell.run("why", name, forum.url(target)).stdout

    assert why("/%7eann").count(": done") == 1
    assert (": done" in why("/topic?n=1")) == (identity == Identity.V2)
    assert "not followed (excluded)" in why("/%7eprivate" if identity == Identity.V1 else "/~private")


@pytest.mark.parametrize("identity", Identity)
def test_a_recrawl_revalidates_a_page_whose_session_id_is_new(fleet, forum, identity):
    name = f"recrawl-{identity}"
    crawl(fleet, forum, name, identity)
    again = crawl(fleet, forum, name, Identity.V2)
    assert sorted(item["title"] for item in again.items) == ["ann", "home", "topic"]
    assert ["if-none-match" in hit.headers for hit in forum.hits if "topic" in hit.target] == [False, True]
    assert fleet.shell.run("changes", name).stdout == ""
