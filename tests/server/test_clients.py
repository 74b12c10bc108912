"""Firecrawl's own clients, unchanged. They run in a network that has only loopback."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.agents import agent_over_stdio
from tests.support.commands import ROOT
from tests.support.manual import printed_file
from tests.support.programs import need, need_file
from tests.support.python_docs import python_docs
from tests.support.server import HANG, authority, ca_pem
from tests.support.serving import KEY, LOCAL, Served
from tests.support.sites import tree
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.long

MODULES = ROOT / "build/node/node_modules"
PYTHON = """
import json, os, sys
from firecrawl import Firecrawl
client = Firecrawl(api_key=os.environ["FIRECRAWL_API_KEY"], api_url=os.environ["FIRECRAWL_API_URL"])
url = sys.argv[1]
"""
LANGCHAIN = """
import json, sys
from langchain_community.document_loaders import FireCrawlLoader
url = sys.argv[1]
"""
NODE = f"""
const {{Firecrawl}} = require("{MODULES}/firecrawl");
const client = new Firecrawl({{apiKey: process.env.FIRECRAWL_API_KEY}}), url = process.argv[1];
const print = value => console.log(JSON.stringify(value));
"""


def run_python(shell, code, url):
    return shell.start("-c", code, url, program=sys.executable)


def run_node(shell, code, url):
    need_file(MODULES)
    return shell.start("-e", f"{NODE} (async () => {{ {code} }})()", url, program=need("node"))


def printed(started):
    return json.loads(started.finish().stdout)


def firecrawl_mcp(shell):
    return agent_over_stdio(shell, need("node"), need_file(MODULES / "firecrawl-mcp/dist/index.js"))


@pytest.fixture
def pages(machine, shell, site):
    """A site of three pages. The clients of `shell` call a server that can reach it."""
    server = Served(shell, *LOCAL)
    shell.environment |= {"FIRECRAWL_API_URL": server.origin, "FIRECRAWL_API_KEY": KEY}
    return site(tree(3) | {"/slow/": HANG})


def test_each_client_makes_each_of_its_calls(shell, pages):
    python = """
job = client.start_batch_scrape([url, url + "gone"], idempotency_key="once", formats=["html"])
batch = client.batch_scrape([url + "1", url + "2"], poll_interval=0.2)
slow = client.start_crawl(url + "slow/")
active = [crawl.url for crawl in client.get_active_crawls().crawls]
try:
    client.scrape(url, formats=["summary"])
except Exception as error:
    refusal = type(error).__name__
print(json.dumps([
    client.scrape(url, only_main_content=False).metadata.title,
    len(client.map(url).links),
    sorted(document.metadata.title for document in batch.data),
    [active, client.cancel_crawl(slow.id), client.get_crawl_status(slow.id).status],
    [client.get_batch_scrape_errors(job.id).errors, client.get_crawl_errors(slow.id).errors],
    refusal,
]))
"""
    node = """
const batch = await client.batchScrape([url + "1", url + "2"], {pollInterval: 0.2});
const slow = await client.startCrawl(url + "slow/");
const active = (await client.getActiveCrawls()).crawls.map(crawl => crawl.url);
print([
  (await client.scrape(url, {formats: ["markdown"]})).metadata.title,
  (await client.map(url)).links.length,
  batch.data.map(document => document.metadata.title).sort(),
  [active, await client.cancelCrawl(slow.id), (await client.getCrawlStatus(slow.id)).status],
  [(await client.getBatchScrapeErrors(batch.id)).errors, (await client.getCrawlErrors(slow.id)).errors],
  await client.scrape(url, {formats: ["summary"]}).catch(error => error.status),
]);
"""
    langchain = """
[page] = FireCrawlLoader(url, mode="scrape").load()
print(json.dumps([page.metadata["title"], "link" in page.page_content]))
"""
    url = pages.url()
    expected = ["0", 3, ["1", "2"], [[f"{url}slow/"], True, "cancelled"], [[], []]]
    assert printed(run_python(shell, PYTHON + python, url)) == [*expected, "BadRequestError"]
    assert printed(run_node(shell, node, url)) == [*expected, 400]
    assert printed(run_python(shell, LANGCHAIN + langchain, url)) == ["0", True]
    with firecrawl_mcp(shell) as agent:
        assert json.loads(agent.call("firecrawl_scrape", url=url))["metadata"]["title"] == "0"
        assert len(json.loads(agent.call("firecrawl_map", url=url))["links"]) == 3


@contextmanager
def manuals_proxy(shell, servers):
    """nginx with the manual's configuration, in which only the ports and the certificate differ."""
    port, text = free_port(), printed_file("server.md", "crawlery.conf")
    authority().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        shell.folder / "site.pem"
    )
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        ":3002": f":{servers[0].port}",
        ":3003": f":{servers[1].port}",
    }
    changes |= dict.fromkeys(("/etc/ssl/crawlery.pem", "/etc/ssl/private/crawlery.key"), "site.pem")
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    shell.write(
        "nginx.conf",
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {folders}\n{text} }}",
    )
    command = [need("nginx"), "-p", shell.folder, "-c", "nginx.conf", "-e", "nginx.log"]
    with subprocess.Popen(command) as process:
        try:
            eventually((shell.folder / "nginx.pid").exists)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()


def kill_between_calls(server):
    """No client repeats a call whose reply breaks off, and no proxy can."""
    process = psutil.Process(server.command.process.pid)

    def is_frozen_and_idle():
        process.send_signal(signal.SIGSTOP)
        connections = [one for one in process.net_connections("tcp") if one.laddr.port == server.port]
        if not (is_idle := all(one.status == psutil.CONN_LISTEN for one in connections)):
            process.send_signal(signal.SIGCONT)
        return is_idle

    eventually(is_frozen_and_idle)
    server.kill()


CRAWLS = {
    "firecrawl-py": lambda shell, url: run_python(
        shell,
        PYTHON
        + "print(json.dumps([[one.metadata.url, one.markdown[:99]] for one in client.crawl(url).data]))",
        url,
    ),
    "npm": lambda shell, url: run_node(
        shell,
        "print((await client.crawl(url)).data.map(one => [one.metadata.url, one.markdown.slice(0, 99)]))",
        url,
    ),
    "langchain": lambda shell, url: run_python(
        shell,
        LANGCHAIN
        + "print(json.dumps([[d.metadata['url'], d.page_content] for d in FireCrawlLoader(url).load()]))",
        url,
    ),
    "firecrawl-mcp": lambda shell, url: run_python(
        shell,
        f"""
import json, os, sys, types
sys.path.insert(0, "{ROOT}")
from tests.server.test_clients import firecrawl_mcp
with firecrawl_mcp(types.SimpleNamespace(environment=dict(os.environ), folder=".")) as agent:
    job = json.loads(agent.call("firecrawl_crawl", url=sys.argv[1]))
print(json.dumps([[one["metadata"]["url"], one["markdown"][:99]] for one in job["data"]]))
""",
        url,
    ),
}


@pytest.mark.parametrize("client", CRAWLS)
def test_a_crawl_of_pythons_docs_gives_each_page_once_despite_kills(client, machine, shell, tmp_path):
    need_file(MODULES)
    servers = [Served(shell, *LOCAL) for _ in range(2)]
    authorities = str(shell.folder / shell.write("authority.pem", ca_pem()))
    with python_docs(shell, tmp_path) as docs, manuals_proxy(shell, servers) as origin:
        shell.environment |= {"FIRECRAWL_API_URL": origin, "FIRECRAWL_API_KEY": KEY}
        shell.environment |= {"REQUESTS_CA_BUNDLE": authorities, "NODE_EXTRA_CA_CERTS": authorities}
        crawling = CRAWLS[client](shell, docs.home)

        eventually(lambda: len(docs.log) > 80 or crawling.process.poll() is not None)
        for worker in [*servers[0].command.workers(), *servers[1].command.workers()[:1]]:
            worker.kill()
        kill_between_calls(servers[0])
        assert len(docs.log) < len(docs.pages)
        servers[0].start()
        documents = printed(crawling)

    assert sorted(url for url, _ in documents if url.endswith(".html")) == docs.pages
    assert len({url for url, _ in documents}) == len(documents)
    assert all(markdown for _, markdown in documents)
