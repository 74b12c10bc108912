"""The views through which users query the store."""

# jsonb refuses the escapes of NUL and of lone surrogates, so one such item would break every query.
# They become U+FFFD. Escaped backslashes are rewritten first, so that each one left starts an escape.
_JSONB = r"""
CASE WHEN strpos(i.data, '\u') = 0 THEN i.data ELSE regexp_replace(
    replace(i.data, '\\', '\u005c'),
    '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..', '\\ufffd', 'gi'
) END::jsonb"""


def views(postgres: bool) -> dict[str, str]:
    """The query of each view. Views hold no data, so they are made afresh after any migration.

    A new column goes last, because PostgreSQL replaces a view only if its old columns stay in place.
    """
    return {
        "crawlery_latest_runs": _one_run_of_each_crawl("number DESC"),
        "crawlery_published_runs": _one_run_of_each_crawl("publication IS NULL, number DESC"),
        "crawlery_latest_pages": _pages("crawlery_published_runs", postgres),
        "crawlery_latest_items": f"""
            {_items("crawlery_published_runs", postgres)}
            UNION ALL
            SELECT r.crawl, r.number, i.id, i.url, {_time("i", postgres)}, {_data(postgres)}, i.type,
                r.published, i.kept_from
            FROM crawlery_published_runs r JOIN crawlery_kept_items i ON i.run = r.run""",
        "crawlery_live_pages": _pages("crawlery_latest_runs", postgres),
        "crawlery_live_items": _items("crawlery_latest_runs", postgres),
    }


def _one_run_of_each_crawl(order: str) -> str:
    return f"""
        SELECT crawl, number, run, state = 'complete' AS complete, publication IS NOT NULL AS published
        FROM crawlery_runs r
        WHERE run = (
            SELECT run FROM crawlery_runs
            WHERE crawl = r.crawl AND state IN ('open', 'complete')
            ORDER BY {order}, run DESC LIMIT 1
        )"""


def _pages(runs: str, postgres: bool) -> str:
    return f"""
        SELECT r.crawl, r.number, p.url, p.outcome, p.reason, p.detail, p.status, p.depth,
            p.referrer, p.method, p.parser, p.attempts, {_time("p", postgres)} AS fetched_at, p.seconds,
            p.size, p.media_type, p.location, p.session, p.proxy, p.file, r.published
        FROM {runs} r JOIN crawlery_pages p ON p.run = r.run"""


def _items(runs: str, postgres: bool) -> str:
    # With stale statistics, PostgreSQL can run a plain join by comparing every item with every page.
    page_of_item = (
        "CROSS JOIN LATERAL (SELECT * FROM crawlery_pages WHERE run = i.run AND id = i.page LIMIT 1) p"
        if postgres
        else "JOIN crawlery_pages p ON p.run = i.run AND p.id = i.page"
    )
    return f"""
        SELECT r.crawl, r.number, i.id, p.url, {_time("p", postgres)} AS fetched_at,
            {_data(postgres)} AS data, coalesce(i.type, p.parser) AS type,
            r.published, CAST(NULL AS integer) AS kept_from
        FROM {runs} r
        JOIN crawlery_items i ON i.run = r.run
        {page_of_item}"""


def _time(table: str, postgres: bool) -> str:
    if postgres:
        return f"to_timestamp({table}.fetched_at)"
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', {table}.fetched_at, 'unixepoch')"


def _data(postgres: bool) -> str:
    return _JSONB if postgres else "i.data"
