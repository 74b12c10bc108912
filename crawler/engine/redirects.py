"""Redirects. Each hop is a request of its own, so it obeys its host's robots.txt, rate and address guard.

A chain is followed through URLs that were seen before and through other sites. Scope and dedup apply to the
page that it ends on; see `Claim.refusal`.
"""

import re
from dataclasses import replace

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.model.download import Response, redirect_target
from crawler.model.queued_request import QueuedRequest, hop_id_after
from crawler.model.referrer_policy import DEFAULT_POLICY, NO_REFERRER
from crawler.model.routes import route_in, split_route
from crawler.model.urls import path_of, resolve, site_of, with_http
from crawler.options import Options
from crawler.reasons import Reason

REDIRECT_STATUSES = (301, 302, 303, 307, 308)
PERMANENT_STATUSES = (301, 308)

_NOT_CACHEABLE = re.compile(r"no-store|no-cache|max-age=0\b", re.IGNORECASE)
# A path such as "/en" or "/pt-BR", which stands for a folder although no slash ends it.
_LANGUAGE_PATH = re.compile(r"/[a-z]{2}(?:[-_][a-z]{2,4})?", re.IGNORECASE)


def next_hop(queued: QueuedRequest, response: Response, options: Options, set_cookie: bool) -> QueuedRequest:
    """The request for a redirect's target. Raises PageError if the redirect leads nowhere."""
    status, target = response.status, redirect_target(response)
    if not target:
        detail = "the Location header is missing or not an http(s) URL"
        raise PageError(Reason.BAD_REDIRECT, detail, status=status)
    chain = (*queued.chain, queued.url)
    if len(chain) > options.max_redirects:
        raise PageError(
            Reason.TOO_MANY_REDIRECTS, f"more than {options.max_redirects} in a row", status=status
        )
    if queued.is_rendered:
        target += route_in(response.headers["Location"])
    request = queued.request.redirected(target, status, queued.referer_header)
    if form := response.rendering and response.rendering.form:
        request = request.replace(method="POST", body=form.body, headers=form.headers).as_form()
    target = request.url
    set_cookie = set_cookie or queued.chain_set_cookie
    # A URL may answer differently once the server has seen the detour, or once it has set a cookie.
    if chain.count(target) > 1 and not set_cookie:
        raise PageError(Reason.REDIRECT_LOOP, f"it leads back to {target}", status=status)
    return replace(
        _with_next_referer(queued, response),
        url=target,
        extras=request.extras(),
        seed=queued.seed or queued.url,
        parent=queued.id,
        chain=chain,
        chain_set_cookie=set_cookie,
        hop_id=hop_id_after(queued.id),
        chain_id=queued.chain_id or queued.id,
        chain_method=queued.chain_method if queued.chain_id else queued.request.method,
        attempts=0,
        crashes=0,
        is_nofollow=False,
    )


def hop_to_start(queued: QueuedRequest, response: Response, options: Options) -> QueuedRequest | None:
    """A hop back to the chain's first URL. None if the chain began with a form, or has grown too long."""
    if queued.chain_method != "GET" or len(queued.chain) >= options.max_redirects:
        return None
    redirect = replace(response, status=302, headers=HTTPHeaderDict({"Location": queued.chain[0]}))
    return next_hop(queued, redirect, options, set_cookie=True)


def _with_next_referer(queued: QueuedRequest, redirect: Response) -> QueuedRequest:
    if (referer := redirect.script_referer) is not None:
        policy = DEFAULT_POLICY if referer else NO_REFERRER
        return replace(queued, referrer_policy=policy, script_referer=referer or None)
    if source := queued.script_referer or queued.referrer:
        policy = queued.referrer_policy.after_redirect(source, queued.url, redirect.headers)
        return replace(queued, referrer_policy=policy)
    return queued


def has_moved_for_good(hop: QueuedRequest, redirect: Response) -> bool:
    """Whether the hop stands for the page that was asked for, and cannot be a step on the way back to it."""
    is_permanent = redirect.status in PERMANENT_STATUSES
    is_plain = len(hop.chain) == 1 and hop.chain_method == "GET" and not hop.chain_set_cookie
    return is_permanent and is_plain and not _NOT_CACHEABLE.search(redirect.headers.get("Cache-Control", ""))


def over_http(seed: QueuedRequest) -> QueuedRequest:
    """The same seed with http:// in place of the https:// that was guessed for it."""
    extras = seed.request.replace(scheme_was_guessed=False).extras()
    url = (resolve(with_http(seed.url)) or "") + split_route(seed.url)[1]
    own_id = seed.hop_id and hop_id_after(seed.hop_id)
    return replace(seed, url=url, extras=extras, attempts=0, crashes=0, hop_id=own_id)


def moved_scope(queued: QueuedRequest, *, redirects_again: bool) -> str | None:
    """The site or the folder that a seed has moved to, if this request is the target of such a redirect.

    A redirect to another host's root, or to the same path there, means that the site has moved. After one to
    any other path, the rest of that host may be unrelated, as on a social network, so only the folder counts.
    """
    if queued.role != "seed" or not queued.chain:
        return None
    path, _, query = path_of(queued.url).partition("?")
    if query and redirects_again:
        return None
    if path.rstrip("/") in ("", path_of(queued.chain[0]).partition("?")[0].rstrip("/")):
        return site_of(queued.url)
    folder = f"{path}/" if _LANGUAGE_PATH.fullmatch(path) else path[: path.rindex("/") + 1]
    return None if redirects_again or folder == "/" else site_of(queued.url) + folder
