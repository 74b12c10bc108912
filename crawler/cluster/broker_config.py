"""The names and Celery settings that workers, Flower and commands must agree on.

Celery may import this while gevent is still patching, so it must not import anything that uses sockets.
"""

from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from crawler.cluster.settings import Settings

TASK = "crawlery.fetch_and_parse"
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_REDIS_TLS = ("ssl_ca_path", "ssl_ca_data", "ssl_password", "ssl_ciphers")


def queue_name(settings: Settings, lane: str) -> str:
    return ".".join(filter(None, ("crawlery", settings.project, lane)))


def connection_config(settings: Settings) -> dict[str, Any]:
    url = settings.broker or settings.redis_url
    query = dict(parse_qsl(urlsplit(url).query))
    if url.startswith(("redis", "unix")):
        url = _redis_url(url, query)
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
        url = url.partition("?")[0]
        config["broker_use_ssl"] = _tls(url, query)
    return config | {"broker_url": url}


def _redis_url(url: str, query: dict[str, str]) -> str:
    """A URL as redis-py reads it, spelled so that kombu finds the same database and password in it."""
    parts = urlsplit(url)
    user = unquote(parts.username or "") or query.get("username", "")
    password = unquote(parts.password or "") or query.get("password", "")
    # kombu splits a URL at ";", even in a password.
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
    database = query.get("db") or query.get("virtual_host")
    if parts.scheme in ("unix", "redis+socket"):
        return f"redis+socket://{login}{parts.path}" + (f"?virtual_host={database}" if database else "")
    place = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{login}{place}/{database or parts.path.strip('/') or 0}"


def _tls(url: str, query: dict[str, str]) -> dict[str, Any]:
    """kombu verifies nothing unless told to. The URL takes redis-py's parameters, for either broker."""
    import ssl

    verify = query.get("ssl_cert_reqs", "").lower().removeprefix("cert_") != "none"
    tls: dict[str, Any] = {"ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE}
    tls |= {name: query[name] for name in _TLS_FILES if name in query}
    checks_name = verify and query.get("ssl_check_hostname", "").lower() not in ("0", "f", "false", "n", "no")
    if url.startswith("rediss"):
        more = {name: query[name] for name in _REDIS_TLS if name in query}
        return tls | more | {"ssl_check_hostname": checks_name}
    # Left to kombu, the name "localhost" would be checked as 127.0.0.1.
    named = {"server_hostname": urlsplit(url).hostname} if checks_name else {}
    return {name.removeprefix("ssl_"): value for name, value in tls.items()} | named
