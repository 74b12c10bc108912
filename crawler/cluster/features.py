"""The features that join the pipeline in a worker."""

from collections.abc import Sequence

from crawler.archive.feature import ArchiveFeature
from crawler.audit.feature import AuditFeature
from crawler.engine.engine import Feature
from crawler.mirror.feature import AssetFeature
from crawler.sessions.feature import SessionFeature
from crawler.sessions.given_login import GivenLoginFeature
from crawler.traps.feature import TrapFeature
from crawler.traps.www_twins import WwwTwinFeature


def worker_features(store_urls: Sequence[str] = ()) -> list[Feature]:
    """Each wraps those before it, so the last is the first to see a request and its outcome."""
    return [
        SessionFeature(),
        TrapFeature(),
        ArchiveFeature(store_urls),
        WwwTwinFeature(),
        AuditFeature(),
        AssetFeature(),
        GivenLoginFeature(),
    ]
