"""Loads the files that make_files.py made."""

import gzip
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.compatibility.sites import routes, use_as_proxy
from tests.support.commands import Shell
from tests.support.redis_server import RedisServer
from tests.support.server import Server

HERE = Path(__file__).parent
FORMATS = ["format_1", "format_2"]
SPIDER = HERE / "shop.py"
SCRAPY_SPIDER = HERE / "posts.py"
CLUB_SPIDER = HERE / "club.py"


@contextmanager
def cluster(folder, store, edition=1, redis_file=None):
    """A terminal with the spider, its own Redis and the given store, and the server that it crawls."""
    with RedisServer() as redis_server, Server(routes(edition)) as site, Shell(folder) as shell:
        if redis_file:
            for line in redis_file.read_text().splitlines():
                redis_server.client.execute_command(*(word.encode("latin-1") for word in json.loads(line)))
        shell.environment |= {"CRAWLERY_REDIS_URL": redis_server.url, "CRAWLERY_STORE_URL": str(store)}
        use_as_proxy(shell, site)
        shutil.copy(SPIDER, folder)
        yield shell, site


def half_done_cluster(format_name, folder):
    store = _unpacked(HERE / format_name / "half_done.sqlite.gz", folder)
    return cluster(folder, store, redis_file=HERE / format_name / "half_done.redis.jsonl")


def scrapy_cluster(format_name, folder):
    shutil.copy(SCRAPY_SPIDER, folder)
    store = _unpacked(HERE / format_name / "scrapy.sqlite.gz", folder)
    return cluster(folder, store, redis_file=HERE / format_name / "scrapy.redis.jsonl")


def club_cluster(format_name, folder):
    shutil.copy(CLUB_SPIDER, folder)
    store = _unpacked(HERE / format_name / "club.sqlite.gz", folder)
    return cluster(folder, store, redis_file=HERE / format_name / "club.redis.jsonl")


def sqlite_archive(format_name, folder):
    return _unpacked(HERE / format_name / "archive.sqlite.gz", folder)


def postgres_archive(format_name, postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute((HERE / format_name / "archive.postgres.sql").read_bytes())
    return url


def _unpacked(file, folder):
    store = folder / "results.sqlite"
    store.write_bytes(gzip.decompress(file.read_bytes()))
    return store
