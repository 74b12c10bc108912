import os
import secrets
from contextlib import suppress

from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flags import Address, Port
from crawler.cli.output import print_stderr
from crawler.cluster.cluster import Cluster
from crawler.cluster.dashboards.flower import check_port, serve_flower
from crawler.cluster.settings import Settings
from crawler.errors import UsageError
from crawler.wording import format_address


def flower(settings: Settings, port: Port = 5555, address: Address = "127.0.0.1") -> int:
    """The password is new each time, unless $FLOWER_BASIC_AUTH gives USER:PASSWORD."""
    given_login = os.environ.get("FLOWER_BASIC_AUTH")
    if given_login and not all(given_login.partition(":")):
        raise UsageError("$FLOWER_BASIC_AUTH must look like USER:PASSWORD")
    login, port = given_login or f"admin:{secrets.token_hex(12)}", check_port(address, port)
    with Cluster(settings, create=True) as cluster:
        credentials = "" if given_login else f"{login}@"
        print_stderr(f"Flower is at http://{credentials}{format_address(address, port)}/")
        if not given_login:
            print_stderr("Log in as {} with the password {}".format(*login.split(":")))
        with suppress(KeyboardInterrupt):
            if serve_flower(cluster, address, port, login) != 0:
                return EXIT_FAILED
    return 0
