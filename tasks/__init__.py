"""The Celery side of Crawlery: `celery -A tasks worker` finds the app here."""

from tasks import heartbeat
from tasks.application import app
from tasks.fetching import fetch_and_parse

__all__ = ["app", "fetch_and_parse", "heartbeat"]
