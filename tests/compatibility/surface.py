"""Describes what the manual offers to programs and scripts, as one fact on each line.

public_surface.txt holds the facts of the last release. After a release, add whatever its manual has gained
to the lists below, and write the file again from the repository's root:

    python -m tests.compatibility.surface > tests/compatibility/public_surface.txt

Lines may be added to that file. A line that goes or changes is a broken promise.
"""

import inspect
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

import crawler
from crawler import testing
from crawler.cli.group import app
from tests.compatibility.sites import SHOP
from tests.compatibility.stored import FORMATS, SPIDER, cluster, half_done_cluster, sqlite_archive
from tests.support.commands import json_lines
from tests.support.waiting import eventually

# The members that the manual names. The classes have others, which are internal.
_SELECTING = "text texts attr select links xpath"
MEMBERS = {
    "Page": f"{_SELECTING} resolve json metadata markdown soup save follow submit "
    "url status headers body html depth referrer seed",
    "Page.metadata": "title description language canonical opengraph json_ld",
    "Element": f"{_SELECTING} html",
    "Link": "url text",
    "Request": "replace url parser arguments priority headers method body key render wait_for",
    "PageError": "reason detail status",
    "Retry": "reason detail status",
    "Crawl": "items stats stop __enter__ __exit__",
    "testing.Reply": "body status headers",
    "testing.Result": "items requests files failed missing",
}

_DESCRIBE_TASKS = """
import inspect, json
from celery.app.utils import find_app
app = find_app("tasks")
app.loader.import_default_modules()
tasks = {name: task for name, task in app.tasks.items() if not name.startswith("celery.")}
print(json.dumps({name: list(inspect.signature(task.run).parameters) for name, task in tasks.items()}))
"""


def python_facts(folder):
    for name in crawler.__all__:
        if hasattr(crawler, name):
            yield f"crawler exports {name}"
    for error in (crawler.CrawleryError, crawler.PageError, crawler.Retry):
        for base in (Exception, crawler.CrawleryError, crawler.PageError):
            if issubclass(error, base) and error is not base:
                yield f"{error.__name__} is a subclass of {base.__name__}"

    for name in ("crawl", "Link", "Request", "PageError", "Retry"):
        yield from _parameter_facts(name, getattr(crawler, name))
    for name in ("run", "page", "Reply"):
        yield from _parameter_facts(f"testing.{name}", getattr(testing, name))

    page = testing.page('<a href="/next">Next</a>')
    examples = {
        "Page": page,
        "Page.metadata": page.metadata,
        "Element": page.select("a")[0],
        "Link": page.links()[0],
        "Request": crawler.Request(page.url),
        "PageError": crawler.PageError("timeout"),
        "Retry": crawler.Retry(),
        "Crawl": crawler.Crawl,
        "testing.Reply": testing.Reply(),
        "testing.Result": testing.run(SPIDER, {page.url: "<title>Shop</title>"}),
    }
    for owner, names in MEMBERS.items():
        for name in names.split():
            if not hasattr(examples[owner], name):
                continue
            member = getattr(examples[owner], name)
            if not inspect.isroutine(member):
                yield f"{owner}.{name} is an attribute"
            elif name.startswith("__"):
                yield f"{owner}.{name} is a method"
            else:
                yield from _parameter_facts(f"{owner}.{name}", member)


def _parameter_facts(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = []
    for position, parameter in enumerate(parameters, 1):
        # Callers never write the name of a positional-only parameter, so it is free to change.
        label = {
            parameter.POSITIONAL_ONLY: f"argument {position}",
            parameter.POSITIONAL_OR_KEYWORD: f"{parameter.name} (argument {position})",
            parameter.KEYWORD_ONLY: f"{parameter.name} (keyword only)",
            parameter.VAR_POSITIONAL: "further positional arguments",
            parameter.VAR_KEYWORD: "further keywords",
        }[parameter.kind]
        if parameter.default is not parameter.empty:
            yield f"{name}() takes {label}, default {parameter.default!r}"
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name}() takes {label}"
        else:
            required.append(label)
    yield f"{name}() requires {_listed(required)}"


def command_facts(folder):
    group = app
    yield from _facts_of_command("crawlery", group)
    context = group.context_class(group)
    for name in group.list_commands(context):
        yield from _facts_of_command(f"crawlery {name}", group.get_command(context, name))


def _facts_of_command(name, command):
    flags = [parameter for parameter in command.params if parameter.opts[0].startswith("-")]
    arguments = [parameter for parameter in command.params if parameter not in flags]
    required = [f"argument {n}" for n, argument in enumerate(arguments, 1) if argument.required]
    yield f"{name} requires {_listed(required + [flag.opts[0] for flag in flags if flag.required])}"
    for position, argument in enumerate(arguments, 1):
        repeats = ", repeatable" if argument.nargs == -1 else ""
        yield f"{name} takes {argument.metavar.strip('[].')} as argument {position}{repeats}"
    for flag in flags:
        main, *others = sorted(flag.opts, key=len, reverse=True)
        value = "" if flag.is_flag else " VALUE"
        repeats = ", repeatable" if flag.multiple else ""
        default = f", default {shown}" if (shown := _default_of(flag)) else ""
        yield f"{name} {main}{value}{repeats}{default}"
        yield from (f"{name} {other} is short for {main}" for other in others)
        yield from (f"{name} {opposite} is the opposite of {main}" for opposite in flag.secondary_opts)


def _default_of(flag):
    """A flag that a spider can also set has no default of its own, but its help ends with the option's."""
    # Click gives a marker of its own for a flag that has no default.
    if flag.default and isinstance(flag.default, str | int):
        return str(flag.default)
    stated = re.search(r"Default: (\S+?)\.?(?: \(.*\))?$", flag.help or "")
    return stated and stated[1].replace(crawler.__version__, "VERSION")


def output_facts(folder):
    with half_done_cluster(FORMATS[0], folder) as (shell, _):
        status = shell.status("shop")
        yield from _key_facts("status NAME --json", status)
        yield from _key_facts("status NAME --json, under hosts,", status["hosts"][0])
        yield from _key_facts("status NAME --json, under reasons,", status["reasons"])
        yield from _key_facts("status --json", json.loads(shell.run("status", "--json").stdout)[0])
        yield from _key_facts("failed --json", json_lines(shell.run("failed", "shop", "--json").stdout)[0])
        yield from _key_facts("export --pages", shell.records("shop")[0])
        yield from _key_facts("the built-in spider's item", shell.items("blog")[0])


def history_facts(folder):
    store = sqlite_archive(FORMATS[0], folder)
    with cluster(folder, store) as (shell, _):
        yield from _key_facts("runs --json", json.loads(shell.run("runs", "shop", "--json").stdout)[0])
        yield from _key_facts("changes --json", json_lines(shell.run("changes", "shop", "--json").stdout)[0])


def _key_facts(output, value):
    return [f"{output} has the key {key}" for key in value]


def sql_facts(folder):
    store = folder / "new.sqlite"
    with cluster(folder, store) as (shell, _):
        shell.run("seed", f"{SHOP}/")
    with closing(sqlite3.connect(store)) as connection:
        columns = connection.execute(
            "SELECT t.type, t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
            "WHERE t.type IN ('table', 'view') AND t.name LIKE 'crawlery%' ORDER BY t.type, t.name, c.cid"
        )
        return [f"the {kind} {table} has the column {column}" for kind, table, column in columns]


def metric_facts(folder):
    with half_done_cluster(FORMATS[0], folder) as (shell, _), requests.Session() as session:
        exporter = shell.start("metrics", "--port", 0)
        url = eventually(lambda: re.search(r"http://\S+/metrics", exporter.stderr), "the exporter to start")[
            0
        ]
        session.trust_env = False
        families = text_string_to_metric_families(session.get(url, timeout=30).text)
    return dict.fromkeys(
        f"the {family.type} {sample.name} is labelled by {_listed(sorted(sample.labels))}"
        for family in families
        for sample in family.samples
    )


def celery_facts(folder):
    # In a process of its own, since importing `tasks` sets up a worker's process.
    with cluster(folder, folder / "new.sqlite") as (shell, _):
        found = subprocess.check_output(
            [sys.executable, "-c", _DESCRIBE_TASKS], cwd=folder, env=shell.environment
        )
    for name, parameters in json.loads(found).items():
        yield f"celery -A tasks has the task {name}({', '.join(parameters)})"


def _listed(words):
    return ", ".join(words) or "nothing"


# Each function is given an empty folder to work in.
SECTIONS = {
    "Python": python_facts,
    "Commands": command_facts,
    "JSON about a crawl": output_facts,
    "JSON about runs": history_facts,
    "SQL": sql_facts,
    "Metrics": metric_facts,
    "Celery": celery_facts,
}

if __name__ == "__main__":
    print(f"What Crawlery {crawler.__version__} promises. surface.py wrote this file, and says how.")
    for title, describe in SECTIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\n## {title}", *describe(Path(scratch)), sep="\n")
