"""The names and Celery settings that workers, Flower and commands must agree on.

Celery may import this while gevent is still patching, so it must not import anything that uses sockets.
"""

from typing import Any
from urllib.parse import parse_qsl

from crawler.cluster.settings import Settings

TASK = "crawlery.fetch_and_parse"


def queue_name(settings: Settings, lane: str) -> str:
    return ".".join(filter(None, ("crawlery", settings.project, lane)))


def connection_config(settings: Settings) -> dict[str, Any]:
    url = settings.broker or settings.redis_url
    url = url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
    # Separate projects on one broker must not hear each other's revokes and events.
    suffix = f".{settings.project}" if settings.project else ""
    config: dict[str, Any] = {
        "task_default_queue": queue_name(settings, "fetch"),
        "control_exchange": f"celery{suffix}",
        "event_exchange": f"celeryev{suffix}",
        "task_serializer": "json",
        # A message is only a hint, so a broker need not write it to disk.
        "task_default_delivery_mode": "transient",
    }
    if url.startswith("redis"):
        config["broker_transport_options"] = {
            # Leases do the work of the transport's acks, which cost two more round trips for each task.
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": 20,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            # Under gevent, many tasks can want a connection at once, and the default pool raises at 10.
            "max_connections": 10_000,
        }
    if url.startswith(("rediss://", "amqps://")):
        url, _, query = url.partition("?")
        config["broker_use_ssl"] = _tls(url, dict(parse_qsl(query)))
    return config | {"broker_url": url}


def _tls(url: str, query: dict[str, str]) -> dict[str, Any]:
    """kombu verifies nothing unless told to. The URL takes redis-py's parameters, for either broker."""
    import ssl

    verify = query.get("ssl_cert_reqs", "").lower().removeprefix("cert_") != "none"
    files: dict[str, str] = {
        name: query[name] for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile") if name in query
    }
    tls: dict[str, Any] = {"ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE, **files}
    if url.startswith("rediss"):
        return tls | {"ssl_check_hostname": verify}
    return {name.removeprefix("ssl_"): value for name, value in tls.items()} | {"server_hostname": None}
