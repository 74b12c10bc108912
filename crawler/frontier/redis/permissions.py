"""Finding a command or a key that Redis would refuse, before a script meets it with half its writes done."""

from contextlib import suppress
from typing import Any

from redis import ResponseError

from crawler.frontier.redis.refusals import is_forbidden

# A well-formed call of each command that the frontier uses. K stands for a key. A test keeps this complete.
FRONTIER_CALLS = (
    *("GET K", "SET K 0", "STRLEN K", "BITFIELD K", "GETBIT K 0", "SETBIT K 0 0"),
    *("DEL K", "UNLINK K", "EXISTS K", "EXPIRE K 0", "PEXPIRE K 0", "PEXPIREAT K 0", "PTTL K", "SCAN 0"),
    *("HDEL K 0", "HGET K 0", "HGETALL K", "HKEYS K", "HMGET K 0", "HSCAN K 0"),
    *("HSET K 0 0", "HSETNX K 0 0", "HVALS K", "HLEN K", "HEXISTS K 0", "HSTRLEN K 0", "RENAME K K"),
    *("LLEN K", "LPOP K", "LPOS K 0", "LREM K 0 0", "LSET K 0 0", "ZRANK K 0", "HINCRBY K 0 0"),
    *("LPUSH K 0", "LRANGE K 0 0", "LTRIM K 0 0", "RPUSH K 0"),
    *("SADD K 0", "SCARD K", "SISMEMBER K 0", "SMEMBERS K", "SMISMEMBER K 0", "SRANDMEMBER K", "SREM K 0"),
    *("SSCAN K 0", "XADD K * 0 0", "XDEL K 0", "XRANGE K - +", "XTRIM K MINID 0"),
    *("ZADD K 0 0", "ZCARD K", "ZCOUNT K 0 0", "ZRANGE K 0 0", "ZRANGEBYSCORE K 0 0", "ZREM K 0"),
    *("ZREMRANGEBYSCORE K 0 0", "ZSCAN K 0", "ZSCORE K 0"),
    *("TIME", "EVAL 0 0", "EVALSHA 0 0", "PUBSUB NUMSUB", "SUBSCRIBE K"),
)


def first_refusal(connection: Any, key: str, calls: tuple[str, ...]) -> str | None:
    """What is refused, in words. Redis checks each call as it joins a transaction, which is then dropped."""
    try:
        connection.send_command("MULTI")
        try:
            connection.read_response()
        except ResponseError as error:
            return _described(str(error), ["MULTI"])
        commands = [[key if word == "K" else word for word in call.split()] for call in calls]
        connection.send_packed_command(connection.pack_commands(commands))
        for words in commands:
            try:
                connection.read_response()
            except ResponseError as error:
                if refusal := _described(str(error), words):
                    return refusal
        return None
    finally:
        with suppress(OSError):
            connection.disconnect()


def _described(message: str, words: list[str]) -> str | None:
    # A server may disable a command by renaming it.
    if "unknown command" in message:
        return f"the command {words[0]}"
    if not is_forbidden(message):
        return None
    for thing in ("key", "channel"):
        if thing in message:
            return f'the {thing} "{words[1]}"'
    return f"the command {words[0]}"
