"""The health check, which needs no key."""

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from crawler.server.calls import TheBackend
from crawler.server.problems import problem

router = APIRouter(include_in_schema=False)

# Anyone can call this, so it must not be able to take the threads of the other routes.
_THREADS = CapacityLimiter(2)


@router.get("/health")
async def health(backend: TheBackend) -> Response:
    if await to_thread.run_sync(backend.is_working, limiter=_THREADS):
        return JSONResponse({"status": "ok"})
    return problem(503, "Redis or the result store cannot be used; `crawlery doctor` says why")
