"""What the routes of every protocol share: the backend, the caller, and the base of their bodies."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request
from pydantic import BaseModel, model_validator

from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller, Keys

T = TypeVar("T")

# Such calls mostly wait for sites, and must not use up the threads of the other routes.
_FETCHING_THREADS = CapacityLimiter(256)


async def _backend(request: Request) -> Any:
    return request.app.state.backend


async def _keys(request: Request) -> Any:
    return request.app.state.keys


async def _caller(request: Request) -> Any:
    return request.state.caller


TheBackend = Annotated[Backend, Depends(_backend)]
TheKeys = Annotated[Keys, Depends(_keys)]
TheCaller = Annotated[Caller, Depends(_caller)]


async def fetching(call: Callable[[], T]) -> T:
    """Run a call that fetches pages."""
    return await to_thread.run_sync(call, limiter=_FETCHING_THREADS, abandon_on_cancel=True)


class Body(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """A null stands for a field that is not given."""
        if not isinstance(given, dict):
            return given
        try:
            json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            raise ValueError("it has half of a surrogate pair, a NaN, or too many levels") from None
        return {name: value for name, value in given.items() if value is not None}


def json_object(values: dict[str, Any], **lists: list[str]) -> str:
    """The keywords are further members. Their entries are JSON already, and go out as they were stored."""
    members = [f"{json.dumps(name)}:{json.dumps(value)}" for name, value in values.items()]
    members += [f'"{name}":[{",".join(entries)}]' for name, entries in lists.items()]
    return "{" + ",".join(members) + "}"
