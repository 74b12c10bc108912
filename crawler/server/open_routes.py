"""The health check and signing in, which need no key, and the page that signing in leads to."""

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from crawler.server.calls import TheBackend, TheKeys
from crawler.server.guard import SESSION_COOKIE
from crawler.server.problems import problem
from crawler.service.callers.keys import SESSION_SECONDS
from crawler.version import VERSION

router = APIRouter(include_in_schema=False)

# Anyone can call these routes, so they must not be able to take the threads of the others.
_THREADS = CapacityLimiter(2)


@router.get("/health")
async def health(backend: TheBackend) -> Response:
    if await to_thread.run_sync(backend.is_working, limiter=_THREADS):
        return JSONResponse({"status": "ok"})
    return problem(503, "Redis or the result store cannot be used; `crawlery doctor` says why")


@router.get("/sign-in")
async def sign_in(request: Request, keys: TheKeys, key: str = "") -> Response:
    if not (caller := await to_thread.run_sync(keys.caller_with, key, limiter=_THREADS)):
        return problem(401, "open the link that `crawlery serve` has shown, or /sign-in?key=KEY")
    response = RedirectResponse("/", 303)
    response.set_cookie(
        SESSION_COOKIE,
        keys.new_session(caller),
        SESSION_SECONDS,
        secure=request.url.scheme == "https",
        httponly=True,
    )
    return response


@router.get("/")
async def index() -> dict[str, str]:
    return {"crawlery": VERSION, "crawls": "/api/crawls", "routes": "/openapi.json"}
