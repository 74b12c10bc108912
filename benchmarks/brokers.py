"""The --broker flag of the benchmarks and the soak."""

from contextlib import contextmanager

from tests.support.rabbitmq import RabbitMQ

HELP = 'the URL of a broker, or "rabbitmq" to start one; default: Redis'


@contextmanager
def broker_variables(given):
    """Gives the environment variables with which commands use that broker."""
    if given == "rabbitmq":
        with RabbitMQ() as server:
            yield {"CRAWLERY_BROKER_URL": server.url}
    else:
        yield {} if given in (None, "redis") else {"CRAWLERY_BROKER_URL": given}
