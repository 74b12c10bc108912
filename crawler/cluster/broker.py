"""The broker connection: sending tasks, which are known here by name only, and revoking them."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from crawler.cluster.broker_config import TASK, connection_config, queue_name
from crawler.cluster.settings import Settings
from crawler.errors import CrawleryError
from crawler.frontier.connection import shown_url
from crawler.frontier.entries import PageTask

log = logging.getLogger(__name__)


def task_arguments(message: PageTask) -> tuple[str, str, int, int, bool]:
    return message.url, message.run, message.version, message.attempts, message.alone


class Broker:
    def __init__(self, settings: Settings, app: Any = None) -> None:
        """A worker passes its own Celery app. A command gets one that has no tasks."""
        if app is None:
            from celery import Celery

            app = Celery("crawlery", set_as_current=False, fixups=[])
            config = connection_config(settings)
            # Celery lets a stranger's CELERY_BROKER_URL win over broker_url, but not over these two.
            app.conf.update(
                config, broker_read_url=config["broker_url"], broker_write_url=config["broker_url"]
            )
        self._app = app
        self._settings = settings
        self._is_redis = (settings.broker or settings.redis_url).startswith(("redis", "unix"))
        self._last_problem = ""
        self._outgoing: deque[PageTask] = deque()
        self._sending = threading.Lock()

    def check(self) -> None:
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=1, interval_start=0.2, timeout=5)
        except Exception as error:
            shown = shown_url(self._settings.broker or self._settings.redis_url)
            raise CrawleryError(f"cannot use the broker at {shown} ({error}); check the URL") from None

    def send(self, messages: Sequence[PageTask]) -> None:
        """Never raises: a message that is lost costs only the wait until its lease expires."""
        self._outgoing.extend(messages)
        # What other tasks add while one is publishing goes out with its next round trip.
        while self._outgoing and self._sending.acquire(blocking=False):
            try:
                self._send_together([self._outgoing.popleft() for _ in range(len(self._outgoing))])
            finally:
                self._sending.release()

    def _send_together(self, messages: Sequence[PageTask]) -> None:
        try:
            with (
                self._app.producer_or_acquire() as producer,
                producer.batch() if len(messages) > 1 else nullcontext(),
            ):
                for message in messages:
                    self._publish(producer, message)
        except Exception as error:
            self._note(f"{len(messages)} tasks could not be sent, and will be sent again", error)
        else:
            self._last_problem = ""

    def _publish(self, producer: Any, message: PageTask) -> None:
        # Celery's own send_task would name the sending task as the parent, not the one that found the link.
        task = self._app.amqp.as_task_v2(
            message.token,
            TASK,
            task_arguments(message),
            retries=message.attempts,
            parent_id=message.parent_task,
            argsrepr=message.url,
            kwargsrepr="",
            ignore_result=True,
        )
        queue = queue_name(self._settings, message.queue)
        # To Redis a queue is a list that needs no declaring, and its client connects again by itself.
        plainly = {"declare": (), "retry": False} if self._is_redis else {}
        self._app.amqp.send_task_message(producer, TASK, task, queue=queue, **plainly)

    def revoke(self, tokens: Sequence[str]) -> None:
        """Never raises: these tokens are void already, so the revoke only saves workers the trouble."""
        try:
            self._app.control.revoke(list(tokens))
        except Exception as error:
            self._note("Tasks could not be revoked, but will do nothing", error)

    def disable_events(self) -> None:
        try:
            self._app.control.disable_events()
        except Exception as error:
            self._note("Workers could not be told to stop sending events", error)

    def is_empty(self, lane: str) -> bool:
        queue = self._app.amqp.queues[queue_name(self._settings, lane)]
        with self._app.producer_or_acquire() as producer:
            declare = producer.connection.autoretry(
                lambda channel: queue.bind(channel).queue_declare(), producer.channel, max_retries=1
            )
            return bool(declare()[0].message_count == 0)

    def _note(self, what: str, error: Exception) -> None:
        if str(error) != self._last_problem:
            self._last_problem = str(error)
            log.warning("%s: %s", what, error)

    def close(self) -> None:
        self._app.close()
