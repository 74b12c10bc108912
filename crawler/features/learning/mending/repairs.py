"""What `mend` reports."""

from dataclasses import dataclass, field
from typing import Any

from crawler.features.learning.spec_files import KeyPath
from crawler.spiders.spec.fields import Field


@dataclass
class Repair:
    """A selector that decayed, and what should replace it."""

    path: KeyPath
    # None for a Python spider, whose selectors are not known.
    old: Field | str | None
    # None if no repair is offered.
    new: Field | str | None = None
    # Why none is offered, or what the repair rests on if that is not the old values.
    note: str = ""
    # The pages on which it was tried, and those of them on which it gave the old values.
    checked: int = 0
    confirmed: int = 0
    # Each has a URL, an old value and a new one.
    samples: list[tuple[str, Any, Any]] = field(default_factory=list)

    @property
    def name(self) -> str:
        """As in the errors of a spec, where lists count from 1."""
        return "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in self.path)[1:]

    @property
    def finds_links(self) -> bool:
        """Whether it selects the links or rows of a spec's `follow`, and not a value that is passed on."""
        return self.path[2:3] == ("follow",) and self.path[4:5] != ("pass",)

    def count(self, url: str, old: Any, new: Any, *, is_confirmed: bool) -> None:
        """The samples are the first two that were confirmed, and the first three that were not."""
        self.checked += 1
        self.confirmed += is_confirmed
        if self.confirmed <= 2 if is_confirmed else self.checked - self.confirmed <= 3:
            self.samples.append((url, old, new))
