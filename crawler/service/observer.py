"""How a front end follows a run while it lasts."""

from typing import TYPE_CHECKING

from crawler.model.record import Written
from crawler.service.queries.status import CrawlStatus

if TYPE_CHECKING:
    from crawler.service.queries.summary import Summary


class Observer:
    """A front end overrides what it needs. `wait` reports only progress and the summary."""

    def on_start(self, name: str, run: int, *, is_resumed: bool) -> None: ...

    def on_seeded(self) -> None: ...

    def on_progress(self, status: CrawlStatus) -> None:
        """This is called several times a second, also while the seeds are being added."""

    def check_for_stop(self) -> None:
        """This is called as often, and may raise KeyboardInterrupt to stop the run."""

    def on_interrupt(self) -> None:
        """The pages in flight will finish, unless this raises KeyboardInterrupt again."""

    def on_summary(self, summary: "Summary") -> None: ...

    def on_written(self, written: Written) -> None: ...
