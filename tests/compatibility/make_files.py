"""Makes the stored files of one format, with any release's `crawlery` program.

When a release brings a new format, install it somewhere and run this from the repository's root:

    python -m tests.compatibility.make_files VENV/bin/crawlery /srv/crawls tests/compatibility/format_2

The second argument is a working folder that does not exist yet. The files record its path, so choose one
that says nothing about your machine. Then add the new folder to FORMATS in stored.py. Never make the files of
an old format again: they stand for what its users have on disk.

    half_done.redis.jsonl   Redis, as commands. The worker of the crawl "shop" was killed while it fetched a
                            page and while the store was locked. The crawl "blog" has a Bloom filter, and
                            has spent its page budget.
    half_done.sqlite.gz     The result store of those two crawls.
    archive.sqlite.gz       Two whole runs of "shop" with --archive, one for each edition of the site.
    archive.postgres.sql    The same two runs in PostgreSQL.
    scrapy.redis.jsonl      From format 2 on: a run of a Scrapy spider, stopped after three of its six pages.
    scrapy.sqlite.gz        The result store of that run.
    club.redis.jsonl        From format 2 on: a run with two sessions and a spilled queue, stopped early on.
    club.sqlite.gz          The result store of that run, with the blocks of its queue.
"""

import gzip
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

from tests.compatibility.sites import BLOG, CLUB, SHOP, WWW, club_routes, routes, use_as_proxy
from tests.compatibility.stored import CLUB_SPIDER, SCRAPY_SPIDER, SPIDER
from tests.support.commands import Shell
from tests.support.postgres import Postgres
from tests.support.programs import need
from tests.support.redis_server import RedisServer
from tests.support.server import HANG, Server, held
from tests.support.waiting import eventually


class ReleaseShell(Shell):
    """A terminal that runs the given `crawlery` program."""

    def __init__(self, folder, program):
        super().__init__(folder)
        self.program = program

    def start(self, *arguments):
        return super().start(*arguments, program=self.program)

    def run(self, *arguments):
        return self.start(*arguments).finish()


@contextmanager
def new_cluster(program, folder, store):
    folder.mkdir()
    try:
        with RedisServer() as redis_server, Server(routes()) as site, ReleaseShell(folder, program) as shell:
            shell.environment |= {"CRAWLERY_REDIS_URL": redis_server.url, "CRAWLERY_STORE_URL": str(store)}
            use_as_proxy(shell, site)
            shutil.copy(SPIDER, folder)
            yield shell, site, redis_server.client
    finally:
        shutil.rmtree(folder)


def make_half_done(program, folder, output):
    store = folder / "results.sqlite"
    with new_cluster(program, folder, store) as (shell, site, client):
        bloom = ("--dedup", "bloom", "--max-pages", 3)
        shell.run("run", f"{BLOG}/0", "--name", "blog", "--workers", 1, "--rate", 0, *bloom)

        # The radio never arrives, so it keeps its lease and the rest of its host stays queued.
        site.routes[f"{WWW}/radio"] = HANG
        store_is_locked = threading.Event()
        site.routes[f"{SHOP}/toaster"] = held(store_is_locked, site.routes[f"{SHOP}/toaster"])
        shell.run("seed", "shop.py", f"{SHOP}/", "--name", "shop", "--archive")
        shell.start("worker", "--workers", 1)
        eventually(lambda: site.hits_of(f"{SHOP}/toaster") and site.hits_of(f"{WWW}/radio"), "two pages")
        eventually(lambda: shell.status("shop")["outbox"] == 0, "the first pages to be stored")

        with closing(sqlite3.connect(store, isolation_level=None)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            store_is_locked.set()
            eventually(lambda: shell.status("shop")["outbox"] == 4, "four commits to wait in the outbox")
            kill_at_once(shell.processes())

        shell.run("seed", "shop.py", "outlet.test", "--name", "shop")
        lines = [json.dumps(command) + "\n" for command in redis_commands(client)]
        (output / "half_done.redis.jsonl").write_text("".join(lines))
        save_sqlite(store, output / "half_done.sqlite.gz")


def make_scrapy_run(program, folder, output):
    store, gate = folder / "results.sqlite", threading.Event()
    with new_cluster(program, folder, store) as (shell, site, client):
        site.routes[f"{BLOG}/2"] = held(gate, site.routes[f"{BLOG}/2"])
        running = shell.start("run", shutil.copy(SCRAPY_SPIDER, folder), "--name", "posts", "--workers", 1)
        eventually(lambda: site.hits_of(f"{BLOG}/2"), "the third page")
        shell.run("stop", "posts")
        gate.set()
        running.finish(130)
        lines = [json.dumps(command) + "\n" for command in redis_commands(client)]
        (output / "scrapy.redis.jsonl").write_text("".join(lines))
        save_sqlite(store, output / "scrapy.sqlite.gz")


def make_club_run(program, folder, output):
    store, gate = folder / "results.sqlite", threading.Event()
    with new_cluster(program, folder, store) as (shell, site, client):
        site.routes = club_routes()
        site.routes[f"{CLUB}/member-9"] = held(gate, site.routes[f"{CLUB}/member-9"])
        flags = ("--sessions", 2, "--queue-memory-mb", 0.005, "--host-concurrency", 1, "--rate", 0)
        running = shell.start("run", shutil.copy(CLUB_SPIDER, folder), "--workers", 1, *flags)
        eventually(
            lambda: site.hits_of(f"{CLUB}/member-9") and shell.status("club")["spilled"], "a spilled queue"
        )
        shell.run("stop", "club")
        gate.set()
        running.finish(130)
        lines = [json.dumps(command) + "\n" for command in redis_commands(client)]
        (output / "club.redis.jsonl").write_text("".join(lines))
        save_sqlite(store, output / "club.sqlite.gz")


def kill_at_once(processes):
    # Otherwise one could see another die, and hand its leases back.
    for process in processes:
        process.suspend()
    for process in processes:
        process.kill()


def redis_commands(client):
    """Commands that rebuild the database. Unlike an RDB file, they load in any version of Redis or Valkey."""
    for key in sorted(client.keys()):
        commands = list(_commands_for(client, key))
        # The time that was left, since a moment would have passed by the time that a test runs.
        if (milliseconds := client.pttl(key)) > 0:
            commands.append(["PEXPIRE", key, milliseconds])
        for command in commands:
            yield [_as_text(word) for word in command]


def _commands_for(client, key):
    match client.type(key):
        case b"string" if b":bloom:" in key:
            # Nearly all of a Bloom filter's bytes are zero. The last byte is set to give it its length.
            for found in re.finditer(rb"[^\0]|\0\Z", client.get(key)):
                yield ["SETRANGE", key, found.start(), found[0]]
        case b"string":
            yield ["SET", key, client.get(key)]
        case b"hash":
            yield ["HSET", key, *_flat(sorted(client.hgetall(key).items()))]
        case b"set":
            yield ["SADD", key, *sorted(client.smembers(key))]
        case b"list":
            yield ["RPUSH", key, *client.lrange(key, 0, -1)]
        case b"zset":
            members = client.zrange(key, 0, -1, withscores=True, score_cast_func=bytes)
            yield ["ZADD", key, *_flat((score, member) for member, score in members)]
        case b"stream":
            # An empty stream still remembers its last id, and this is the only way to make one.
            yield ["XADD", key, "MAXLEN", 0, "0-1", "", ""]
            for entry_id, fields in client.xrange(key):
                yield ["XADD", key, entry_id, *_flat(fields.items())]
            yield ["XSETID", key, client.xinfo_stream(key)["last-generated-id"]]
        case other:
            raise ValueError(f"{key} is a {other}, which this script cannot save yet")


def _flat(pairs):
    return [word for pair in pairs for word in pair]


def _as_text(word):
    """Latin-1 has a character for each byte. Workers' names end in the machine's, which is replaced."""
    if not isinstance(word, bytes):
        return str(word)
    return word.decode("latin-1").replace(f"@{socket.gethostname()}", "@crawl-host")


def save_sqlite(store, target):
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    target.write_bytes(gzip.compress(store.read_bytes(), mtime=0))


def crawl_both_editions(shell, site):
    for edition in (1, 2):
        site.routes = routes(edition)
        shell.run("run", "shop.py", f"{SHOP}/", "outlet.test", "--name", "shop", "--archive", "--workers", 1)


def make_sqlite_archive(program, folder, output):
    store = folder / "results.sqlite"
    with new_cluster(program, folder, store) as (shell, site, _):
        crawl_both_editions(shell, site)
        save_sqlite(store, output / "archive.sqlite.gz")


def make_postgres_archive(program, folder, output):
    with Postgres() as postgres:
        url = postgres.new_database()
        with new_cluster(program, folder, url) as (shell, site, _):
            crawl_both_editions(shell, site)
        dump = subprocess.check_output([need("pg_dump"), "--inserts", "--no-owner", url], text=True)
    # Without psql's own commands, which start with a backslash, any client can load it.
    statements = re.sub(r"(?m)^(\\(un)?restrict .*|--.*|)\n", "", dump)
    (output / "archive.postgres.sql").write_text(statements, encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    program, folder, output = (Path(argument).absolute() for argument in sys.argv[1:])
    output.mkdir()
    for make in (make_half_done, make_sqlite_archive, make_postgres_archive, make_scrapy_run, make_club_run):
        make(program, folder, output)
