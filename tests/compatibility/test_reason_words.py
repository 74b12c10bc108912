"""Users' scripts match on the reason words, which the manual says do not change between releases."""

from crawler.reasons import Reason

RELEASED_WORDS = """
    timeout connection dns cut_off proxy retry_requested browser_crashed robots_unreachable host_down tls
    private_address bad_request bad_response bad_encoding bad_redirect redirect_loop too_many_redirects
    bad_sitemap too_large markup_too_complex too_many_links item_too_large parser_error crashed robots
    revoked host_dropped no_https no_sitemap redirect sitemap noindex nofollow out_of_scope excluded
    not_included declined too_deep host_full queue_full url_too_long repeating_path not_archived
"""


def test_every_released_word_is_still_a_reason():
    assert set(RELEASED_WORDS.split()) - {reason.value for reason in Reason} == set()
