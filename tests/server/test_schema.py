"""Requests that schemathesis makes up from /openapi.json. They name any host, so only loopback exists."""

import pytest

from tests.support.serving import KEY, LOCAL, Served
from tests.support.sites import tree

CONFIG = """
[parameters]
"path.name" = "shop"
"""


@pytest.mark.long
@pytest.mark.parametrize("config", ["", CONFIG], ids=["any names", "a real crawl"])
def test_no_request_gets_a_5xx(machine, shell, site, config):
    server = Served(shell, *LOCAL)
    server.crawl(name="shop", urls=[site(tree(3)).url()])
    shell.write("schemathesis.toml", config)
    # These would take the real crawl away from the other routes.
    spared = ("--exclude-operation-id-regex", "^(delete|define|start)$") if config else ()

    run = shell.start(
        *("run", f"{server.origin}/openapi.json", "--header", f"Authorization: Bearer {KEY}", *spared),
        *("--checks", "not_a_server_error", "--phases", "fuzzing", "--max-examples", 15, "--seed", 1),
        program="schemathesis",
    )

    assert run.process.wait(200) == 0, run.stdout + server.command.stderr
    assert "Traceback" not in server.command.stderr
