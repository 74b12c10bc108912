import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from crawler.errors import UsageError
from crawler.model.record import StoreError
from crawler.service.jobs.notices import store_outage, troubles
from crawler.service.jobs.notices.store_outage import StoreOutage
from crawler.service.notices import as_plain_text
from tests.support.stores import page, sql


@pytest.fixture
def impatient(monkeypatch):
    for name in ("START_FAILING_SECONDS", "OUTPUT_FAILING_SECONDS"):
        monkeypatch.setattr(troubles, name, 0)


def test_a_break_and_its_recovery_are_told_once_each_by_two_workers(site_in_each_store):
    site = site_in_each_store
    site.define(notify=site.notify)
    site.new_runner(), site.new_runner()
    site.shop.price_class = "cost"
    site.run(), site.run()
    site.shop.price_class = "price"
    site.run(), site.run(), site.run(max_pages=3)
    site.step_a_while()
    assert site.notices.titles == [
        "shop: run 2 is held back, and has replaced nothing",
        "shop has recovered: run 4 is published",
    ]
    assert 'The field "price"' in site.notices.notices[0]["message"]


def test_a_notice_that_could_not_be_sent_comes_later_and_shows_meanwhile(site, caplog):
    site.define(notify=site.notify)
    site.notices.failure, site.shop.price_class = 500, "cost"
    site.run()
    [output] = site.client.status("shop").outputs
    assert "notices by JSON cannot be sent" in output.why_behind
    assert "token-in-path" not in caplog.text + repr(output)
    site.notices.failure = None
    site.step_until(lambda: site.notices.titles)
    site.step_a_while()
    assert len(site.notices.titles) == 1


def test_a_digest_has_old_and_new_values_and_honours_ignored_fields(site):
    (site.folder / "shop.py").write_text(site.shop.spider(site.server.origin))
    site.define("shop.py", notify=site.notify, notify_on="changed", item_key="sku", ignore="content")
    site.run("shop.py")
    assert site.notices.titles == []
    site.shop.prices |= {"S1": "&lt;!channel&gt; @everyone", "NEW": "1"}
    del site.shop.prices["S2"]
    site.run("shop.py")
    [digest] = site.notices.notices
    assert digest["title"] == "shop: 1 changed, 1 added, 1 removed in run 3"
    assert digest["message"].splitlines()[:3] == [
        'Changed sku="S1" price: "1.50" -> "‹!channel> ＠everyone"',
        'Added sku="NEW"',
        'Removed sku="S2"',
    ]
    assert [one.fields for one in site.client.changes("shop") if one.fields] == [["price"]]


def test_a_scheduled_run_that_cannot_start_or_shrinks_to_a_trial_is_told(site, impatient):
    (seeds := site.folder / "urls.txt").write_text("\n".join(site.server.url(f"/p/S{n}") for n in range(20)))
    assert site.run((), seeds="urls.txt", name="shop", rate=0, notify=site.notify) is None
    site.client.schedule("shop", "@daily")
    seeds.unlink()
    site.make_due()
    site.step_until(lambda: site.notices.titles)
    assert "urls.txt is missing" in site.notices.notices[0]["message"]
    seeds.write_text(site.server.url("/p/S1"))
    site.step_until(lambda: len(site.notices.titles) == 2)
    site.crawl_queued()
    assert site.notices.titles == [
        "shop: the scheduled run cannot start",
        "shop: the schedule is no longer held up",
        "shop: run 2 counts as a trial, and is not published",
    ]


def test_an_output_that_keeps_failing_is_told_once(site, impatient):
    site.define(output=site.hook, notify=site.notify)
    site.receiver.failure = 503
    site.run(), site.run()
    site.step_a_while()
    site.receiver.failure = None
    site.step_until(lambda: len(site.notices.titles) > 1)
    assert site.notices.titles == [
        "shop: an output keeps failing",
        "shop: an output works again",
    ]
    assert "status 503" in site.notices.notices[0]["message"]
    assert "token-in-path" not in str(site.notices.notices)


def test_a_stall_is_told_with_its_cause(site, monkeypatch):
    monkeypatch.setattr(troubles, "STALLED_SECONDS", 0.2)
    site.client.seed("shop.toml", notify=site.notify)
    site.step_until(lambda: site.notices.titles)
    assert "no workers are running" in site.notices.notices[0]["message"]
    site.crawl_queued()
    assert site.notices.titles == ["shop: run 1 has stalled", "shop is no longer stalled"]


def test_a_run_that_has_lost_redis_is_told_too(site, redis_server, monkeypatch):
    site.client.seed("shop.toml", notify=site.notify)
    site.new_runner()
    site.cluster.redis.timeout = 0
    redis_server.kill()
    monkeypatch.setattr(troubles, "STALLED_SECONDS", 0.2)
    site.step_until(lambda: site.notices.titles)
    site.step_a_while()
    [notice] = site.notices.notices
    assert "cannot use Redis" in notice["message"]


def test_a_stall_is_not_over_because_its_run_is_stopped_or_gone_from_redis(site, redis_server, monkeypatch):
    monkeypatch.setattr(troubles, "STALLED_SECONDS", 0.2)
    site.client.seed("shop.toml", notify=site.notify)
    site.step_until(lambda: site.notices.titles)
    site.client.stop("shop")
    site.step_a_while()
    redis_server.client.flushall()
    site.step_until(lambda: len(site.notices.titles) > 1)
    site.step_a_while()
    assert site.notices.titles == ["shop: run 1 has stalled", "shop: run 1 is lost, and has replaced nothing"]
    monkeypatch.setattr(troubles, "STALLED_SECONDS", 60)
    assert site.run() is None
    assert "shop has recovered: run 2 is published" in site.notices.titles


def test_a_run_that_another_redis_is_crawling_is_not_lost(site, monkeypatch):
    site.define(notify=site.notify)
    site.store.begin_run("shop", 2, "elsewhere")
    watcher, clock = troubles.Troubles(site.cluster, site.store), SimpleNamespace(monotonic=lambda: seconds)
    monkeypatch.setattr(troubles, "time", clock)
    for seconds in (1, 51, 101):
        site.store.write("elsewhere", [page(seconds)])
        assert watcher.news("shop", {}) == ({}, [])
    seconds += 61
    assert "run 2 is lost" in watcher.news("shop", {})[0]["run"].notice.title


def test_an_output_that_is_removed_has_not_recovered(site, impatient):
    site.define(output=site.hook, notify=site.notify)
    site.receiver.failure = 503
    site.run()
    site.step_until(lambda: site.notices.titles)
    site.define(notify=site.notify)
    site.step_a_while()
    assert site.notices.titles == ["shop: an output keeps failing"]


def test_going_back_to_an_earlier_run_is_no_break(site):
    site.define(notify=site.notify)
    site.client.schedule("shop", "@daily")
    site.night()
    site.client.accept("shop", run=1)
    site.step_a_while()
    assert (site.notices.titles, site.client.schedules()[0].last_run_state) == ([], "trial")


def test_one_worker_tells_that_the_store_is_down_and_any_that_it_works_again(site, monkeypatch):
    monkeypatch.setattr(troubles, "STALLED_SECONDS", 0)
    site.define(notify=site.notify)
    first, second = (StoreOutage(site.cluster, site.store) for _ in range(2))
    for outage in (first, second, first):
        outage.note_failure(StoreError("it is gone"))
    second.note_success()
    assert [notice["type"] for notice in site.notices.notices] == ["failure"]
    monkeypatch.setattr(store_outage, "QUIET_SECONDS", 0)
    for outage in (StoreOutage(site.cluster, site.store), first, second):
        outage.note_success()
    assert [notice["type"] for notice in site.notices.notices] == ["failure", "success"]


def test_a_store_that_refuses_writes_counts_as_failing(site):
    site.define(notify=site.notify)
    site.client.schedule("shop", "@daily")
    site.make_due()
    sql(site.store, "CREATE TRIGGER refuse BEFORE UPDATE ON crawlery_definitions BEGIN SELECT missing(); END")
    assert "missing" in str(site.step_until(site.new_runner().recent_store_error))


@pytest.mark.parametrize("url", ["", "slak://hunter2", "slack://hunter2"])
def test_a_bad_url_is_refused_without_being_shown(site, url, caplog):
    with pytest.raises(UsageError, match="--notify") as raised:
        site.client.seed("shop.toml", notify=url)
    assert "hunter2" not in str(raised.value) + caplog.text


PIECES = [
    "<!channel>",
    "<@U1>",
    "@here",
    "#general",
    "~town",
    "[a](b)",
    "![a](b)",
    "[b]",
    "<b>",
    "&lt;",
    "**",
    "_",
    "__",
    "`",
    "||",
    "a",
    " ",
    "\n",
    "> ",
    "- ",
    "1. ",
    "\\",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_text_from_a_page_mentions_nobody_and_becomes_no_markup(text):
    line = as_plain_text(f'Changed "{text}"')
    assert not re.search(r"[@<\n]|\B#\w|~|&lt;|\|\||\[b\]", line)
    _, inline, _ = MarkdownIt().parse(line)
    assert [child.type for child in inline.children] == ["text"]


def test_ordinary_text_stays_as_it_is():
    text = 'sku_id="A-1" price: 9.5 -> 10 (div > a.next, https://shop.example/p?a=1&b=2)'
    assert as_plain_text(text) == text
