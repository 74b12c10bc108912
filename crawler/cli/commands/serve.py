from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import server_options, settings_flags, worker_flags
from crawler.cli.output import print_stderr
from crawler.errors import UsageError, require_extra
from crawler.model.urls import ascii_host
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.wording import format_address


@option("--port", type=flags.PORTS, default=3002, metavar="PORT", help="0 picks a free one. Default: 3002")
@flags.address
@option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A name by which callers reach this server, beside localhost and addresses. May be repeated.",
)
@option(
    "--flower-url",
    metavar="URL",
    help="Where the console links to for Flower. Default: port 5555 of this host",
)
@server_options
@worker_flags
@settings_flags
def serve(
    options: dict[str, Any],
    workers: WorkerOptions,
    settings: Settings,
    port: int,
    address: str,
    allow_host: Sequence[str],
    flower_url: str | None,
) -> None:
    """Every call needs a key: $CRAWLERY_API_KEY, or else one that is kept in the state folder."""
    for module in ("fastapi", "uvicorn", "mcp"):
        require_extra("server", module, "The server")
    from crawler.server import hosting
    from crawler.server.app import make_app
    from crawler.service.callers.keys import KEY_VARIABLE, Keys, operator_key

    names = [ascii_host(name) or "" for name in allow_host]
    if not all(names):
        raise UsageError(
            "--allow-host takes a bare name like crawlery.example.com, without a scheme or a port"
        )
    if flower_url and not flower_url.startswith(("http://", "https://")):
        raise UsageError("--flower-url must be a URL like https://flower.example.com")
    with hosting.listen(address, port) as listener:
        bound, port = ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        key, key_file = operator_key(settings, is_on_loopback=bound.is_loopback)
        origin = f"http://{format_address('localhost' if bound.is_unspecified else str(bound), port)}"
        with (
            hosting.hosted(settings, options, workers) as (backend, supervisor),
            suppress(KeyboardInterrupt),
            hosting.serving(make_app(backend, Keys(backend.store, key), names, flower_url), listener),
        ):
            if key_file:
                print_stderr(f"The key is in {key_file}. This link signs in: {origin}/sign-in?key={key}")
            else:
                print_stderr(f"The key is ${KEY_VARIABLE}.")
            print_stderr(
                f"Serving at {origin}: the console, the API at /api, Firecrawl's at /v2, MCP at /mcp"
            )
            supervisor.keep_running()
