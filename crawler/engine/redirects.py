"""Redirects. Each hop is a request of its own, so it passes the scope, robots.txt and the host's rate."""

from dataclasses import replace

from crawler.errors import PageError
from crawler.model.download import Response
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import hash64
from crawler.model.urls import canonical, path_of, redirect_target, resolve, site_of, with_http
from crawler.options import Options
from crawler.reasons import Reason

REDIRECT_STATUSES = (301, 302, 303, 307, 308)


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
    request = queued.request.redirected(target, status)
    set_cookie = set_cookie or queued.chain_set_cookie
    revisit_id = None
    if canonical(target) in map(canonical, chain):
        # A cookie, a session id in the URL or a new method may get another answer from the same page.
        if target in chain and not set_cookie and request.method == queued.request.method:
            raise PageError(Reason.REDIRECT_LOOP, f"it leads back to {target}", status=status)
        revisit_id = hash64(f"after {queued.id}".encode())
    return replace(
        queued,
        url=target,
        extras=request.extras(),
        seed=queued.seed or queued.url,
        parent=queued.id,
        chain=chain,
        chain_set_cookie=set_cookie,
        revisit_id=revisit_id,
        attempts=0,
        crashes=0,
    )


def over_http(seed: QueuedRequest) -> QueuedRequest:
    """The same seed with http:// in place of the https:// that was guessed for it."""
    extras = seed.request.replace(scheme_was_guessed=False).extras()
    return replace(seed, url=resolve(with_http(seed.url)) or seed.url, extras=extras, attempts=0, crashes=0)


def moved_site(queued: QueuedRequest, *, redirects_again: bool) -> str | None:
    """The site that a seed has moved to, if this request is the target of such a redirect.

    A redirect to another host's root, or to the same path there, means that the site has moved. One to any
    other path may lead to an unrelated site, such as a login service, which must stay out of scope.
    """
    if queued.role != "seed" or not queued.chain:
        return None
    path, _, query = path_of(queued.url).partition("?")
    if query and redirects_again:
        return None
    seed_path = path_of(queued.chain[0]).partition("?")[0]
    return site_of(queued.url) if path.rstrip("/") in ("", seed_path.rstrip("/")) else None
