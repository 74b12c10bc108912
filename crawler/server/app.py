"""The web application: every route, behind the guard."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import FastAPI
from mcp.server.transport_security import TransportSecuritySettings
from starlette.routing import Route

from crawler.server import health_check, problems
from crawler.server.api import crawls, events, keys, pages, results
from crawler.server.console import router as console
from crawler.server.firecrawl import routes as firecrawl
from crawler.server.guard import MAX_BODY_BYTES, Guard
from crawler.server.mcp.tools import make_mcp_server
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Keys
from crawler.service.console.console import Console
from crawler.version import VERSION

# For the routes that are plain functions. Those that fetch pages have threads of their own.
_THREADS = 100


def make_app(
    backend: Backend, known_keys: Keys, allowed_hosts: Collection[str], flower_url: str | None
) -> FastAPI:
    mcp_server = make_mcp_server(backend)
    # With no sessions, any server can answer any call. The guard checks Host and Origin.
    mcp_app = mcp_server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _THREADS
        async with mcp_server.session_manager.run():
            yield

    app = FastAPI(
        title="Crawlery",
        version=VERSION,
        summary="Crawls under /api, and Firecrawl's protocol under /v2. Every route needs a key.",
        # These two pages would load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        max_body_size=MAX_BODY_BYTES,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
    )
    app.state.backend, app.state.keys = backend, known_keys
    app.state.console, app.state.flower_url = Console(backend), flower_url
    app.include_router(health_check.router)
    app.include_router(console.router)
    for module in (crawls, results, events, pages, keys):
        app.include_router(module.router, prefix="/api", **problems.DESCRIBED)
    app.include_router(firecrawl.router, prefix="/v2", **problems.DESCRIBED)
    app.router.routes.append(Route("/mcp", mcp_app, methods=["POST"]))
    problems.handle_errors(app)
    app.add_middleware(Guard, keys=known_keys, allowed_hosts=allowed_hosts)
    return app
