"""The compose file and the Dockerfile, as far as they can be tried without a Docker engine."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from threading import Event

import psutil
import pytest
import redis
import requests
import yaml

from crawler.demo.server import demo_site
from tests.support.commands import ROOT
from tests.support.compose import COMPOSE_FILE, Composed
from tests.support.gates import gated_tree
from tests.support.programs import need
from tests.support.sites import page_hits, titles
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The file as compose itself reads it, with no variable set."""
    (empty := tmp_path_factory.mktemp("config") / ".env").touch()
    program = [shutil.which("docker") or "false", "compose"]
    if subprocess.run([*program, "version"], capture_output=True).returncode:
        program = [need("docker-compose")]
    command = [
        *program,
        "--env-file",
        empty,
        "-f",
        COMPOSE_FILE,
        "--profile",
        "monitoring",
        "--profile",
        "browser",
        "config",
    ]
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return yaml.safe_load(done.stdout)


@pytest.fixture(scope="module")
def composed(tmp_path_factory):
    with Composed(tmp_path_factory.mktemp("compose")) as composed:
        yield composed


def test_no_port_is_open_beyond_loopback_and_the_servers_have_none(config):
    services = config["services"]
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert published.keys() == {"server", "flower", "prometheus", "grafana"}
    for (port,) in published.values():
        # Compose 1 keeps the short form.
        assert (port["host_ip"] if isinstance(port, dict) else port.partition(":")[0]) == "127.0.0.1"
    for server in ("redis", "postgres"):
        assert all(config["networks"][name].get("internal") for name in services[server]["networks"])
    assert services["flower"]["environment"]["FLOWER_BASIC_AUTH"] == ""
    assert services["grafana"]["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_every_service_has_a_health_check_and_every_mounted_folder_exists():
    for service in yaml.safe_load(COMPOSE_FILE.read_text())["services"].values():
        assert service["healthcheck"]["test"]
        for folder in re.findall(r"\./[\w/]+", " ".join(service.get("volumes", []))):
            assert (ROOT / folder).is_dir()


def test_what_the_dockerfile_copies_builds_the_package_for_a_normal_user(tmp_path):
    dockerfile, allowed = (ROOT / "Dockerfile").read_text(), (ROOT / ".dockerignore").read_text().split()
    for name in " ".join(re.findall(r"^COPY (?!--)(.+) \S+$", dockerfile, re.MULTILINE)).split():
        assert f"!{name}" in allowed
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {"tasks/celeryconfig.py", "crawler/report/templates/base.css"} <= set(wheel.namelist())
        assert all("/" in name for name in wheel.namelist())
        assert "crawler/browser/scripts/snapshot.js" in wheel.namelist()
    stages = dict(re.findall(r"^FROM \S+ AS (\S+)\n((?:.+\n)+)", dockerfile, re.MULTILINE))
    assert list(stages)[-1] == "plain"
    assert all(stages[target].endswith("USER crawlery\n") for target in ("plain", "browser"))


@pytest.mark.long
def test_the_browser_service_renders_pages(composed, config):
    need("chromium")
    assert config["services"]["browser"]["build"]["target"] == "browser"
    service = composed.up("browser")
    with demo_site() as origin:
        composed.shell.run("seed", "load_more.toml", f"{origin}/js/more", "--name", "notes")
        composed.shell.run("wait", "notes")
    assert len(composed.shell.items("notes")) == 50
    service.process.terminate()
    service.finish()


def test_redis_keeps_everything_and_wants_its_password(composed):
    with redis.Redis.from_url(composed.shell.environment["CRAWLERY_REDIS_URL"]) as client:
        assert (client.info()["aof_enabled"], client.info()["maxmemory_policy"]) == (1, "noeviction")
    with redis.Redis("127.0.0.1", composed.ports["6379"], protocol=2, retry=None) as client:  # noqa: SIM117
        with pytest.raises(redis.AuthenticationError):
            client.ping()
    assert composed.is_healthy("postgres")


def test_a_worker_drains_on_sigterm_and_the_next_carries_on(composed, serve):
    shell, site = composed.shell, serve(gated_tree(60, 20, gate := Event()))
    worker = composed.up("worker")
    shell.run("seed", site.url(), "--name", "shop", "--rate", 0, "--timeout", 120)
    eventually(lambda: len(page_hits(site)) == 24, "four pages to be in flight")
    assert composed.is_healthy("worker")
    (child,) = worker.workers()
    worker.process.terminate()
    eventually(lambda: shell.status("shop")["workers"] == 0, "the worker to take no more")
    assert worker.process.poll() is None
    gate.set()
    worker.finish()
    assert not psutil.pid_exists(child.pid)
    assert [shell.status("shop")[count] for count in ("done", "in_flight")] == [24, 0]

    composed.up("worker")
    with demo_site() as origin:
        shell.run("seed", "cities.py", f"{origin}/cities", "--name", "people", "--rate", 0)
        shell.run("wait", "people", "--min-items", 16)
    shell.run("wait", "shop")
    assert titles(shell.items("shop")) == list(range(60))
    assert len(page_hits(site)) == 60


def test_the_server_is_healthy_and_wants_the_key_that_it_made(composed):
    server = composed.up("server")
    composed.wait_until_healthy("server")
    key = eventually(lambda: re.search(r"key=(\S+)", server.stderr))[1]
    with requests.Session() as session:
        session.trust_env, url = False, f"http://127.0.0.1:{composed.ports['3002']}/api/spiders"
        assert session.get(url).status_code == 401
        headers = {"Authorization": f"Bearer {key}", "Host": "server:3002"}
        assert "cities.py" in session.get(url, headers=headers).json()
    server.process.terminate()
    server.finish()


def test_flower_is_healthy_and_wants_the_password_that_it_made(composed):
    assert not composed.is_healthy("flower")
    flower = composed.up("flower")
    composed.wait_until_healthy("flower")
    login = re.search(r"Log in as (\w+) with the password (\w+)", flower.stderr).groups()
    with requests.Session() as session:
        session.trust_env, url = False, f"http://127.0.0.1:{composed.ports['5555']}/tasks"
        assert [session.get(url, auth=auth).status_code for auth in (None, login)] == [401, 200]
