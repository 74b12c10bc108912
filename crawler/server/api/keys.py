"""Making, listing and revoking further keys. Only the operator's key may."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from crawler.server.api.fields import StrictBody
from crawler.server.calls import TheCaller, TheKeys
from crawler.service.callers.keys import DEFAULT_MAX_CRAWLS, DEFAULT_MAX_PAGES, StoredKey

router = APIRouter(tags=["Keys"])


class WantedKey(StrictBody):
    name: str = Field(min_length=1, max_length=100, description="Who or what it is for.")
    read_only: bool = False
    max_pages: int = Field(default=DEFAULT_MAX_PAGES, ge=1, le=10**12, description="In each run.")
    max_crawls: int = Field(
        default=DEFAULT_MAX_CRAWLS, ge=1, le=10**6, description="Running or scheduled at once."
    )


@dataclass(frozen=True)
class NewKey(StoredKey):
    key: str


@router.post("/keys", status_code=201)
def create_key(keys: TheKeys, caller: TheCaller, body: WantedKey) -> NewKey:
    """The key is shown only this once."""
    stored, key = keys.create(caller, **dict(body))
    return NewKey(**vars(stored), key=key)


@router.get("/keys")
def list_keys(keys: TheKeys, caller: TheCaller) -> list[StoredKey]:
    return keys.listed(caller)


@router.delete("/keys/{id}", status_code=204)
def revoke_key(keys: TheKeys, caller: TheCaller, id: str) -> None:
    keys.revoke(caller, id)
