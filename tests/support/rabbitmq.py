"""A private RabbitMQ, with its own Erlang port mapper, all on free loopback ports."""

import os
import secrets
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import amqp

from tests.support.certificates import write_certificates
from tests.support.programs import need
from tests.support.waiting import eventually, free_port

# Debian's rabbitmq-server on the PATH is a wrapper, which switches to the system's user and folders.
_DEBIAN = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")


class RabbitMQ:
    """A context manager. `url` and `tls_url` have the password in them."""

    def __init__(self):
        self._program = _DEBIAN if _DEBIAN.exists() else need("rabbitmq-server")
        self.password = secrets.token_hex(8)
        self._process = None

    def __enter__(self):
        with ExitStack() as closing:
            self._folder = Path(closing.enter_context(tempfile.TemporaryDirectory(prefix="crawlery-rabbit-")))
            self.port, self.tls_port, self._mapper_port, self._node_port = (free_port() for _ in range(4))
            self._configure()
            # Started here, or Erlang would start one that listens everywhere and never ends.
            mapper = subprocess.Popen(
                [need("epmd"), "-address", "127.0.0.1", "-port", str(self._mapper_port)]
            )
            closing.enter_context(mapper)
            closing.callback(mapper.kill)
            closing.callback(self.kill)
            self.start()
            self._closing = closing.pop_all()
        return self

    def __exit__(self, *_):
        self._closing.close()

    def _configure(self):
        self.certificates = files = write_certificates(self._folder)
        self.url = f"amqp://crawlery:{self.password}@127.0.0.1:{self.port}/"
        self.tls_url = f"amqps://crawlery:{self.password}@127.0.0.1:{self.tls_port}/?ssl_ca_certs={files.ca}"
        settings = {
            "listeners.tcp.1": f"127.0.0.1:{self.port}",
            "listeners.ssl.1": f"127.0.0.1:{self.tls_port}",
            "ssl_options.cacertfile": files.ca,
            "ssl_options.certfile": files.certificate,
            "ssl_options.keyfile": files.key,
            "ssl_options.verify": "verify_none",
            "default_user": "crawlery",
            "default_pass": self.password,
        }
        (self._folder / "rabbitmq.conf").write_text("".join(f"{k} = {v}\n" for k, v in settings.items()))

    def start(self):
        """Start it, or start it again on the same data and ports. Returns once it answers."""
        folder = self._folder
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": self._mapper_port,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            # One scheduler that does not spin, since tests share their cores.
            "ERL_FLAGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false "
            "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": "crawlery@localhost",
            "RABBITMQ_DIST_PORT": self._node_port,
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_CONF_ENV_FILE": folder / "none",
            "RABBITMQ_ADVANCED_CONFIG_FILE": folder / "none.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder / "logs",
        }
        self._environment = {name: str(value) for name, value in environment.items()}
        with (folder / "output").open("ab") as output:
            self._process = subprocess.Popen(
                [self._program],
                cwd=folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        eventually(self._answers, "RabbitMQ to start", seconds=150, every=0.2)

    def kill(self):
        """As a crash would."""
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    @contextmanager
    def memory_alarm(self):
        def set_limit(share):
            command = [Path(self._program).with_name("rabbitmqctl"), "set_vm_memory_high_watermark", share]
            subprocess.run(command, env=self._environment, cwd=self._folder, check=True, capture_output=True)

        set_limit("0")
        try:
            yield
        finally:
            set_limit("0.4")

    def consumers_of(self, queue):
        with self._connect() as connection:
            return connection.channel().queue_declare(queue, passive=True).consumer_count

    def _connect(self):
        return amqp.Connection(f"127.0.0.1:{self.port}", "crawlery", self.password)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "output").read_text()
        with suppress(OSError, amqp.AMQPError), self._connect():
            return True
        return False
