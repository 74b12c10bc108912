"""What a run has learnt about its traps, in Redis, where all workers share it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key
from crawler.model.request import hash64

# Past these sizes, what was seen is forgotten and new patterns are not counted. Fewer traps are then found.
MAX_SEEN_TEXTS = 250_000
MAX_PATTERNS = 20_000


@dataclass(frozen=True, slots=True)
class TrapStore:
    redis: RedisConnection
    run_id: str

    def read(self, texts: Sequence[str], counters: Sequence[str]) -> tuple[set[str], dict[str, int]]:
        """Those of the texts that have been seen, and the value of each counter."""
        seen, counts = self.redis.commands(
            # The command needs at least one member.
            ("SMISMEMBER", self.redis.key(Key.SEEN_CONTENT, run=self.run_id), *_hashes([*texts, ""])),
            ("HMGET", self.redis.key(Key.REPETITIONS, run=self.run_id), *counters),
        )
        repetitions = {name: int(count or 0) for name, count in zip(counters, counts, strict=True)}
        return {text for text, is_seen in zip(texts, seen, strict=False) if is_seen}, repetitions

    def note_page(
        self,
        url_parts: Iterable[str],
        texts: Iterable[str],
        *,
        to_raise: Sequence[str],
        to_reset: Sequence[str],
    ) -> bool:
        """Return whether the page is repetitive. If so, `to_raise` is counted up, else `to_reset` cleared."""
        reply = self.redis.script(
            "note_content",
            run=self.run_id,
            url_parts=_hashes(url_parts),
            texts=_hashes(texts),
            to_raise=to_raise,
            to_reset=to_reset,
            max_texts=MAX_SEEN_TEXTS,
            max_patterns=MAX_PATTERNS,
        )
        return bool(reply["is_repetitive"])

    def note_trap(self, pattern: str, example: str) -> bool:
        """Return whether this is the first that the run hears of it."""
        return bool(
            self.redis.script("note_trap", run=self.run_id, pattern=pattern, example=example)["is_new"]
        )

    def traps(self) -> dict[str, str]:
        """An example for each pattern that was taken for a trap."""
        stored = self.redis.command("HGETALL", self.redis.key(Key.TRAPS, run=self.run_id))
        return {pattern.decode(): url.decode() for pattern, url in sorted(stored.items())}


def _hashes(texts: Iterable[str]) -> list[str]:
    return [f"{hash64(text.encode(errors='replace')) & 0xFFFF_FFFF_FFFF_FF:x}" for text in texts]
