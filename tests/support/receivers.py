"""What outputs and notices go to: a webhook's receiver, a mail server and S3."""

import email
import email.policy
import json
import logging
from contextlib import contextmanager

import boto3
from aiosmtpd.controller import Controller
from moto.server import ThreadedMotoServer
from standardwebhooks import Webhook

from tests.support.server import Reply
from tests.support.waiting import free_port

SECRET = "whsec_" + "c2VjcmV0" * 4


class WebhookReceiver:
    """A route for a `Server`. It verifies each event with the official library, and applies its changes."""

    def __init__(self, secret=SECRET):
        self.secret, self.rows, self.events, self.bodies = secret, {}, [], {}
        # While this is set, it answers with that status and takes nothing.
        self.failure = None
        # This is called with each event that it has taken, before the answer, and may return another answer.
        self.after = lambda event: None
        self.repeats, self.faults = 0, []

    def __call__(self, hit):
        if self.failure:
            return Reply(status=self.failure)
        try:
            event = Webhook(self.secret).verify(hit.body, hit.headers)
        except Exception as error:
            self.faults.append(error)
            return Reply(status=401)
        if (id := hit.headers["webhook-id"]) in self.bodies:
            self.repeats += 1
            if (id, hit.body) != list(self.bodies.items())[-1]:
                self.faults.append(f"{id} was repeated with another body, or out of order")
        else:
            self.bodies[id] = hit.body
            self._apply(event)
            self.events.append(event)
        return self.after(event) or Reply("ok")

    def _apply(self, event):
        for change in event["data"].get("changes", []):
            if change["change"] == "removed":
                self.rows.pop(change["key"], None)
            else:
                self.rows[change["key"]] = change["new"]

    def data(self, type, run=None):
        return [
            one["data"]
            for one in self.events
            if one["type"] == type and run in (None, one["data"].get("run"))
        ]

    def items(self, run=None):
        return [item for data in self.data("run.items", run) for item in data["items"]]

    def changes(self, run=None):
        return [change for data in self.data("run.changes", run) for change in data["changes"]]

    def outline(self):
        """The run and the type of its events, with each stretch of equal ones given once."""
        steps = [(one["data"]["run"], one["type"][4:]) for one in self.events if one["type"] != "ping"]
        return [step for before, step in zip([None, *steps], steps, strict=False) if step != before]


class NoticeReceiver:
    """A route for Apprise's json://."""

    def __init__(self):
        self.notices, self.failure = [], None

    def __call__(self, hit):
        if self.failure:
            return Reply(status=self.failure)
        self.notices.append(json.loads(hit.body))
        return Reply("ok")

    @property
    def titles(self):
        return [notice["title"] for notice in self.notices]


class Mailbox:
    """A context manager for an SMTP server."""

    def __init__(self):
        self.messages, port = [], free_port()
        self.url = f"mailto://127.0.0.1:{port}?from=crawlery@example.com&to=ops@example.com"
        self._server = Controller(self, hostname="127.0.0.1", port=port, server_hostname="localhost")

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, _server, _session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def text(self, number):
        return self.messages[number].get_body(("plain",)).get_content()


@contextmanager
def s3_server():
    """Gives Amazon's own client, with the bucket "prices". Nothing looks for a cloud's credentials."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    try:
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", region_name="us-east-1", **keys)
        client.create_bucket(Bucket="prices")
        yield client
    finally:
        server.stop()
