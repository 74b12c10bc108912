"""The names and Celery settings that workers, Flower and commands must agree on.

Celery may import this while gevent is still patching, so it must not import anything that uses sockets.
"""

import re
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from crawler.runtime.settings import Settings

TASK_NAME = "crawlery.fetch_and_parse"
_TLS_FILE_PARAMETERS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_REDIS_TLS_PARAMETERS = ("ssl_ca_path", "ssl_ca_data", "ssl_password", "ssl_ciphers")


def queue_name(settings: Settings, queue: str) -> str:
    """The broker's name for the "fetch" or the "render" queue, or for a run's own."""
    return ".".join(filter(None, ("crawlery", settings.project, queue)))


def connection_config(settings: Settings) -> dict[str, Any]:
    url = settings.broker or settings.redis_url
    query = dict(parse_qsl(urlsplit(url).query))
    if url.startswith(("redis", "unix")):
        url = _kombu_redis_url(url, query)
    # Separate projects on one broker must not hear each other's revokes and events.
    suffix = f".{settings.project}" if settings.project else ""
    config: dict[str, Any] = {
        "task_default_queue": queue_name(settings, "fetch"),
        "control_exchange": f"celery{suffix}",
        "event_exchange": f"celeryev{suffix}",
        "task_serializer": "json",
        # The frontier sends a lost message again, so the broker need not write messages to disk.
        "task_default_delivery_mode": "transient",
    }
    if url.startswith("redis"):
        config["broker_transport_options"] = {
            # Leases replace kombu's acknowledgements, which would cost two more round trips for each task.
            "ack_emulation": False,
            # The frontier orders requests by priority, so one Redis list for each queue is enough.
            "priority_steps": [0],
            "socket_timeout": 20,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            # Under gevent, many tasks can want a connection at once, and the default pool raises at 10.
            "max_connections": 10_000,
        }
    if url.startswith(("rediss://", "amqps://")):
        url = url.partition("?")[0]
        config["broker_use_ssl"] = _tls_options(url, query)
    return config | {"broker_url": url}


def broker_calls(settings: Settings) -> tuple[str, ...]:
    """Examples of what Celery sends to the frontier's Redis, for checking the permissions of its user."""
    if settings.broker:
        return ()
    config = connection_config(settings)
    queue, control = config["task_default_queue"], f"{config['control_exchange']}.pidbox"
    database = re.search(r"[/=](\d+)$", config["broker_url"])
    channel = f"/{database[1] if database else 0}.{control}"
    return (
        *("PING", f"BRPOP {queue} 1", f"RPOP {queue}", f"LLEN {queue}", f"SADD _kombu.binding.{control} 0"),
        *(f"PUBLISH {channel} 0", f"PSUBSCRIBE {channel}"),
    )


def _kombu_redis_url(url: str, query: dict[str, str]) -> str:
    """Rewrite a URL in redis-py's form so that kombu finds the same database and password in it."""
    parts = urlsplit(url)
    user = unquote(parts.username or "") or query.get("username", "")
    password = unquote(parts.password or "") or query.get("password", "")
    # kombu splits a URL at ";", even in a password.
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
    database = query.get("db") or query.get("virtual_host")
    if parts.scheme in ("unix", "redis+socket"):
        return f"redis+socket://{login}{parts.path}" + (f"?virtual_host={database}" if database else "")
    address = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{login}{address}/{database or parts.path.strip('/') or 0}"


def _tls_options(url: str, query: dict[str, str]) -> dict[str, Any]:
    """kombu verifies nothing by default. For Redis and RabbitMQ alike, the URL has redis-py's parameters."""
    # See the note on gevent at the top of this file.
    import ssl

    verify = query.get("ssl_cert_reqs", "").lower().removeprefix("cert_") != "none"
    tls: dict[str, Any] = {"ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE}
    tls |= {name: query[name] for name in _TLS_FILE_PARAMETERS if name in query}
    check_name = verify and query.get("ssl_check_hostname", "").lower() not in ("0", "f", "false", "n", "no")
    if url.startswith("rediss"):
        redis_only = {name: query[name] for name in _REDIS_TLS_PARAMETERS if name in query}
        return tls | redis_only | {"ssl_check_hostname": check_name}
    # Without this, kombu would check a certificate for "localhost" against 127.0.0.1.
    server_name = {"server_hostname": urlsplit(url).hostname} if check_name else {}
    return {name.removeprefix("ssl_"): value for name, value in tls.items()} | server_name
