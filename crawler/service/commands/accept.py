"""Accepting a run that looks broken. This is a command of the feature `health`."""

from crawler.errors import Conflict
from crawler.features.health import history
from crawler.model.health import Health
from crawler.runtime.cluster import Cluster
from crawler.service.stored import find_stored


def accept(cluster: Cluster, name: str) -> Health:
    """Make the latest run the healthy one that later runs are compared with. Returns its health before."""
    stored = find_stored(cluster, name)
    if before := history.accept(stored.store, stored.id, stored.status):
        return before
    raise Conflict(
        f'run {stored.number} of "{name}" has not finished, so it cannot be accepted yet; '
        f"`{cluster.settings.command('status', name)}` shows how far it is"
    )
