"""These tests fail when urllib3 or http.client changes a private name that we override or read."""

import http.client
import inspect
import io
import socket
import sys

import pytest
import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

if sys.version_info >= (3, 14):
    pass
else:
    pass


@pytest.mark.parametrize(
    ("owner", "name", "parameters", "caller"),
    [
        (HTTPConnection, "_new_conn", [], HTTPConnection.connect),
        (HTTPSConnection, "_new_conn", [], HTTPSConnection.connect),
        (HTTPSConnection, "_tunnel", [], HTTPSConnection.connect),
        (HTTPSConnection, "_connect_tls_proxy", ["hostname", "sock"], HTTPSConnection.connect),
        (urllib3.HTTPConnectionPool, "_put_conn", ["conn"], urllib3.HTTPResponse.release_conn),
        (urllib3.HTTPSConnectionPool, "_validate_conn", ["conn"], urllib3.HTTPConnectionPool._make_request),
        (http.client.HTTPResponse, "_check_close", [], http.client.HTTPResponse.begin),
        (http.client.HTTPResponse, "_read_and_discard_trailer", [], http.client.HTTPResponse._get_chunk_left),
    ],
)
def test_each_method_that_we_override_or_call_is_still_called(owner, name, parameters, caller):
    assert list(inspect.signature(getattr(owner, name)).parameters) == ["self", *parameters]
    assert f".{name}(" in inspect.getsource(caller)


def test_a_sockets_file_still_keeps_its_socket_and_remembers_a_timeout():
    with socket.socket() as sock, sock.makefile("rb") as reader:
        assert (reader.raw._sock, reader.raw._timeout_occurred) == (sock, False)


def test_a_response_still_keeps_http_clients_response():
    original = io.BytesIO()
    response = urllib3.HTTPResponse(original, original_response=original, preload_content=False)
    assert response._original_response is original
