"""What the tasks of one worker process share."""

import math
import os
import socket
from functools import cache

from crawler.cluster.broker import Broker
from crawler.cluster.settings import Settings, WorkerSettings
from crawler.engine.engine import Engine
from crawler.frontier.connection import RedisConnection
from tasks.application import app

SETTINGS = Settings.resolve()
WORKER = WorkerSettings.from_environment()
NAME = WORKER.name or f"celery-{os.urandom(3).hex()}@{socket.gethostname()}"


@cache
def broker() -> Broker:
    return Broker(SETTINGS, app)


@cache
def engine() -> Engine:
    redis = RedisConnection(SETTINGS.redis_url, SETTINGS.project, timeout=math.inf)
    return Engine(redis, NAME, WORKER.spiders, broker().send, store_urls=[SETTINGS.store_url])


# A prefork child must not share its parent's connections and locks.
os.register_at_fork(after_in_child=engine.cache_clear)
os.register_at_fork(after_in_child=broker.cache_clear)
