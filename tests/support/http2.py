"""HTTP/2 servers: nginx in front of a test's own server, and one that sends whatever frames it is given."""

import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hpack import Encoder
from hyperframe.frame import ContinuationFrame, DataFrame, HeadersFrame, SettingsFrame

from crawler.engine.downloaders import http_downloader
from crawler.options import Options
from tests.support.chains import issue, sending, trusted_root
from tests.support.programs import need
from tests.support.server import ca_pem
from tests.support.socks import accepts_connections
from tests.support.waiting import eventually, free_port

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; client_max_body_size 20m; large_client_header_buffers 4 64k;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl http2; ssl_certificate site.pem; ssl_certificate_key site.pem;
    {settings}
    location / {{
      proxy_pass {backend}; proxy_http_version 1.1; proxy_buffering off; proxy_redirect off;
      proxy_set_header Host $http_host; proxy_set_header X-Protocol $server_protocol;
      proxy_set_header X-Connection $connection;
    }}
  }}
}}
"""
_PREFACE_BYTES = 24


def http2_downloader(**options):
    return closing(http_downloader(Options(http2=True, **options), ca_pem()))


def site_certificate():
    return issue("site", trusted_root(), address="127.0.0.1")


@contextmanager
def nginx_before(backend, folder, settings="", certificate=None):
    """Gives its origin. The headers X-Protocol and X-Connection tell `backend` how each request came."""
    port, certificate = free_port(), certificate or site_certificate()
    (folder := folder / f"nginx-{port}").mkdir()
    key = certificate.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "site.pem").write_bytes(key + certificate.pem)
    (folder / "nginx.conf").write_text(_CONFIG.format(port=port, backend=backend.origin, settings=settings))
    with subprocess.Popen([need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: accepts_connections(port))
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()


def head(status="200", *headers, ends=False):
    """The frames of a response's headers, for the first request on a connection."""
    block = Encoder().encode([(":status", status), *headers], huffman=False)
    first, *rest = (block[start : start + 16_000] for start in range(0, len(block), 16_000))
    frames = [
        HeadersFrame(1, first, flags=["END_STREAM"] * ends),
        *(ContinuationFrame(1, one) for one in rest),
    ]
    frames[-1].flags.add("END_HEADERS")
    return frames


def data(content, ends=False):
    return DataFrame(1, content, flags=["END_STREAM"] * ends)


@contextmanager
def sending_frames(frames, then="hang"):
    """Answers the first request of each connection with the frames, and gives its URL.

    `then` is "hang" or "close". A client that does not offer HTTP/2 gets the body "old".
    """
    context = sending(site_certificate())
    context.set_alpn_protocols(["h2", "http/1.1"])

    def answer(connection: ssl.SSLSocket):
        with connection.makefile("rb") as file:
            if connection.selected_alpn_protocol() != "h2":
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\nold")
            else:
                file.read(_PREFACE_BYTES)
                while (header := file.read(9)) and header[3] != HeadersFrame.type:
                    file.read(int.from_bytes(header[:3]))
                connection.sendall(SettingsFrame().serialize())
                for frame in frames:
                    connection.sendall(frame if isinstance(frame, bytes) else frame.serialize())
            if then == "close":
                socket.socket.shutdown(connection, socket.SHUT_WR)
            file.read()

    def serve():
        with suppress(OSError):
            while True:
                accepted, _ = listener.accept()
                with suppress(OSError), context.wrap_socket(accepted, server_side=True) as connection:
                    answer(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
