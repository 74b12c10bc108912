"""Lua has no types, and a misspelt name reads as 0 or nil. So the scripts are checked against the Python."""

import ast
import re
from functools import cache
from pathlib import Path
from typing import get_type_hints

import pytest

import crawler
from crawler.frontier.redis import layout
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.scripts import all_files, load_script
from tests.support.frontiers import PACKED_LEASE_FIELDS

SCRIPTS = sorted(name.removesuffix(".lua") for name in all_files() if "/" not in name)
ALL_LUA = re.sub(r"--.*", "", "".join(all_files().values()))
# The names that the scripts give to each kind of hash.
VARIABLES = {
    layout.RunFields: "run|other|best_run",
    layout.ClusterFields: "cluster",
    layout.LeaseFields: "lease",
    layout.HostFields: "host",
    layout.RunHostFields: "run_host",
    layout.RobotsJobFields: "job",
    layout.RobotsRedirectFields: "redirect",
    layout.RobotsFailureFields: "failure",
}


@cache
def passed_arguments():
    """The keywords with which each script is called from Python."""
    passed = {name: set() for name in SCRIPTS}
    for path in Path(crawler.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            is_script = isinstance(call, ast.Call) and getattr(call.func, "attr", "") in (
                "script",
                "batched",
                "scan_script",
            )
            if is_script and isinstance(name := call.args[0], ast.Constant):
                passed[name.value] |= {keyword.arg for keyword in call.keywords}
                passed[name.value] |= {"cursor"} if call.func.attr == "scan_script" else set()
    return passed


def read_arguments(lua):
    return set(re.findall(r"\bargs\.(\w+)", lua))


@pytest.mark.parametrize("fields", layout.HASHES)
def test_the_scripts_use_exactly_the_declared_fields(fields):
    used = set(re.findall(rf"(?<![\w.])(?:{VARIABLES[fields]})\.(\w+)", ALL_LUA))
    # commit.lua counts these under the name of the outcome, and Python reads them.
    counted = {"done", "failed", "skipped"} & set(get_type_hints(fields))
    assert used | counted == set(get_type_hints(fields))


def test_a_lease_packs_each_of_its_fields():
    assert {"token", "entry", *PACKED_LEASE_FIELDS} == set(get_type_hints(layout.LeaseFields))


def test_a_field_has_one_type_in_every_hash():
    declared = {
        (name, kind is str) for fields in layout.HASHES for name, kind in get_type_hints(fields).items()
    }
    assert len(declared) == len(dict(declared))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_reads_the_arguments_that_python_passes(name):
    passed, from_lease = passed_arguments()[name], {"token", "attempts", "owner"}
    assert read_arguments(all_files()[f"{name}.lua"]) <= passed | from_lease
    assert passed <= read_arguments(load_script(name).source)


def test_the_libraries_read_only_arguments_that_some_script_is_passed():
    passed = set().union(*passed_arguments().values())
    assert read_arguments(ALL_LUA) <= passed | {"token", "attempts", "owner", "nonce"}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_compiles_with_every_key_expanded(scratch_redis, name):
    source, digest = load_script(name)
    assert not re.search(r"\b(Key|Reason)\.", source)
    assert scratch_redis.client.script_load(source) == digest


def test_no_two_scripts_have_one_name():
    assert len(all_files()) == len([*Path(crawler.__file__).parent.rglob("*.lua")])


def test_no_script_spells_a_key_itself():
    assert "PREFIX .." not in ALL_LUA


def test_the_keys_keep_their_released_spelling():
    released = """
        cluster crawls deadlines doomed driver:: format host: lease: loans: lost-broker nothing robots-job:
        robots: run: run::bloom: run::config run::cookies: run::failed run::host: run::origins run::outbox
        run::private run::queue:: run::ranks: run::ready run::robots: run::scope run::seeders run::seen:
        run::stats run::waiting running unreceived: workers
    """
    assert set(released.split()) <= {re.sub(r"\{\w+\}", "", key) for key in Key}
