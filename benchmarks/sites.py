"""The sites that the benchmarks crawl, all on loopback."""

import random
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.waiting import eventually, free_port

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
WORDS = "crawl page host link queue lease worker spider item seed parse fetch store rate scope depth".split()  # noqa: SIM905
# Two ways for a link to name a page of the synthetic site.
PLAIN_ADDRESS, QUERY_ADDRESS = "/p/{}.html", "/p/item?id={}"

_NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors crit;
events {{ worker_connections 4096; }}
http {{
  access_log off; sendfile on; default_type application/octet-stream;
  types {{ text/html html; text/css css; text/javascript js; }}
  map $uri $lifetime {{ ~[.](js|css)$ 1h; default off; }} expires $lifetime;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{ root {folder}/site; location = /p/item {{ try_files /p/$arg_id.html =404; }} {server} }}
}}
"""
_TLS = """listen 127.0.0.1:{port} ssl; keepalive_timeout 0; ssl_protocols TLSv1.2 TLSv1.3;
  ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.pem;"""


@dataclass(frozen=True)
class Site:
    url: str
    ca_file: Path | None = None
    # The first URLs of its other hosts.
    others: tuple[str, ...] = ()


def synthetic_page(number, pages, paragraphs=50, address=PLAIN_ADDRESS):
    """About 30 kB and 50 links. Two of the links make a tree, so that every page can be reached."""
    chance = random.Random(number)
    targets = [(2 * number + 1) % pages, (2 * number + 2) % pages]
    targets += [chance.randrange(pages) for _ in range(paragraphs - 2)]
    body = "".join(
        f'<div class="row"><h3>{WORDS[target % 16]}</h3><p>{" ".join(chance.choices(WORDS, k=88))}</p>'
        f'<a href="{address.format(target)}">page {target}</a></div>\n'
        for target in targets
    )
    head = f'<head><meta charset="utf-8"><title>Page {number}</title></head>'
    return f'<!doctype html><html lang="en">{head}<body>{body}</body></html>'


def write_synthetic(root, pages, address=PLAIN_ADDRESS):
    (root / "p").mkdir()
    for number in range(pages):
        (root / "p" / f"{number}.html").write_text(synthetic_page(number, pages, address=address))
    return address.format(0)


_APP_SCRIPT = """fetch(location.pathname.replace(".html", ".data")).then(reply => reply.text()).then(text => {
  const page = new DOMParser().parseFromString(text, "text/html");
  document.title = page.title;
  document.body.append(...page.body.children);
});"""


def write_scripted(root, pages):
    """Empty pages that share ten scripts and a style sheet. Each loads its content with one more request."""
    (root / "p").mkdir()
    for number in range(9):
        (root / f"library{number}.js").write_text(
            "".join(f"function f{number}_{n}() {{ return {n}; }}\n" for n in range(1000))
        )
    (root / "app.js").write_text(_APP_SCRIPT)
    (root / "app.css").write_text(".row { margin: 1em }")
    scripts = "".join(f'<script src="/{file.name}" defer></script>' for file in sorted(root.glob("*.js")))
    for number in range(pages):
        (root / "p" / f"{number}.html").write_text(
            f'<!doctype html><link rel="stylesheet" href="/app.css">{scripts}'
        )
        (root / "p" / f"{number}.data").write_text(synthetic_page(number, pages))
    return "/p/0.html"


def write_docs(root, copies):
    if not PYTHON_DOCS.is_dir():
        sys.exit("This workload needs Debian's python3.11-doc package.")
    for copy in range(copies):
        (root / f"copy{copy}").symlink_to(PYTHON_DOCS)
    links = "".join(f'<a href="/copy{copy}/index.html">copy</a>' for copy in range(copies))
    (root / "start.html").write_text(f"<html><head><title>Copies</title></head><body>{links}</body></html>")
    return "/start.html"


@contextmanager
def behind_nginx(write, *, tls=False):
    """Serve what `write(root)` puts there. With `tls`, each page needs a new connection."""
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as name:
        folder, port = Path(name), free_port()
        (folder / "site").mkdir()
        start = write(folder / "site")
        server = f"listen 127.0.0.1:{port}; keepalive_requests 1000000;"
        if tls:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(folder / "ca.pem")
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
                folder / "server.pem"
            )
            server = _TLS.format(port=port, folder=folder)
        (folder / "conf").write_text(_NGINX.format(folder=folder, server=server))
        with serving(["nginx", "-e", "stderr", "-c", folder / "conf"], "127.0.0.1", port):
            yield Site(
                f"{'https' if tls else 'http'}://127.0.0.1:{port}{start}", folder / "ca.pem" if tls else None
            )


def _loopback_addresses(count):
    return [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(count)]


@contextmanager
def empty_pages(hosts):
    """Hosts that answer every request with an empty page."""
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
        addresses, port = _loopback_addresses(hosts), free_port()
        server = "".join(f"listen {address}:{port};" for address in addresses)
        server += 'keepalive_requests 1000000; location / { default_type text/plain; return 200 ""; }'
        Path(folder, "conf").write_text(_NGINX.format(folder=folder, server=server))
        with serving(["nginx", "-e", "stderr", "-c", Path(folder, "conf")], addresses[-1], port):
            first, *others = (f"http://{address}:{port}/0" for address in addresses)
            yield Site(first, others=tuple(others))


@contextmanager
def slow_hosts(hosts, *, pages, latency, stalled_in_ten=0, stalled="pages", addresses=None):
    """Gives each host's first URL, and the log of the server: a line of time and host for each request."""
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as name:
        addresses, port, log = addresses or _loopback_addresses(hosts), free_port(), Path(name, "log")
        settings = map(str, (port, pages, latency, stalled_in_ten, stalled, log))
        with serving(
            [sys.executable, "-m", "benchmarks.slow_server", *settings, *addresses], addresses[-1], port
        ):
            yield [f"http://{address}:{port}/p/0.html" for address in addresses], log


@contextmanager
def serving(command, address, port):
    def answers():
        assert server.poll() is None, f"{command[0]} did not start"
        with suppress(OSError), socket.create_connection((address, port)):
            return True
        return False

    with subprocess.Popen(command) as server:
        try:
            eventually(answers, "the site")
            yield
        finally:
            server.kill()
