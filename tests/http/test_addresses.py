import pytest

from crawler.http.addresses import is_plainly_private, is_public

PUBLIC = """8.8.8.8 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1111
[2606:4700::1111] ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1"""
NOT_PUBLIC = """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.255.0.9 169.254.169.254 168.63.129.16
172.16.0.1 172.31.255.255 192.0.0.192 192.168.1.1 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
:: ::1 [::1] fe80::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 2001:db8::1 2001::1 ::127.0.0.1
::ffff:127.0.0.1 ::ffff:100.64.0.1 64:ff9b::a00:1 64:ff9b:1::808:808 2002:7f00:1::1 example.com 0x7f.1"""


@pytest.mark.parametrize("ip", PUBLIC.split())
def test_an_ordinary_address_is_public(ip):
    assert is_public(ip)
    assert not is_plainly_private(ip)


@pytest.mark.parametrize("ip", NOT_PUBLIC.split())
def test_a_special_address_is_not_public_even_when_embedded_in_ipv6(ip):
    assert not is_public(ip)


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "a.localhost", "wiki", "nas.lan", "home.arpa", "[::1]", "10.0.0.1"]
)
def test_a_host_can_be_plainly_private_without_a_lookup(host):
    assert is_plainly_private(host)


@pytest.mark.parametrize("host", ["example.com", "localhost.example.com", "10.0.0.1.example.com", "a.milan"])
def test_a_public_name_may_look_like_a_private_one(host):
    assert not is_plainly_private(host)
