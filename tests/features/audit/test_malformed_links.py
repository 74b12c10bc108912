import pytest

from crawler.features.audit.malformed_links import is_malformed

MISTYPED = r"""
hhttps://a.test htp://a.test ttps://a.test htttp://a.test httpss://a.test htpps://a.test httsp://a.test
HTPS://a.test httos://a.test jttp://a.test hxxps://a.test httphttps://a.test http:// https://a.test:99999/
http://[::1 // //a.test:x/ www.a.test:8080/page localhost:3000 C:\Users\ann\a.pdf
"""
FOR_OTHER_PROGRAMS = """
mailto:a@a.test tel:100 sms:100 javascript:void(0) about:blank data:,x blob:https://a.test/1 ftp://a.test
ftps://a.test sftp://a.test tftp://a.test ssh://a.test smtp://a.test rtsp://a.test nntp://a.test itms://a
git+https://a.test microsoft-edge:https://a.test com.example.app://open com.example.app:/done geo:1,2
whatsapp://send?text=a ferryapp://a%20b:c webcal://a.test wss://a.test ipps://a.test //:0
"""


@pytest.mark.parametrize("href", [*MISTYPED.split(), " htp://a.test", "http://a b.test/"])
def test_a_link_that_was_meant_for_the_web_is_malformed(href):
    assert is_malformed(href)


@pytest.mark.parametrize("href", [*FOR_OTHER_PROGRAMS.split(), "\n mail\tto:a@a.test"])
def test_a_link_for_another_program_is_not_malformed(href):
    assert not is_malformed(href)
