"""Which addresses and names belong to the public internet. Nothing here opens a socket."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# Ranges that ipaddress's `is_global` accepts, wholly or in part, in at least one version of Python.
_NOT_PUBLIC = (
    ip_network("168.63.129.16/32"),  # Azure's platform services, reachable from its machines only
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("224.0.0.0/4"),  # multicast
    ip_network("2001::/23"),  # protocol assignments, among them Teredo
    ip_network("3fff::/20"),  # documentation
)
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PRIVATE_SUFFIXES = (
    *(".localhost", ".localdomain", ".local", ".internal", ".test", ".home.arpa"),
    # Red Hat's /etc/hosts has these two.
    *(".localdomain4", ".localdomain6"),
    # These do not exist in the public DNS, and are common inside private networks.
    *(".lan", ".home", ".corp", ".intranet", ".private", ".svc"),
)


@lru_cache(maxsize=4096)
def is_public(ip: str) -> bool:
    """Whether this is an ordinary address on the internet. False for text that is not an IP address."""
    address = _parse(ip)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif embedded := address.ipv4_mapped or address.sixtofour:
            address = embedded
        elif address not in _GLOBAL_UNICAST:
            return False
    return address is not None and address.is_global and not any(address in block for block in _NOT_PUBLIC)


@lru_cache(maxsize=4096)
def is_address(host: str) -> bool:
    """Whether a URL's host is an IP address rather than a name."""
    return _parse(host) is not None


def is_plainly_private(host: str) -> bool:
    """Whether a URL's host is a private address or a local name, judged without a DNS lookup."""
    host = host.lower().removesuffix(".")
    if is_address(host):
        return not is_public(host)
    return "." not in host or f".{host}".endswith(_PRIVATE_SUFFIXES)


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text.strip("[]"))
    except ValueError:
        return None
