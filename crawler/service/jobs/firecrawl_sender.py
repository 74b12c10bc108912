"""Delivering to the webhook of a job of Firecrawl's protocol: its start, each document, and its end."""

import hmac
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import requests

from crawler.export.rows import KeyedItem
from crawler.export.webhook.posting import NotAccepted, post_json
from crawler.model.record import StoredRun
from crawler.runtime.variables import expand
from crawler.service.guarded_outputs import session_for
from crawler.service.jobs.sender import Sender
from crawler.store.queries import item_count

_TOO_LARGE = 413


class FirecrawlSender(Sender):
    max_items = 1

    @cached_property
    def _session(self) -> requests.Session:
        return session_for(self.destination)

    def close(self) -> None:
        self._session.close()

    def transmit(self, message: str) -> None:
        destination, body = self.destination, message.encode()
        signature = hmac.digest(expand(destination.secret or "").encode(), body, "sha256").hex()
        headers = destination.settings["headers"] | {"X-Firecrawl-Signature": f"sha256={signature}"}
        try:
            post_json(self._session, destination.target, body, headers)
        except NotAccepted as error:
            # No later try would pass, and the job's status has the document too.
            if error.status != _TOO_LARGE:
                raise

    def wants_items(self, run: StoredRun) -> bool:
        if "started" not in self.cursor.told:
            self._send_event("started", told={"started": ""})
        return "page" in self.destination.settings["events"]

    def take_items(self, run: StoredRun, rows: Sequence[KeyedItem], **moves: Any) -> None:
        self._send_event("page", rows[0].item.data, unconfirmed_items=1, **moves)

    def take_ending(self, run: StoredRun, **moves: Any) -> None:
        if not run.ending:
            self.pass_over(**moves)
        elif run.ending.verdict == "lost" or not item_count(self.store, run.id):
            self._send_event("failed", error=run.ending.problem or "no page gave a document", **moves)
        else:
            self._send_event("completed", **moves)

    def _send_event(self, event: str, document: str = "", error: str | None = None, **moves: Any) -> None:
        settings = self.destination.settings
        if event not in settings["events"]:
            return self.pass_over(**moves)
        head = {"success": not error, "type": f"{settings['prefix']}.{event}", "id": settings["id"]}
        head |= {"metadata": settings["metadata"]} | ({"error": error} if error else {})
        return self.send(f'{json.dumps(head).removesuffix("}")}, "data": [{document}]}}', **moves)
