"""kombu and redis-py spell URLs differently, and one URL must take both to the same place."""

import ssl
from pathlib import Path

import pytest
from celery import Celery
from redis.connection import SSLConnection, parse_url

from crawler.runtime.broker.config import connection_config
from crawler.runtime.settings import Settings


def kombu_reads(url):
    app = Celery(set_as_current=False)
    app.conf.update(connection_config(Settings(Path("state"), redis=url)))
    transport = app.connection_for_write().transport
    # Without its constructor, which would connect.
    channel = object.__new__(transport.Channel)
    channel.connection = transport
    return channel._connparams()


@pytest.mark.parametrize(
    "url",
    [
        "redis://db.test",
        "redis://db.test:7000/3",
        "redis://[::1]:7000/3/",
        "redis://db.test/1?db=4",
        "redis://db.test?socket_timeout=9&db=4",
        "redis://:p%40s%2Fs@db.test/0",
        "redis://me:semi;colon+plus@db.test/0",
        "redis://db.test/0?username=me&password=p%26ss",
        "rediss://db.test?db=2&password=word&ssl_cert_reqs=none",
        "unix:///run/redis.sock",
        "unix://:word@/run/redis.sock?db=5",
        "unix:///run/redis.sock?password=word&db=5",
    ],
)
def test_the_broker_goes_where_the_frontier_goes(url):
    broker, frontier = kombu_reads(url), parse_url(url)
    for name, default in {"host": None, "path": None, "db": 0, "username": None, "password": None}.items():
        assert broker.get(name, default) == frontier.get(name, default), name
    assert broker.get("port", 6379) == frontier.get("port", 6379)
    assert issubclass(broker["connection_class"], SSLConnection) == url.startswith("rediss")


@pytest.mark.parametrize(
    ("query", "demand", "checks_name"),
    [
        ("", ssl.CERT_REQUIRED, True),
        ("?ssl_cert_reqs=required", ssl.CERT_REQUIRED, True),
        ("?ssl_check_hostname=False", ssl.CERT_REQUIRED, False),
        ("?ssl_cert_reqs=none", ssl.CERT_NONE, False),
    ],
)
def test_the_broker_verifies_unless_the_url_says_otherwise(query, demand, checks_name):
    broker = kombu_reads(f"rediss://db.test/0{query}")
    assert (broker["ssl_cert_reqs"], broker["ssl_check_hostname"]) == (demand, checks_name)
