"""Crawlery installed outside the checkout, in a folder that has another project's Celery files."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from tests.support.commands import ROOT, json_lines
from tests.support.programs import need
from tests.support.serving import Served
from tests.support.sites import titles, tree

PROGRAM = """
    import json, signal, sys, threading
    import crawler

    def work():
        with crawler.crawl(sys.argv[1], rate=0, workers=1) as crawl:
            items.extend(crawl.items())

    def handlers():
        return [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    items, before = [], handlers()
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    print(json.dumps({"items": items, "home": crawler.__file__, "same_handlers": handlers() == before}))
"""


def run(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy_of_the_source(folder):
    for package in ("crawler", "tasks"):
        shutil.copytree(
            ROOT / package, folder / package, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("celeryconfig.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, folder)
    return folder


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = (need("git"), "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.test")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *step)
    return f"git+{source.as_uri()}"


def environment_with(package, folder):
    """A new environment that borrows this one's dependencies, but not its link to the checkout."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *offline, package)
    return folder / "bin"


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=pytest.mark.long)])
def test_an_installed_copy_crawls_and_serves_beside_a_strangers_celery_files(shell, serve, tmp_path, package):
    programs = environment_with(package(copy_of_the_source(tmp_path / "source")), tmp_path / "env")
    shutil.rmtree(tmp_path / "source")
    for name in ("tasks.py", "celeryconfig.py"):
        shell.write(name, "open('imported', 'w')\nraise SystemExit('the wrong file was imported')")
    shell.environment.pop("PYTHONPATH", None)
    here, server = {"cwd": shell.folder, "env": shell.environment, "timeout": 120}, serve(tree(8))

    printed = run(programs / "crawlery", "run", server.url(), "--rate", 0, "--workers", 1, "-o", "-", **here)
    assert titles(json_lines(printed)) == list(range(8))

    report = json.loads(run(programs / "python", shell.write("program.py", PROGRAM), server.url(), **here))
    assert titles(report["items"]) == list(range(8)) and report["same_handlers"]
    assert Path(report["home"]).is_relative_to(tmp_path / "env")
    assert not (shell.folder / "imported").exists() and shell.processes() == []

    console = Served(shell, program=programs / "crawlery")
    files = re.findall(r'"(/static/[^"]*)"', console.request("GET", "/new").text)
    assert len(files) > 4 and all(console.request("GET", file).ok for file in files)


def test_what_kombu_imports_without_declaring_it_is_a_dependency():
    # The borrowed environment above has it through pytest; in a user's, no worker would start.
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(requirement.startswith("packaging") for requirement in declared)
