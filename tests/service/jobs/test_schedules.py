import time

import pytest

from crawler.errors import Conflict, NotFound, UsageError
from crawler.frontier.redis import jobs
from crawler.model.record import StoreError
from crawler.service import saved_definition
from crawler.service.jobs import seeder
from crawler.store.jobs import definitions, leases


def prices(site):
    return {item["sku"]: item["price"] for item in site.client.items("shop")}


def test_three_workers_start_one_run_after_an_outage_of_many_nights(site_in_each_store):
    site = site_in_each_store
    site.run()
    site.client.schedule("shop", "0 3 * * *")
    for _ in range(3):
        site.new_runner()
    site.make_due(10 * 86_400)
    site.step_a_while()
    site.crawl_queued()
    assert site.run_numbers() == [1, 2]
    assert 0 < definitions.schedule_of(site.store, "shop").due_at - time.time() <= 86_400
    [listed] = site.client.schedules()
    assert (listed.last_run, listed.last_run_state, listed.next_run_at[11:]) == (
        2,
        "healthy",
        "03:00:00+00:00",
    )


def test_a_run_waits_for_the_one_before_and_for_a_stop_to_end(site):
    site.client.seed("shop.toml")
    site.client.schedule("shop", "* * * * *")
    site.make_due(60)
    site.step_a_while()
    site.client.stop("shop")
    site.step_until(lambda: "run 1 is stopped" in site.client.schedules()[0].why_late)
    assert site.run_numbers() == [1]
    site.client.resume("shop")
    site.crawl_queued()
    site.step_until(lambda: site.run_numbers() == [1, 2])


def test_a_start_that_is_killed_after_the_run_has_begun_makes_no_second_run(site, monkeypatch):
    site.run()
    site.client.schedule("shop", "@daily")
    seed_in_child = seeder.seed_in_child

    def seed_and_die(*arguments):
        seed_in_child(*arguments)
        monkeypatch.setattr(seeder, "seed_in_child", seed_in_child)
        raise leases.LeaseLost

    monkeypatch.setattr(seeder, "seed_in_child", seed_and_die)
    site.make_due()
    site.step_until(lambda: site.run_numbers() == [1, 2])
    site.crawl_queued()
    site.step_a_while()
    assert site.run_numbers() == [1, 2]
    assert definitions.schedule_of(site.store, "shop").due_at > time.time()


def test_a_start_that_fails_halfway_is_completed_in_the_same_run(site):
    urls = [site.server.url(f"/p/S{number}") for number in range(20)]
    source = f"""
import os, time
options = {{"rate": 0}}
def start():
    for number, url in enumerate({urls}):
        if number == 10 and os.path.exists("broken"):
            raise ValueError("the list is torn")
        time.sleep(0.1 * os.path.exists("broken"))
        yield url
def parse(page):
    yield {{"sku": page.text("h1"), "price": page.text("b")}}
"""
    (site.folder / "shop.py").write_text(source)
    site.run("shop.py")
    site.client.schedule("shop", "@daily")
    (site.folder / "broken").touch()
    site.make_due()
    site.step_until(lambda: "the list is torn" in (site.client.schedules()[0].why_late or ""))
    (site.folder / "broken").unlink()
    site.step_until(lambda: not site.client.schedules()[0].why_late)
    site.crawl_queued()
    assert (site.run_numbers(), site.client.status("shop").items) == ([1, 2], 20)


def test_each_run_reads_the_spider_and_its_seeds_afresh(site):
    (site.folder / "urls.txt").write_text(site.server.url("/p/S1"))
    (spider := site.folder / "shop.py").write_text("def parse(page):\n    yield {'sku': page.text('h1')}\n")
    site.run("shop.py", seeds="urls.txt", name="shop", rate=0)
    site.client.seed(site.server.url("/p/S3"), name="shop")
    site.crawl_queued()
    site.client.schedule("shop", "@daily")
    (site.folder / "urls.txt").write_text(site.server.url("/p/S1") + "\n" + site.server.url("/p/S2"))
    spider.write_text(spider.read_text().replace("}", ", 'price': page.text('b')}"))
    site.night()
    assert prices(site) == {"S1": "1.50", "S2": "2.50", "S3": "3.50"}


def test_a_worker_runs_python_only_from_its_own_folders(site):
    (site.folder / "shop.py").write_text(site.shop.spider(site.server.origin))
    site.run("shop.py")
    site.client.schedule("shop", "@daily")
    (other := site.folder / "other").mkdir()
    site.new_runner(other)
    site.make_due()
    site.step_until(lambda: "shop.py is missing from" in (site.client.schedules()[0].why_late or ""))
    site.new_runner()
    site.step_until(lambda: site.run_numbers() == [1, 2])


def test_a_workers_copy_of_a_spec_counts_only_if_it_is_newer(site):
    (other := site.folder / "other").mkdir()
    stale = site.shop.spec(site.server.origin).replace("sku =", "name =")
    (other / "shop.toml").write_text(stale)
    site.run()
    site.client.schedule("shop", "@daily")
    (site.folder / "shop.toml").unlink()
    site.new_runner(other)
    site.night()
    assert "name" not in next(site.client.items("shop", run=2))
    (other / "shop.toml").write_text(stale)
    site.night()
    assert "name" in next(site.client.items("shop", run=3))


def test_keep_prunes_all_but_the_runs_that_a_receiver_has_yet_to_get(site):
    site.define(output=site.hook)
    site.client.schedule("shop", "@daily", keep=1)
    site.night()
    assert site.run_numbers() == [2]
    site.receiver.failure = 503
    site.night()
    site.night()
    assert site.run_numbers() == [3, 4]
    with pytest.raises(Conflict, match="has yet to get that run"):
        site.client.prune("shop", run=3)
    site.receiver.failure = None
    site.step_until(lambda: site.run_numbers() == [4])
    # Run 3 is pruned as soon as the receiver has it, which may be before run 4 is sent.
    site.step_until(lambda: len(site.receiver.data("run.finished")) >= 4)
    assert [one["run"] for one in site.receiver.data("run.finished")] == [1, 2, 3, 4]


def test_a_trial_or_a_bare_command_leaves_the_definition_alone(site):
    site.define(output="shop.jsonl", item_key="sku", header="X-Team: prices")
    site.client.schedule("shop", "@daily")
    good = (site.folder / "shop.jsonl").read_text()
    assert site.run(max_pages=5) is None
    assert site.run(max_pages=4, output=["shop.jsonl", "trial.jsonl"], new_run=True) is None
    assert (site.folder / "shop.jsonl").read_text() == good
    assert 0 < len((site.folder / "trial.jsonl").read_text()) < len(good)
    site.shop.prices["S1"] = "9.99"
    site.night()
    assert "9.99" in (site.folder / "shop.jsonl").read_text()
    assert len(prices(site)) == 20
    assert all(hit.headers["x-team"] == "prices" for hit in site.server.hits if hit.target != "/robots.txt")

    site.client.seed("shop.toml", output="none")
    site.crawl_queued()
    site.night()
    assert site.client.status("shop").outputs == []
    assert "x-team" not in site.server.hits[-1].headers


def test_off_and_delete_end_a_schedule(site):
    site.run()
    site.client.schedule("shop", "@daily", timezone="Asia/Tokyo", keep=3)
    changed = site.client.schedule("shop", "0 5 * * *")
    assert (changed.timezone, changed.keep, changed.next_run_at[11:]) == ("Asia/Tokyo", 3, "05:00:00+09:00")
    assert site.client.schedule("shop", off=True) is None
    assert site.client.schedules() == []
    with pytest.raises(NotFound, match="has no schedule"):
        site.client.schedule("shop", off=True)
    site.client.schedule("shop", "@daily")
    store = site.store
    site.client.delete("shop")
    assert not definitions.has_jobs(store)


def test_what_workers_could_not_repeat_is_refused(make_site, postgres, tmp_path):
    site = make_site(postgres.new_database())
    for output in ("shop.csv", f"sqlite://{tmp_path}/prices.db?table=products"):
        with pytest.raises(UsageError, match="a worker on any machine"):
            site.client.seed("shop.toml", output=output)
        assert site.run(output=output) is None
        with pytest.raises(UsageError, match="a worker on any machine"):
            site.client.schedule("shop", "@daily")
    with pytest.raises(NotFound, match='did you mean "shop"'):
        site.client.schedule("shops", "@daily")


def test_seeds_from_standard_input_cannot_be_scheduled(cluster_shell, serve):
    cluster_shell.run("seed", "--seeds", "-", "--name", "shop", stdin=serve().url())
    assert "standard input" in cluster_shell.run("schedule", "shop", "@daily", code=1).stderr


def test_a_stop_between_runs_says_that_the_schedule_goes_on(site, caplog):
    site.run()
    site.client.stop("shop")
    assert "--off" not in caplog.text
    site.client.schedule("shop", "@daily")
    site.client.stop("shop")
    assert "schedule shop --off" in caplog.text


def test_a_redeployed_copy_of_the_old_spec_does_not_undo_a_repair(site):
    (other := site.folder / "other").mkdir()
    old = (site.folder / "shop.toml").read_text()
    site.define(output="shop.jsonl", item_key="sku", archive=True)
    site.client.schedule("shop", "@daily")
    site.shop.price_class = "cost"
    site.run()
    site.client.mend("shop", apply=True)
    (site.folder / "shop.toml").unlink()
    (other / "shop.toml").write_text(old.replace("\n", "\r\n"))
    site.new_runner(other)
    site.night()
    assert site.client.schedules()[0].last_run_state == "healthy"


WAITING_SPIDER = """
import os, time
if os.path.exists("wait"):
    os.rename("wait", "waiting")
    while os.path.exists("waiting"):
        time.sleep(0.02)
"""


@pytest.mark.parametrize("meanwhile", ["keep", "delete"])
def test_a_start_that_is_overtaken_while_its_spider_loads_begins_no_run(site, meanwhile):
    (site.folder / "shop.py").write_text(site.shop.spider(site.server.origin) + WAITING_SPIDER)
    site.run("shop.py")
    site.client.schedule("shop", "@daily")
    (site.folder / "wait").touch()
    site.make_due()
    site.step_until((site.folder / "waiting").exists)
    slow, store = site.runners.pop(), site.store
    if meanwhile == "keep":
        site.client.schedule("shop", keep=5)
        site.step_until(lambda: site.run_numbers() == [1, 2])
        site.crawl_queued()
    else:
        site.client.delete("shop")
    (site.folder / "waiting").unlink()
    slow._threads["start", "shop"].join()
    assert len(store.runs("shop")) == {"keep": 2, "delete": 0}[meanwhile]


@pytest.mark.parametrize("is_flushed", [False, True])
def test_a_passing_failure_of_the_store_never_hides_a_standing_definition(
    site, redis_server, monkeypatch, is_flushed
):
    def fail(*_):
        raise StoreError("it is restarting")

    site.define(output=site.hook, item_key="sku")
    if is_flushed:
        redis_server.client.flushall()
    with monkeypatch.context() as patch:
        patch.setattr(saved_definition, "store_of_crawl", fail)
        error = site.run()
    assert is_flushed or "it is restarting" in str(error)
    saved, is_standing = saved_definition.find_saved(site.cluster, "shop")
    assert is_standing and saved.options["item_key"]


def test_seeds_can_be_added_to_a_standing_crawl_without_the_store(site, monkeypatch):
    def fail(*_):
        raise StoreError("it is out of reach")

    site.client.seed("shop.toml", output=site.hook)
    with monkeypatch.context() as patch:
        patch.setattr(site.cluster, "store_of", fail)
        site.client.seed(site.server.url("/p/S3"), name="shop")
    assert site.client.status("shop").queued == 2
    assert saved_definition.find_saved(site.cluster, "shop")[1]


def test_an_older_backup_of_redis_does_not_hide_a_standing_definition(site):
    site.run()
    older = jobs.definition_of(site.cluster.redis, "shop")
    site.define(output=site.hook, item_key="sku")
    jobs.set_definition(site.cluster.redis, "shop", older)
    site.client.seed("shop.toml")
    site.crawl_queued()
    assert (len(site.receiver.items(3)), site.receiver.changes(3)) == (20, [])


@pytest.mark.parametrize("spelling", ["copy", "./copy/"])
def test_a_trial_leaves_the_mirror_of_a_scheduled_crawl_alone(site, spelling):
    def copied():
        return {file: file.read_bytes() for file in (site.folder / "copy").rglob("*.html")}

    site.run(mirror="copy")
    site.client.schedule("shop", "@daily")
    good = copied()
    site.shop.prices.update(dict.fromkeys(site.shop.prices, "9.99"))
    assert site.run(max_pages=5, mirror=spelling, new_run=True) is None
    assert good and copied() == good
    site.night()
    assert any(b"9.99" in page for page in copied().values())


def test_a_trial_leaves_alone_one_of_the_files_that_a_definition_has_for_each_type(site):
    site.run(output="shop-{type}.jsonl")
    site.client.schedule("shop", "@daily")
    [file] = site.folder.glob("shop-*.jsonl")
    good = file.read_text()
    assert site.run(max_pages=5, output=file.name, new_run=True) is None
    assert file.read_text() == good


def test_a_trial_writes_its_own_file_even_if_its_name_fits_the_definitions_pattern(site):
    site.run(output="shop-{type}.jsonl")
    site.client.schedule("shop", "@daily")
    sizes = []
    for pages in (5, 8):
        assert site.run(max_pages=pages, output="shop-trial.jsonl", new_run=True) is None
        sizes.append(len((site.folder / "shop-trial.jsonl").read_text()))
    assert 0 < sizes[0] < sizes[1]
