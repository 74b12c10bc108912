"""A scraper's jobs on real workers: the examples against the sample site, and what they rely on."""

import json
import shutil
import subprocess
from hashlib import sha256

import pytest

from crawler.demo.server import demo_site
from tests.support.commands import ROOT, Shell
from tests.support.fetching import refusing_port
from tests.support.programs import need
from tests.support.server import Reply, ca_pem, html, in_turn, links
from tests.support.waiting import eventually, free_port


@pytest.fixture(scope="module")
def sample():
    with demo_site() as origin:
        yield origin


@pytest.fixture
def example(fleet):
    """Seeds an example through the command, and gives the crawl's name and items."""
    shutil.copytree(ROOT / "examples", fleet.shell.folder / "examples", dirs_exist_ok=True)

    def crawl(file, *arguments):
        name = fleet.shell.run("seed", f"examples/{file}", *arguments, "--rate=0", "--new-run").stdout.strip()
        outcome = fleet.finish(name)
        assert outcome.status.failed == 0, outcome.records
        return name, outcome.items

    return crawl


def test_the_shop_is_read_page_by_page(example, sample):
    _, products = example("shop.py", f"{sample}/shop")
    assert sorted(product["sku"] for product in products) == [f"K-00{number}" for number in range(1, 9)]


def test_a_login_on_one_worker_holds_on_the_others(idle_fleet, sample):
    shutil.copy(ROOT / "examples" / "login.py", idle_fleet.shell.folder)
    # One page at a time in each, so that neither can do it all.
    commands = [
        idle_fleet.start_workers(1, "--concurrency=1", "--task-rate=3", "--log-level=debug") for _ in "ab"
    ]
    idle_fleet.shell.run("seed", "login.py", "--arg", f"site={sample}", "--rate=0", "--name=login")
    orders = idle_fleet.finish("login").items
    assert sorted(order["order"] for order in orders) == [f"Order {number}" for number in range(1, 9)]
    assert all("200, 1 item" in command.stderr for command in commands)


def test_a_json_api_is_paged_with_posts(example, sample):
    _, books = example("json_api.py", "--arg", f"site={sample}")
    assert sorted(book["id"] for book in books) == list(range(1, 13))


def test_a_page_that_needs_javascript_is_rendered(example, sample):
    need("chromium")
    _, quotes = example("javascript.py", "--arg", f"site={sample}")
    assert len(quotes) == 3
    assert {"quote": "Slow is smooth."} in quotes


def test_a_docs_site_becomes_a_folder_of_markdown(example, fleet, sample):
    name, _ = example("docs_to_markdown.py", f"{sample}/docs/")
    fleet.shell.run("export", name, "-o", "manual/")
    pages = [file.read_text() for file in (fleet.shell.folder / "manual").rglob("*.md")]
    assert len(pages) == 4
    assert any("# Boiling water" in page for page in pages)
    assert not any("Sample site" in page for page in pages)


def test_the_built_in_spider_can_keep_each_pages_text(fleet, sample):
    (item,) = fleet.crawl(f"{sample}/docs/boil", content="text", max_depth=0).items
    assert "away from the edge" in item["content"]
    assert "**" not in item["content"]


def test_saved_images_reach_the_machine_that_exports(example, fleet, sample, tmp_path):
    name, _ = example("images.py", f"{sample}/gallery")
    with Shell(tmp_path / "elsewhere", CRAWLERY_REDIS_URL=fleet.cluster.redis.url) as elsewhere:
        elsewhere.run("export", name, "-o", "images.jsonl")
        names = [item["file"] for item in elsewhere.read_items("images.jsonl")]
    assert len(set(names)) == 3
    for name in names:
        body = (tmp_path / "elsewhere" / "files" / name).read_bytes()
        assert body.startswith(b"\x89PNG")
        assert name == f"{sha256(body).hexdigest()}.png"


def test_the_city_spec_needs_no_file_on_the_workers_and_equals_the_spider(example, fleet, sample, tmp_path):
    _, by_spider = example("cities.py", f"{sample}/cities")
    spec = shutil.copy(ROOT / "examples" / "cities.toml", tmp_path / "nowhere-else.toml")
    by_spec = fleet.crawl(spec, f"{sample}/cities").items
    assert len(by_spec) == 16
    assert sorted(map(json.dumps, by_spec)) == sorted(map(json.dumps, by_spider))


def test_a_parser_can_ask_for_a_retry_and_for_a_404_and_empty_fields_are_pointed_out(fleet, site):
    spider = """
        import crawler
        options = {"parse_status": [404]}

        def parse(page):
            if page.text("title") == "blocked":
                raise crawler.Retry("block page")
            yield {"status": page.status, "price": page.text(".price")}
            yield from map(page.follow, page.links())
    """
    server = site(
        {"/": in_turn(html("blocked"), html("home", links("/gone", "/wall"))), "/wall": html("blocked")}
    )
    name = fleet.seed(fleet.shell.write("patient.py", spider), server.url(), retries=2)
    outcome = fleet.finish(name)
    assert [item["status"] for item in outcome.items] == [200, 404]
    assert (outcome.status.reasons["failed"], len(server.hits_of("/wall"))) == ({"retry_requested": 1}, 3)
    summary = fleet.shell.run("wait", name).stderr
    assert 'The field "price" was empty in 2 of 2 items' in summary
    assert '"status"' not in summary


def test_a_crawl_goes_through_the_proxy_that_works_for_http_and_https(fleet, site, tmp_path):
    port, log = free_port(), tmp_path / "log"
    (tmp_path / "conf").write_text(f"Port {port}\nListen 127.0.0.1\nLogLevel Info\n")
    (tmp_path / "ca.pem").write_text(ca_pem())
    routes = {"/": html("home", links("/a", "/b")), "*": Reply("<title>leaf</title>")}
    plain, secure = site(routes), site(routes, tls=True)
    command = [need("tinyproxy"), "-d", "-c", tmp_path / "conf"]
    with (
        refusing_port() as dead,
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as proxy,
    ):
        try:
            eventually(lambda: "Accepting connections" in log.read_text(), "the proxy")
            proxies = [f"http://127.0.0.1:{dead}", f"http://127.0.0.1:{port}"]
            outcome = fleet.crawl(plain.url(), secure.url(), proxy=proxies, ca_bundle=tmp_path / "ca.pem")
        finally:
            proxy.kill()
    assert (outcome.status.items, outcome.status.retries) == (6, 0)
    assert log.read_text().count(f"GET {plain.origin}") == len(plain.hits)
    assert log.read_text().count(f"CONNECT {secure.host}") == secure.connections > 0


@pytest.mark.parametrize(
    ("module", "extra", "flags"),
    [
        ("playwright", "browser", ["--render"]),
        ("html_to_markdown", "text", ["--content=markdown"]),
        ("pyarrow", "parquet", ["-o", "items.parquet"]),
        ("psycopg", "postgres", ["--store=postgresql:///none?host=/nonexistent"]),
    ],
)
def test_a_missing_extra_is_named_before_the_crawl(shell, serve, module, extra, flags):
    # To Python, a module that is set to None cannot be found.
    shell.write("hide/sitecustomize.py", f"import sys; sys.modules['{module}'] = None")
    shell.environment["PYTHONPATH"] = str(shell.folder / "hide")
    server = serve({"/": html("home")})
    assert f'pip install ".[{extra}]"' in shell.run("run", server.url(), *flags, code=1).stderr
    assert server.hits == []
