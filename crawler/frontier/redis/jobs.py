"""What Redis holds for schedules and deliveries. Their state is in the result store."""

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key

_OUTAGE_SECONDS = 86_400


def definition_of(redis: RedisConnection, crawl: str) -> str | None:
    text = redis.command("HGET", redis.key(Key.DEFINITIONS), crawl)
    return text.decode() if text else None


def set_definition(redis: RedisConnection, crawl: str, definition: str | None) -> None:
    redis.script("set_field", key=redis.key(Key.DEFINITIONS), field=crawl, value=definition)


def store_urls(redis: RedisConnection) -> dict[str, str]:
    """By their ids, the stores in which workers must look for jobs."""
    return {
        id.decode(): url.decode() for id, url in redis.command("HGETALL", redis.key(Key.JOB_STORES)).items()
    }


def set_store_url(redis: RedisConnection, store_id: str, url: str | None) -> None:
    redis.script("set_field", key=redis.key(Key.JOB_STORES), field=store_id, value=url)


def note_outage(redis: RedisConnection, store_id: str) -> bool:
    """Note that this store still cannot be used. Returns whether the caller is the first to find that."""
    key = redis.key(Key.STORE_OUTAGE, store=store_id)
    if not (is_first := bool(redis.command("SET", key, 1, "NX", "EX", _OUTAGE_SECONDS))):
        redis.command("EXPIRE", key, _OUTAGE_SECONDS)
    return is_first


def end_outage(redis: RedisConnection, store_id: str, quiet_seconds: float) -> bool:
    """Whether the caller is the first to find that an outage has not been noted for that long."""
    key = redis.key(Key.STORE_OUTAGE, store=store_id)
    is_quiet = 0 <= redis.command("PTTL", key) / 1000 <= _OUTAGE_SECONDS - quiet_seconds
    return is_quiet and bool(redis.command("DEL", key))
