"""Resuming TLS sessions, which spares both sides the certificate's signatures on each new connection."""

import ssl
import time

# A resumed connection shows no certificate, so after this long the server must show it again.
LONGEST_SECONDS = 300.0


class Resumption:
    """The session that one pool offers. It never reaches another host, crawl or set of TLS settings."""

    def __init__(self) -> None:
        self._session: ssl.SSLSession | None = None
        self._verified_at = 0.0
        self._has_given_up = False

    def session(self) -> ssl.SSLSession | None:
        is_recent = time.monotonic() - self._verified_at < LONGEST_SECONDS
        return self._session if is_recent and not self._has_given_up else None

    def keep(self, connection: ssl.SSLSocket) -> None:
        """Call this once the server has answered, since TLS 1.3 sends its tickets after the handshake."""
        # Python copies a session to return it, which is slow. So one is used for as long as it is accepted.
        if not connection.session_reused and (session := connection.session):
            self._session, self._verified_at = session, time.monotonic()

    def give_up(self) -> None:
        self._has_given_up = True
