"""Which addresses and names belong to the public internet. Nothing here opens a socket."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# ipaddress's `is_global` differs between Python versions and accepts multicast, so the ranges are listed.
_NOT_PUBLIC = tuple(
    map(
        ip_network,
        [
            "0.0.0.0/8",  # this network
            "10.0.0.0/8",
            "100.64.0.0/10",  # carrier-grade NAT
            "127.0.0.0/8",
            "168.63.129.16/32",  # Azure's platform services, reachable from its machines only
            "169.254.0.0/16",  # link-local, where clouds keep their metadata services
            "172.16.0.0/12",
            "192.0.0.0/24",  # protocol assignments
            "192.0.2.0/24",  # documentation
            "192.88.99.0/24",  # 6to4 relays
            "192.168.0.0/16",
            "198.18.0.0/15",  # benchmarking
            "198.51.100.0/24",  # documentation
            "203.0.113.0/24",  # documentation
            "224.0.0.0/3",  # multicast, reserved and broadcast
            "2001::/23",  # protocol assignments, among them Teredo
            "2001:db8::/32",  # documentation
            "3fff::/20",  # documentation
        ],
    )
)
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PRIVATE_SUFFIXES = (
    *(".localhost", ".localdomain", ".local", ".internal", ".test", ".home.arpa"),
    # These do not exist in the public DNS, and are common inside private networks.
    *(".lan", ".home", ".corp", ".intranet", ".private", ".svc"),
)


@lru_cache(maxsize=4096)
def is_public(ip: str) -> bool:
    """Whether this is an ordinary address on the internet. False for text that is not an IP address."""
    address = _parse(ip)
    if address is None:
        return False
    if isinstance(address, IPv6Address):
        if (embedded := _embedded_ipv4(address)) is not None:
            address = embedded
        elif address not in _GLOBAL_UNICAST:
            return False
    return not any(address in network for network in _NOT_PUBLIC)


@lru_cache(maxsize=4096)
def is_address(host: str) -> bool:
    """Whether a URL's host is an IP address rather than a name."""
    return _parse(host) is not None


def is_plainly_private(host: str) -> bool:
    """Whether a URL's host is plainly private, judged without a DNS lookup."""
    host = host.lower().removesuffix(".")
    if is_address(host):
        return not is_public(host)
    return "." not in host or f".{host}".endswith(_PRIVATE_SUFFIXES)


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text.strip("[]"))
    except ValueError:
        return None


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour
