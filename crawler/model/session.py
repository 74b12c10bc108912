"""What a request takes from its session. crawler/features/sessions keeps the sessions themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crawler.model.rendering import LocalStorage
from crawler.reasons import Reason

SESSION_REASONS = frozenset({Reason.SESSION_EXPIRED, Reason.BLOCKED})


@dataclass(frozen=True, slots=True)
class SessionInfo:
    name: str
    # This grows whenever the session logs in or is replaced, so that late news of an earlier one is ignored.
    generation: int = 0
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The name of the one proxy that the request may use; see `proxy_names`.
    proxy: str | None = None
    # If the request fails for one of these reasons, the session is renewed and the request is sent again.
    renewed_after: frozenset[str] = frozenset()
    # The session or its proxy has been refused, and has not served a page since.
    is_unproven: bool = False
    # What its login left in the browser's local storage.
    local_storage: LocalStorage = field(default_factory=dict, repr=False)
