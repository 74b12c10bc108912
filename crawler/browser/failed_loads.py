"""What a tab asked for and did not get, for its record and for the choice to render it again."""

from dataclasses import dataclass

from crawler.model.rendering import FAILED_LOAD


@dataclass(frozen=True, slots=True)
class FailedLoad:
    url: str
    reason: str
    # Whether it belongs to the page's own site.
    is_own: bool = False
    # Whether the page would normally have had it, as after a 503 but not after a 404.
    is_temporary: bool = False
    # Whether rendering the page again might help, because the request has not had its own retries.
    needs_new_try: bool = False

    def __str__(self) -> str:
        # The query is left out, because it may hold a token.
        return f"{FAILED_LOAD}{self.url.partition('?')[0][:200]} ({self.reason})"


class FailedLoads:
    def __init__(self) -> None:
        self._by_request: dict[object, FailedLoad] = {}

    def add(self, request: object, failure: FailedLoad) -> None:
        self._by_request[request] = failure

    def discard(self, request: object) -> None:
        """The page has asked again, with success."""
        self._by_request.pop(request, None)

    def worst(self) -> FailedLoad | None:
        """The first of those that are most likely to have left the page incomplete."""
        return max(
            self._by_request.values(),
            key=lambda failure: (failure.is_own, failure.needs_new_try, failure.is_temporary),
            default=None,
        )
