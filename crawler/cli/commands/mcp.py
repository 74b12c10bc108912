from contextlib import suppress
from typing import Any

from crawler.cli.flag_groups import server_options, settings_flags, worker_flags
from crawler.errors import require_extra
from crawler.runtime.settings import Settings, WorkerOptions


@server_options
@worker_flags
@settings_flags
def mcp(options: dict[str, Any], workers: WorkerOptions, settings: Settings) -> None:
    """It runs workers until the agent closes it. An unfinished crawl carries on at the next start."""
    for module in ("fastapi", "uvicorn", "mcp"):
        require_extra("server", module, "MCP")
    from crawler.server import hosting
    from crawler.server.mcp.tools import make_mcp_server

    with hosting.hosted(settings, options, workers) as (backend, _), suppress(KeyboardInterrupt):
        make_mcp_server(backend).run("stdio")
