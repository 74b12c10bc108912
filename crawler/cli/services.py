"""The commands that keep running."""

from typing import Annotated

import typer

from crawler.cli.flags import with_shared_flags
from crawler.cli.terminal import Interrupts, count, say
from crawler.cluster.settings import Pool, Settings
from crawler.errors import UsageError

Address = Annotated[
    str, typer.Option("--address", metavar="IP", help="Where to listen; the default is this machine only.")
]
Port = Annotated[int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="0 picks a free one.")]


@with_shared_flags
def worker(pool: Pool, settings: Settings) -> None:
    """Keep worker processes running for every crawl. Ctrl-C or SIGTERM lets their pages finish."""
    import logging
    import time
    from contextlib import closing
    from dataclasses import replace
    from math import inf
    from pathlib import Path

    from crawler.cluster.cluster import Cluster
    from crawler.cluster.logs import log_to_stderr
    from crawler.cluster.supervisor import Supervisor

    pool = replace(pool, spiders=pool.spiders or (Path.cwd(),))
    log_to_stderr(pool.log_level, pool.log_json)
    tell = logging.getLogger("crawlery.worker")
    tell.setLevel(logging.INFO)
    Interrupts()
    with Cluster(settings, create=True) as cluster, closing(Supervisor(cluster, pool)) as supervisor:
        cluster.redis.timeout = inf
        for warning in cluster.warnings:
            tell.warning("%s", warning)
        folders = ", ".join(map(str, pool.spiders))
        tell.info("Running %s, with spiders from %s", count(pool.workers, "worker"), folders)
        try:
            told = None
            while True:
                supervisor.check()
                if supervisor.browser_problem is not told:
                    told = supervisor.browser_problem
                    tell.warning("%s", told)
                time.sleep(0.2)
        except KeyboardInterrupt:
            tell.info("Leaving once the pages in flight are in. Ctrl-C again leaves at once.")
        cluster.redis.timeout = 0
        supervisor.wind_down()


@with_shared_flags
def flower(settings: Settings, port: Port = 5555, address: Address = "127.0.0.1") -> None:
    """Watch this cluster's workers and tasks in a browser.

    The password is new each time, unless $FLOWER_BASIC_AUTH gives USER:PASSWORD.
    """
    import os
    import secrets

    from crawler.cluster.cluster import Cluster
    from crawler.cluster.flower import check_port, serve_flower

    chosen = os.environ.get("FLOWER_BASIC_AUTH")
    if chosen and not all(chosen.partition(":")):
        raise UsageError("$FLOWER_BASIC_AUTH must look like USER:PASSWORD")
    login, port = chosen or f"admin:{secrets.token_hex(12)}", check_port(address, port)
    Interrupts()
    with Cluster(settings, create=True) as cluster:
        host = f"[{address}]" if ":" in address else address
        say(f"Flower is at http://{'' if chosen else login + '@'}{host}:{port}/")
        if not chosen:
            say("Log in as {} with the password {}".format(*login.split(":")))
        try:
            code = serve_flower(cluster, address, port, login)
        except KeyboardInterrupt:
            code = 0
    raise typer.Exit(bool(code))
