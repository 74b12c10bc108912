"""The connection to the broker, for sending and revoking tasks."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from crawler.errors import Unavailable
from crawler.frontier.redis.connection import shown_url
from crawler.model.queued_request import PageTask
from crawler.runtime.broker.config import connection_config, queue_name
from crawler.runtime.broker.messages import publish
from crawler.runtime.broker.redis_messages import RedisProducer
from crawler.runtime.settings import Settings

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: Settings, app: Any = None) -> None:
        """A worker passes its own Celery app. A command gets one that has no tasks."""
        if app is None:
            # Celery is slow to import, and most commands send nothing.
            from celery import Celery

            app = Celery("crawlery", set_as_current=False, fixups=[])
            config = connection_config(settings)
            # A CELERY_BROKER_URL that is meant for another app overrides broker_url, but not these two.
            app.conf.update(
                config, broker_read_url=config["broker_url"], broker_write_url=config["broker_url"]
            )
        self._app = app
        self._settings = settings
        self._is_redis = (settings.broker or settings.redis_url).startswith(("redis", "unix"))
        self._redis_producer: RedisProducer | None = None
        self._last_error = ""
        self._outgoing: deque[PageTask] = deque()
        self._send_lock = threading.Lock()

    def check(self) -> None:
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=1, interval_start=0.2, timeout=5)
        except Exception as error:
            shown = shown_url(self._settings.broker or self._settings.redis_url)
            raise Unavailable(f"cannot use the broker at {shown} ({error}); check the URL") from None

    def is_blocked(self) -> bool:
        """Whether RabbitMQ has an alarm. It tells only a connection that has just published something."""
        if self._is_redis:
            return False
        reasons: list[str] = []
        connection = self._app.connection_for_write(transport_options={"on_blocked": reasons.append})
        try:
            connection.Producer().publish("", routing_key="crawlery.nowhere")
            with suppress(TimeoutError):
                connection.drain_events(timeout=0.5)
        finally:
            # Closing it properly would wait for the alarm to end.
            connection.collect()
        return bool(reasons)

    def send(self, tasks: Sequence[PageTask]) -> None:
        """This never raises, since a lost task is sent again when its lease expires."""
        self._outgoing.extend(tasks)
        # One caller publishes at a time. What the others add meanwhile goes out in its next batch.
        while self._outgoing and self._send_lock.acquire(blocking=False):
            try:
                self._send_batch([self._outgoing.popleft() for _ in range(len(self._outgoing))])
            finally:
                self._send_lock.release()

    def _send_batch(self, tasks: Sequence[PageTask]) -> None:
        with self._warning_on_error(f"{len(tasks)} tasks could not be sent, and will be sent again"):
            for kind in {task.queue for task in tasks}:
                queue, own = queue_name(self._settings, kind), [task for task in tasks if task.queue == kind]
                if self._is_redis:
                    self._redis_producer = self._redis_producer or RedisProducer(self._app)
                    self._redis_producer.push(queue, own)
                else:
                    publish(self._app, queue, own)

    def revoke(self, tokens: Sequence[str]) -> None:
        """This never raises. The leases have ended already, so revoking only saves the workers some time."""
        with self._warning_on_error("Tasks could not be revoked, but will do nothing"):
            self._app.control.revoke(list(tokens))

    def disable_events(self) -> None:
        with self._warning_on_error("Workers could not be told to stop sending events"):
            self._app.control.disable_events()

    def is_empty(self, queue: str) -> bool:
        broker_queue = self._app.amqp.queues[queue_name(self._settings, queue)]
        with self._app.producer_or_acquire() as producer:
            # Declaring a queue is how kombu asks for its length.
            declare = producer.connection.autoretry(
                lambda channel: broker_queue.bind(channel).queue_declare(), producer.channel, max_retries=1
            )
            return bool(declare()[0].message_count == 0)

    def delete_queue(self, queue: str) -> None:
        with (
            self._warning_on_error("A queue could not be deleted"),
            self._app.connection_for_write() as connection,
        ):
            connection.ensure_connection(max_retries=0, timeout=2)
            broker_queue = self._app.amqp.queues[queue_name(self._settings, queue)].bind(
                connection.default_channel
            )
            # kombu's Redis transport forgets only a binding that this connection has declared.
            broker_queue.declare()
            broker_queue.delete()

    @contextmanager
    def _warning_on_error(self, problem: str) -> Iterator[None]:
        """Log an error in place of raising it, but only once while it keeps repeating."""
        try:
            yield
            self._last_error = ""
        except Exception as error:
            if str(error) != self._last_error:
                self._last_error = str(error)
                log.warning("%s: %s", problem, error)

    def close(self) -> None:
        if self._redis_producer:
            self._redis_producer.close()
        self._app.close()
