"""`crawlery metrics`, and the files under deploy/ in a real Prometheus."""

import json
import math
import re
import subprocess
from urllib.parse import urlencode

import pytest
import yaml

from tests.support.commands import ROOT
from tests.support.compose import Composed
from tests.support.metrics import get, scrape
from tests.support.programs import need
from tests.support.server import Reply, Server, html, in_turn, links
from tests.support.waiting import eventually

DEPLOY = ROOT / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/crawlery.json").read_text())
ODD_STATUSES = range(460, 490)
BODY = "<title>slow</title>"


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A finished crawl, `shop`, and a running one, `busy`, with one host of two told to wait."""
    odd = {f"/{status}": Reply(status=status) for status in ODD_STATUSES}
    routes = odd | {"/flaky": in_turn(Reply(status=500), html("flaky")), "/slow": Reply(BODY, delay=0.3)}
    endless = {"*": lambda hit: html("page", links(*(f"/{hit.time}-{n}" for n in range(2))))}
    with (
        Composed(tmp_path_factory.mktemp("monitoring")) as composed,
        Server(routes | {"/": html("home", links(*routes, "/gone"))}) as shop,
        Server(endless, address="127.0.0.2") as busy,
        Server({"/": Reply(status=429, headers=["Retry-After: 900"])}, address="127.0.0.3") as tired,
    ):
        composed.up("metrics"), composed.up("worker"), composed.up_prometheus()
        composed.shell.run("seed", busy.url(), tired.url(), "--name", "busy")
        composed.shell.run("seed", shop.url(), "--name", "shop", "--rate", 0, "--retry-delay", 0)
        composed.shell.run("wait", "shop", code=3)
        composed.wait_until_healthy("metrics")
        composed.wait_until_healthy("prometheus")
        yield composed


def ask(composed, path, **parameters):
    url = f"http://127.0.0.1:{composed.ports['9090']}/api/v1/{path}?{urlencode(parameters)}"
    return json.loads(get(url))["data"]


def test_a_finished_crawl_keeps_series_that_agree_with_its_site(watched):
    values = scrape(watched.ports["9555"])

    def split(name):
        return {key[2]: value for key, value in values.items() if key[:2] == (f"crawlery_{name}", "shop")}

    assert split("requests") == {"queued": 0, "active": 0, "done": 3, "failed": 31, "skipped": 0}
    assert split("state") == {"running": 0, "stopped": 0, "finished": 1}
    assert split("responses_total") == {"200": 3, "404": 1, "500": 1, "other": len(ODD_STATUSES)}
    assert split("failures") == {"http_4xx": 31}
    for name, value in {"items_total": 3, "retries_total": 1, "workers": 1, "outbox_commits": 0}.items():
        assert values[f"crawlery_{name}", "shop"] == value
    assert (
        values["crawlery_response_bytes_total", "shop"] == watched.shell.status("shop")["bytes"] > len(BODY)
    )
    buckets = split("fetch_seconds_bucket")
    assert buckets["0.25"] < buckets["+Inf"] == sum(split("responses_total").values())
    assert values["crawlery_fetch_seconds_sum", "shop"] >= 0.3


def test_a_host_that_asked_to_wait_counts_as_throttled(watched):
    def hosts():
        values = scrape(watched.ports["9555"])
        return values["crawlery_hosts", "busy"], values["crawlery_throttled_hosts", "busy"]

    eventually(lambda: hosts() == (2, 1), "one host of two to be throttled")


def test_every_query_of_the_dashboard_returns_data(watched):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    (variable,) = DASHBOARD["templating"]["list"]

    def has_data(query):
        query = query.replace("$crawl", variable["allValue"]).replace("$__rate_interval", "1m")
        return any(
            math.isfinite(float(one["value"][1])) for one in ask(watched, "query", query=query)["result"]
        )

    assert len(queries) > 15
    for query in queries:
        eventually(lambda query=query: has_data(query), query, every=0.2)
    series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert ask(watched, f"label/{label}/values", **{"match[]": series}) == ["busy", "shop"]


def test_every_series_that_an_alert_reads_exists(watched):
    rules = [rule for group in ask(watched, "rules")["groups"] for rule in group["rules"]]
    assert sum(rule["type"] == "alerting" for rule in rules) == 7
    for selector in re.findall(
        r"(?:[\w:]*crawlery_[\w:]+|\bup\b)(?:\{.*?\})?", " ".join(r["query"] for r in rules)
    ):
        eventually(lambda s=selector: ask(watched, "query", query=s)["result"], selector, every=0.2)


def test_promtool_accepts_the_series_and_passes_the_alerts_tests(watched):
    exposed, promtool = get(f"http://127.0.0.1:{watched.ports['9555']}/metrics"), need("promtool")
    subprocess.run([promtool, "check", "metrics"], input=exposed, text=True, check=True)
    subprocess.run([promtool, "test", "rules", DEPLOY / "prometheus/alerts.test.yml"], check=True)


def test_the_dashboard_names_the_data_source_that_is_provisioned():
    provisioned = yaml.safe_load((DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text())
    users = [*DASHBOARD["panels"], *DASHBOARD["templating"]["list"]]
    assert {user["datasource"]["uid"] for user in users} == {provisioned["datasources"][0]["uid"]}


def test_the_exporter_outlasts_redis_and_says_when_it_is_away(cluster_shell, redis_server):
    exporter = cluster_shell.start("metrics", "--port", 0)
    port = eventually(lambda: re.search(r"http://127.0.0.1:(\d+)/metrics", exporter.stderr))[1]
    assert "cannot listen on" in cluster_shell.run("metrics", "--port", port, code=1).stderr
    assert scrape(port)["crawlery_redis_up",] == 1
    redis_server.kill()
    assert scrape(port) == {("crawlery_redis_up",): 0}
    redis_server.start()
    assert scrape(port)["crawlery_redis_up",] == 1
    exporter.process.terminate()
    assert "Traceback" not in exporter.finish().stderr
