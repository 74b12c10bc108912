"""A mistake gets one message and its exit code, before any crawling."""

import socket

import pytest

from tests.support.sites import tree

SPIDERS = {
    "unknown_option.py": 'options = {"rte": 2}\ndef parse(page): ...',
    "no_import.py": "import not_installed",
    "no_syntax.py": "def parse(page:",
    "no_start.py": "def parse(page): ...",
    "urls.txt": "# none yet",
}


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("run", 2, "give a URL, a spider file or --seeds FILE"),
        ("run {site} htp://shop", 2, 'did you mean "http://shop"?'),
        ("run urls.txt", 2, "use --seeds urls.txt"),
        ("run {site} --rate -1", 2, "--rate is -1.0, but must be at least 0"),
        ("run {site} --item-key=", 2, "must name a field"),
        ("run {site} --require=", 2, "must name a field"),
        ("run {site} --name a/b", 2, '--name is "a/b"'),
        ("run {site} unknown_option.py", 2, 'unknown option "rte"; did you mean "rate"?'),
        ("run {site} no_import.py", 1, "no_import.py line 1: ModuleNotFoundError"),
        ("seed {site} no_syntax.py", 1, "no_syntax.py line 1: SyntaxError"),
        ("run {site} absent.py", 1, "there is no spider at absent.py"),
        ("run no_start.py", 1, "no_start.py has no start URLs"),
        ("run --seeds urls.txt", 1, "urls.txt lists no URL"),
        ("run {site} -o absent/out.jsonl", 1, 'cannot write "absent/out.jsonl"'),
        ("run {site} -o out.xyz", 2, 'cannot tell the format of "out.xyz"'),
        ("run {site} --state urls.txt", 1, "name another with --state"),
        ("run {site} --redis redis://:hunter2@{closed}", 1, "cannot use Redis at redis://127.0.0.1:"),
        ("worker --redis redis://:hunter2@{closed}", 1, "cannot use Redis at redis://127.0.0.1:"),
        ("flower --port {taken}", 1, "give another --port"),
        ("stop shop", 1, "there are no crawls here"),
    ],
)
def test_bad_input_gets_one_clear_message(shell, serve, command, code, words):
    server = serve(tree(1))
    for name, source in SPIDERS.items():
        shell.write(name, source)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        places = {
            "site": server.url(),
            "closed": f"127.0.0.1:{closed.getsockname()[1]}",
            "taken": server.port,
        }
        done = shell.run(*command.format(**places).split(), code=code)
    (message,) = done.stderr.splitlines()
    assert message.startswith("error: ") and words in message and "hunter2" not in message
    assert done.stdout == "" and server.hits == [] and shell.processes() == []
    assert not (shell.folder / ".crawlery").exists()


def test_without_redis_or_conda_the_error_says_how_to_install_it(shell, serve):
    shell.environment |= {"PATH": str(shell.folder), "XDG_CACHE_HOME": str(shell.folder)}
    (message,) = shell.run("run", serve({}).url(), code=1).stderr.splitlines()
    assert "neither valkey-server nor redis-server is on PATH; install " in message
