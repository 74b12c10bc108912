import ssl
import subprocess
import sys
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from crawler.errors import UsageError
from crawler.http import intermediates, tls
from crawler.http.downloader import HttpDownloader
from crawler.options import Options, validate_options
from tests.support.chains import issue, sending, trusted_root
from tests.support.fetching import downloader_with, failure, get
from tests.support.server import HANG, Reply, ca_pem, endless, in_turn, redirect, text

ROOT = trusted_root()
HOME = {"/": text("hi")}
HERE = "127.0.0.1"
RSA_SITE = issue("site", ROOT, address=HERE, key=rsa.generate_private_key(65537, 2048))


@pytest.fixture
def downloader():
    with downloader_with() as downloader:
        yield downloader


@pytest.fixture
def store(serve):
    """Where an authority publishes its certificates."""
    return serve()


@pytest.fixture
def site_under(serve, store):
    """Starts a site that sends only its own certificate, which says that its issuer's is at /issuer."""

    def start(issuer, published=None):
        store.routes["/issuer"] = published or Reply(issuer.der)
        return serve(HOME, tls=sending(issue("site", issuer, store.url("/issuer"), address=HERE)))

    return start


def offering(ciphers):
    context = sending(RSA_SITE)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ciphers)
    return context


@pytest.mark.parametrize(
    "cipher",
    [
        *("ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA", "AES128-GCM-SHA256", "AES256-GCM-SHA384"),
        *("AES128-SHA", "AES256-SHA", "ECDHE-RSA-CHACHA20-POLY1305", "ECDHE-RSA-AES128-SHA256"),
    ],
)
def test_the_ciphers_of_chromium_and_of_python_are_accepted(serve, downloader, cipher):
    assert get(downloader, serve(HOME, tls=offering(cipher)).url()).body == b"hi"


def test_a_cipher_that_does_not_encrypt_is_refused(serve, downloader):
    assert failure(downloader, serve(HOME, tls=offering("NULL-SHA256:@SECLEVEL=0")).url()).reason == "tls"


@pytest.mark.parametrize(
    "encode",
    [
        lambda middle: middle.der,
        lambda middle: b"Our certificate:\n" + middle.pem,
        lambda middle: pkcs7.serialize_certificates([ROOT.certificate, middle.certificate], Encoding.DER),
        lambda middle: pkcs7.serialize_certificates([middle.certificate], Encoding.PEM),
    ],
    ids=["DER", "PEM", "PKCS7 with the root", "PKCS7 in PEM"],
)
def test_a_missing_intermediate_is_fetched_in_any_format(site_under, downloader, encode):
    middle = issue("middle", ROOT)
    assert get(downloader, site_under(middle, Reply(encode(middle))).url()).body == b"hi"


@pytest.mark.parametrize(
    ("sent", "fetched"), [((), ["/lower", "/upper"]), (("lower",), ["/upper"]), (("upper",), ["/lower"])]
)
def test_only_the_missing_ones_of_several_are_fetched(serve, store, downloader, sent, fetched):
    upper = issue("upper", ROOT, store.url("/root"))
    chain = {"upper": upper, "lower": issue("lower", upper, store.url("/upper"))}
    store.routes |= {f"/{name}": Reply(each.der) for name, each in chain.items()}
    own = issue("site", chain["lower"], store.url("/lower"), address=HERE)
    site = serve(HOME, tls=sending(own, *(chain[name] for name in sent)))
    assert get(downloader, site.url()).body == b"hi"
    assert store.targets() == fetched


def test_an_intermediate_is_fetched_once_and_without_the_requests_headers(site_under, store, downloader):
    middle = issue("middle", ROOT)
    sites = [site_under(middle), site_under(middle)]
    for site in sites * 2:
        get(downloader, site.url(), method="POST", body=b"x", headers={"Authorization": "secret"})
    assert [(len(site.hits), site.connections) for site in sites] == [(2, 3), (2, 3)]
    assert [(hit.method, "authorization" in hit.headers) for hit in store.hits] == [("GET", False)]


def test_each_address_is_tried_and_redirects_are_followed(serve, store, downloader):
    middle = issue("middle", ROOT)
    store.routes |= {"/junk": Reply("<html>"), "/moved": redirect("/middle"), "/middle": Reply(middle.der)}
    urls = [f"ldap://{store.host}/x", *map(store.url, ["/gone", "/junk", "/moved"])]
    site = serve(HOME, tls=sending(issue("site", middle, *urls, address=HERE)))
    assert get(downloader, site.url()).body == b"hi"


def root_whose_names_differ_in_case():
    """OpenSSL takes this for self-signed, though its subject and its issuer are not the same bytes."""
    root = issue("STRANGER")
    return issue("stranger", root, key=root.key)


@pytest.mark.parametrize(
    "make_issuer",
    [
        lambda: issue("stranger"),
        root_whose_names_differ_in_case,
        lambda: issue("middle", issue("stranger")),
        lambda: issue("middle", type(ROOT)(ROOT.certificate, issue("forger").key)),
        lambda: issue("middle", ROOT, days=-1),
        lambda: issue("another site", ROOT, address=HERE),
    ],
    ids=["root", "disguised root", "under an unknown root", "forged", "expired", "not an authority"],
)
def test_a_fetched_certificate_is_never_trusted(site_under, store, downloader, make_issuer):
    site = site_under(make_issuer())
    for _ in range(2):
        error = failure(downloader, site.url())
        assert (error.reason, error.retryable, site.hits) == ("tls", False, [])
    assert store.targets() == ["/issuer"]


def test_a_completed_chain_must_still_name_the_host(site_under):
    site = site_under(issue("middle", ROOT))
    with downloader_with(allow_private=True) as downloader:
        assert "mismatch" in failure(downloader, f"https://localhost:{site.port}/").detail


def test_one_sites_false_intermediate_does_not_spoil_anothers(serve, site_under, store, downloader):
    assert failure(downloader, site_under(issue("middle", issue("stranger"))).url()).reason == "tls"
    store.routes["/real"] = Reply((real := issue("middle", ROOT)).der)
    site = serve(HOME, tls=sending(issue("site", real, store.url("/real"), address=HERE)))
    assert get(downloader, site.url()).body == b"hi"


@pytest.mark.parametrize("redirected", [False, True])
def test_the_address_guard_covers_the_fetch(serve, store, downloader, redirected):
    middle, other = issue("middle", ROOT), serve()
    elsewhere = f"http://localhost:{other.port}/middle"
    store.routes["/"], other.routes["/middle"] = redirect(elsewhere), Reply(middle.der)
    site = serve(
        HOME, tls=sending(issue("site", middle, store.url() if redirected else elsewhere, address=HERE))
    )
    error = failure(downloader, site.url())
    assert (error.reason, other.connections) == ("tls", 0) and "--allow-private" in error.detail
    with downloader_with(allow_private=True) as allowing:
        assert get(allowing, site.url()).body == b"hi"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(Reply(endless()), "too_large"), (HANG, "timeout"), (redirect("/issuer"), "too_many_redirects")],
)
def test_a_fetch_is_bounded(site_under, downloader, monkeypatch, answer, cause):
    monkeypatch.setattr(intermediates, "MAX_SECONDS", 0.5 if answer is HANG else 30)
    error = failure(downloader, site_under(issue("middle", ROOT), answer).url())
    assert error.reason == "tls" and cause in error.detail


def test_only_a_few_addresses_are_tried(serve, store, downloader):
    urls = [store.url(f"/{n}") for n in range(50)]
    site = serve(HOME, tls=sending(issue("site", issue("middle", ROOT), *urls, address=HERE)))
    assert failure(downloader, site.url()).reason == "tls"
    assert len(store.hits) == intermediates.MAX_ADDRESSES


def test_an_outage_of_the_authoritys_server_is_worth_a_retry(site_under, downloader):
    middle = issue("middle", ROOT)
    site = site_under(middle, in_turn(Reply(status=503), Reply(middle.der)))
    assert failure(downloader, site.url()).retryable
    assert get(downloader, site.url()).body == b"hi"


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_no_verify_covers_that_host_alone(serve):
    site = serve(HOME, tls=sending(issue("stranger", days=-1)))
    with downloader_with(no_verify=("LocalHost",)) as downloader, downloader_with() as another_crawl:
        assert get(downloader, f"https://localhost:{site.port}/").body == b"hi"
        assert failure(downloader, site.url()).reason == "tls"
        assert failure(another_crawl, f"https://localhost:{site.port}/").reason == "tls"


def test_no_verify_does_not_cover_a_proxy(serve):
    proxy, site = serve(tls=sending(issue("stranger", address=HERE))), serve(HOME, tls=True)
    with downloader_with(no_verify=(HERE,), proxy=(proxy.origin,)) as downloader:
        assert failure(downloader, site.url()).reason == "proxy"
    assert proxy.hits == []


@pytest.mark.parametrize("value", ["*", "*.a.test", "https://a.test/", "a.test:443", ""])
def test_no_verify_takes_a_bare_host(value):
    with pytest.raises(UsageError, match="bare host"):
        validate_options({"no_verify": value})


@pytest.mark.parametrize(("content", "is_trusted"), [(ca_pem(), True), ("", False)], ids=["ours", "empty"])
def test_the_systems_ca_file_is_trusted(serve, tmp_path, monkeypatch, content, is_trusted):
    (file := tmp_path / "cert.pem").write_text(content)
    paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(file))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setattr(tls, "usual_context", tls.usual_context.__wrapped__)
    site = serve(HOME, tls=True)
    with closing(HttpDownloader(Options())) as downloader:
        if is_trusted:
            assert get(downloader, site.url()).body == b"hi"
        else:
            assert "--ca-bundle" in failure(downloader, site.url()).detail


def test_plain_http_loads_no_authorities_and_no_cryptography(serve):
    program = f"""
import sys
from crawler.http import downloader, tls
request = downloader.HttpRequest({serve(HOME).url()!r}, allow_private=True)
body = downloader.HttpDownloader(downloader.Options()).fetch(request).body
print(body, tls.usual_context.cache_info().currsize, "cryptography.x509" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "b'hi' 0 False\n"
