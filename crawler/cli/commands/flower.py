import os
import secrets
from contextlib import suppress

from click import option

from crawler.cli import flags
from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flag_groups import cluster_flags
from crawler.cli.output import print_stderr
from crawler.errors import UsageError
from crawler.runtime.cluster import Cluster
from crawler.runtime.dashboards.flower import check_port, serve_flower
from crawler.wording import format_address


@option("--port", type=flags.PORTS, default=5555, metavar="PORT", help="0 picks a free one.")
@flags.address
@cluster_flags
def flower(cluster: Cluster, port: int, address: str) -> int:
    """The password is new each time, unless $FLOWER_BASIC_AUTH gives USER:PASSWORD."""
    given_login = os.environ.get("FLOWER_BASIC_AUTH")
    if given_login and not all(given_login.partition(":")):
        raise UsageError("$FLOWER_BASIC_AUTH must look like USER:PASSWORD")
    login, port = given_login or f"admin:{secrets.token_hex(12)}", check_port(address, port)
    cluster.prepare_for_work()
    credentials = "" if given_login else f"{login}@"
    print_stderr(f"Flower is at http://{credentials}{format_address(address, port)}/")
    if not given_login:
        print_stderr("Log in as {} with the password {}".format(*login.split(":")))
    with suppress(KeyboardInterrupt):
        if serve_flower(cluster, address, port, login) != 0:
            return EXIT_FAILED
    return 0
