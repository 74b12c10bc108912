"""The official MCP client, for tests that are not asynchronous."""

import re
from contextlib import contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def _result(self, tool, arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        return result.is_error, "".join(part.text for part in result.content)

    def call(self, tool, **arguments):
        is_error, text = self._result(tool, arguments)
        assert not is_error, text
        return text

    def refusal(self, tool, **arguments):
        is_error, text = self._result(tool, arguments)
        assert is_error, text
        return text

    def all_parts(self, tool, **arguments):
        """Each reply, without its last line if that gives a cursor."""
        parts, cursor = [], ""
        while True:
            text = self.call(tool, **arguments, cursor=cursor)
            assert len(text) < 20_000
            more = re.search(r'\n\nThere is more\. Call again with cursor="(\S+)"\.$', text)
            parts.append(text[: more.start()] if more else text)
            if not more:
                return parts
            cursor = more[1]


@contextmanager
def _agent(connection):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(connection)) as client:
        yield Agent(portal, client)


def agent_over_http(server, key=None):
    headers = {"Authorization": f"Bearer {key or server.key}"}
    client = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60)
    return _agent(streamable_http_client(f"{server.origin}/mcp", http_client=client))


def agent_over_stdio(shell, program, *arguments, **variables):
    words, environment = list(map(str, arguments)), shell.environment | variables
    return _agent(StdioServerParameters(command=str(program), args=words, env=environment, cwd=shell.folder))
