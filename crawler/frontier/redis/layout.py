"""All that the frontier keeps in Redis: its keys, the fields of its hashes, and the numbers that it shares.

The scripts get these from here too (see scripts.py). Times are milliseconds on Redis's clock. Stored keys and
fields keep the spelling that they were released with: a "lane" is a broker queue, and "room" is capacity.
"""

from dataclasses import dataclass
from enum import StrEnum

# Each format adds to the one before and changes nothing in it, so upgrading is one short step; see base.lua.
FORMAT = 3
LEASE_SECONDS = 10
# The most requests that one script handles, so that no call holds Redis for long.
BATCH = 500
# Fetching pauses while this much is waiting for the result store.
OUTBOX_ENTRIES = 10_000
OUTBOX_BYTES = 64_000_000
# However full Redis is, queues of this many bytes in all do not spill.
SMALLEST_QUEUE_MEMORY = 250_000
# A request that was running when this many workers died gets a worker to itself.
CRASHES_BEFORE_ALONE = 2
# This stands in place of a run's id for the single pages that the server fetches.
SINGLE_PAGES = "single"


class Key(StrEnum):
    """Each key follows the project's prefix. A script writes `Key.LEASE(token)` for "lease:{token}"."""

    # A string: the version of this layout.
    FORMAT = "format"
    # A hash from each crawl's name to the id of its current run.
    CRAWLS = "crawls"
    # A hash from a crawl's name to its `SavedDefinition`, as JSON, or to "standing" if the store has that.
    DEFINITIONS = "definitions"
    # A hash from the id of each result store that has schedules or deliveries to its URL.
    JOB_STORES = "job-stores"
    # A string that expires, which each process renews while it cannot use a result store.
    STORE_OUTAGE = "store-outage:{store}"
    # Sets of the ids of the runs that are running, and of deleted runs whose keys are still being removed.
    RUNNING = "running"
    DELETED = "doomed"
    # A set of the ids of the runs whose requests have all ended, and that no process has finished yet.
    FINISHING = "finishing"
    # A sorted set of the running runs, by when each wakes, or 0 if it is awake; see lua/lib/idle_runs.lua.
    WAKE_TIMES = "wake-times"
    # A set of the ids of the running runs that have dedicated workers, and of some that have since ended.
    DEDICATED_RUNS = "dedicated-runs"
    # A hash: `ClusterFields`.
    CLUSTER = "cluster"
    # A sorted set of "QUEUE CAPACITY NAME", by the time at which each worker counts as gone.
    WORKERS = "workers"
    # A string: the broker's address, for a few seconds after a worker last failed to reach it.
    LOST_BROKER = "lost-broker"
    # The same, after a worker last found that an alarm keeps RabbitMQ from accepting messages.
    BLOCKED_BROKER = "blocked-broker"
    # A hash from a lease's token to "culprit" or "suspect", by the supervisor of a dead or frozen worker.
    CRASH_REPORT = "crash-report:{worker}"
    # A pub/sub channel, which the `crawlery run` command that drives a crawl subscribes to as a lock.
    RUN_LOCK = "driver:{database}:{crawl}"
    # A key that never exists; see `FULL` in lua/lib/base.lua.
    NOTHING = "nothing"

    # A hash that holds `LeaseFields`; see lua/lib/lease_storage.lua.
    LEASE = "lease:{token}"
    # Sorted sets of tokens: by when each lease expires, and, until a worker receives it, by when it began.
    DEADLINES = "deadlines"
    UNRECEIVED = "unreceived:{queue}"
    # A sorted set of the tokens whose tasks seem lost, by when each is to be sent again.
    RESENDS = "resends"
    # A hash: `HostFields`.
    HOST = "host:{host}"
    # A sorted set of the connections that rendered pages have borrowed, by when each loan expires.
    LOANS = "loans:{host}"
    # A string: an origin's robots.txt as anyone gets it, kept for a day. And a hash: `RobotsJobFields`.
    # Format 1 stored "" after a 401 or a 429 too, so an empty string counts as missing.
    ROBOTS = "robots:{origin}"
    ROBOTS_JOB = "robots-job:{origin}"

    # A hash: `RunFields`. All the run's other keys start with this one.
    RUN = "run:{run}"
    # A string: its `RunConfig`, as JSON.
    CONFIG = "run:{run}:config"
    # A hash of counters: by reason, by status and by latency, and for bytes, retries and crashes.
    STATS = "run:{run}:stats"
    # A hash from each command that is still adding seeds to the time when it last added some.
    SEEDERS = "run:{run}:seeders"
    # Sets of the sites (host and port) and folders that links may lead to, and of the seeds' private hosts.
    SCOPE = "run:{run}:scope"
    PRIVATE_HOSTS = "run:{run}:private"
    # A hash from each seed's origin to the credentials in that seed's URL, if any.
    ORIGINS = "run:{run}:origins"
    # A set: one shard of the seen fingerprints. Or a string: one layer of a Bloom filter in their place.
    SEEN = "run:{run}:seen:{shard}"
    BLOOM = "run:{run}:bloom:{layer}"
    # A hash from a page's fingerprint to the id of the redirect chain that ended on it and gave its items.
    # The value is "" if the request that marked the page as seen was redirected, so that a chain may have it.
    CHAIN_ENDS = "run:{run}:chain-ends"
    # A sorted set of the hosts that have queued requests, by when the scheduler should look at them next.
    READY = "run:{run}:ready"
    # A hash: `RunHostFields`.
    RUN_HOST = "run:{run}:host:{host}"
    # A host has a list of encoded requests for each rank, and a sorted set of its ranks, lowest first.
    QUEUE = "run:{run}:queue:{rank}:{host}"
    RANKS = "run:{run}:ranks:{host}"
    # Two lists that follow a queue which has spilled; see lua/lib/queues.lua.
    SLICES = "run:{run}:slices:{rank}:{host}"
    TAIL = "run:{run}:tail:{rank}:{host}"
    # A hash from the id of each block that the result store may not have yet to its entries, one to a line.
    UNSTORED_BLOCKS = "run:{run}:unstored-blocks"
    # A set of the hosts that may have enough entries in Redis to be worth spilling.
    LONG_QUEUES = "run:{run}:long-queues"
    # A sorted set of the hosts whose heads may need refilling: 0 if the head was empty, and otherwise 1.
    LOW_HEADS = "run:{run}:low-heads"
    # A hash from each registrable domain to the pages accepted for it, under --max-pages-per-domain.
    DOMAINS = "run:{run}:domains"
    # A set of the tokens of leases that are neither being fetched nor parsed.
    WAITING = "run:{run}:waiting"
    # A hash from a failed request's id to "PAGES ITEMS REASON", which `retry` takes off the counts again.
    # It also has those that were skipped as a trap.
    FAILED = "run:{run}:failed"
    # Any key of a feature, which the feature's own redis_store.py describes.
    OF_FEATURE = "run:{run}:{name}"
    # A hash from the fingerprint of each page that only links with rel="nofollow" lead to. The value is ""
    # until the page has been held back; see lua/lib/nofollow_links.lua.
    NOFOLLOW = "run:{run}:nofollow"
    # A hash of what `--render auto` has found out; see engine/auto_render/memory.py.
    RENDERINGS = "run:{run}:renderings"
    # A set of the hashes of the requests whose own code has ended a worker once.
    CULPRITS = "run:{run}:culprits"
    # A hash: `RobotsFailureFields`.
    ROBOTS_FAILURE = "run:{run}:robots:{origin}"
    # A string: a robots.txt that may depend on who asked for it. And a hash: `RobotsRedirectFields`.
    OWN_ROBOTS = "run:{run}:robots-file:{requester}:{origin}"
    ROBOTS_REDIRECT = "run:{run}:robots-redirect:{requester}:{origin}"
    # A hash from each cookie's key to the cookie, as JSON.
    COOKIES = "run:{run}:cookies:{site}"
    # A hash from each site to the cookies that the user gave for it, which every session starts with.
    GIVEN_COOKIES = "run:{run}:given-cookies"
    # For a run with dedicated workers; see lua/lib/dedicated.lua. A sorted set of those workers, by when each
    # counts as gone. A list of the seeds that commands have given, and a set of their fingerprints. And a
    # hash in which its spider keeps what must outlast a worker.
    DEDICATED_WORKERS = "run:{run}:dedicated-workers"
    GIVEN_SEEDS = "run:{run}:given-seeds"
    GIVEN_FINGERPRINTS = "run:{run}:given-fingerprints"
    SPIDER_STATE = "run:{run}:spider-state"
    # A stream of the commits that are on their way to the result store.
    OUTBOX = "run:{run}:outbox"


@dataclass(frozen=True)
class RunLimits:
    """The options that the scripts apply. 0 stands for no limit, and switches are 0 or 1."""

    # The time between two requests to a host, and the connections to it.
    interval: float = 0
    connections: int = 0
    parse_time: int = 0
    # The further time that a rendered page may hold its lease.
    action_time: int = 0
    max_pages: int = 0
    max_time: int = 0
    # One more than --max-depth, so that 0 can mean no limit.
    depth_limit: int = 0
    max_per_host: int = 0
    max_per_domain: int = 0
    max_queued: int = 0
    # --queue-memory-mb in bytes, or 0 for its default.
    queue_memory: int = 0
    ignores_robots: int = 0
    # Whether the scheduler is `simple`.
    simple: int = 0
    # The Bloom filter's error rate, or 0 for the exact set.
    bloom: float = 0
    # A host is down after this many tries in a row had no answer, over at least this much time.
    outage_tries: int = 0
    outage_time: int = 0
    # Switches: it has dedicated workers; it may have more than one of those.
    dedicated: int = 0
    spread: int = 0


@dataclass(frozen=True)
class RunFields(RunLimits):
    id: str = ""
    name: str = ""
    number: int = 0
    # "running", "stopped" or "finished".
    state: str = ""
    # Grows with each change of the config.
    version: int = 0
    # Switches: it runs under --serial; it has had a page to render.
    serial: int = 0
    renders: int = 0
    # A switch: a `crawlery run` has begun or continued it, and has yet to write its files.
    has_unwritten_files: int = 0
    # The `Checks` that it is finished with, as JSON, and the message for the first that it has missed.
    checks: str = ""
    missed_check: str = ""
    # Switches: it looks broken and was not published; the result store has lost some of its results.
    held_back: int = 0
    lost_results: int = 0
    # A switch: it is in `Key.FINISHING`. And when the lease of the process that is finishing it ends.
    needs_finishing: int = 0
    finisher_until: int = 0
    # A switch: its spider wants no more pages.
    closed: int = 0
    # A switch: it cannot finish until a dedicated worker has closed its spider.
    held_open: int = 0
    # The dedicated worker that takes the given seeds, and how many it has taken.
    leader: str = ""
    seeds_taken: int = 0
    # When a dedicated worker last reported, and how many times those have called lua/record.lua.
    checked_in_at: int = 0
    recorded: int = 0
    # Requests by state. `active` counts leases, and `resting` those among them that are in a long back-off.
    discovered: int = 0
    queued: int = 0
    active: int = 0
    resting: int = 0
    done: int = 0
    failed: int = 0
    skipped: int = 0
    # How many of its fetches are only waiting for a slow host.
    stalled: int = 0
    # Its score in `Key.WAKE_TIMES`.
    asleep_until: int = 0
    # A switch: some of its hosts may be parked; see lua/lib/scheduler.lua.
    has_parked: int = 0
    # The size of the entries that are in Redis, and how many other entries are in blocks.
    queue_bytes: int = 0
    spilled: int = 0
    # The mean size of an entry in the last block that was made, or 0 if none was.
    spilled_entry_bytes: int = 0
    # No queue is refilled before this time, because a command is shedding requests.
    shedding_until: int = 0
    # How many of the queued requests are for the files of items.
    queued_files: int = 0
    items: int = 0
    # How many of those the result store has left out because another item has their --item-key.
    duplicate_items: int = 0
    # How many items `crawlery retry` has taken off that count, since new results replace them.
    retried_items: int = 0
    pages: int = 0
    # How many fingerprints the seen set holds, and how many times a shard of it has been split.
    seen: int = 0
    splits: int = 0
    # A switch: the seen set holds variants. Then the count of lua/lib/variants.lua, and the first such URL.
    has_variants: int = 0
    differing_duplicates: int = 0
    differing_url: str = ""
    # The size of `Key.NOFOLLOW`.
    nofollow_links: int = 0
    # A switch: one of its requests may have logged in, as by sending a form.
    may_have_logged_in: int = 0
    scope_size: int = 0
    # A switch: the scope holds a folder.
    has_folders: int = 0
    # How many times `crawlery retry` has queued requests again.
    fresh_starts: int = 0
    # The time that it has spent running, up to `ticked_at`.
    elapsed: int = 0
    ticked_at: int = 0
    started_at: int = 0
    # When it last accepted seeds, leased a request and granted a claim.
    seeded_at: int = 0
    released_at: int = 0
    claimed_at: int = 0
    # When it last committed a request or changed its state.
    progressed_at: int = 0
    # When the longest back-off after a failed try ends.
    retry_due_at: int = 0
    # Since when it has made no progress for no known cause, and when a worker last found that to be so.
    stuck_since: int = 0
    stuck_at: int = 0
    # Why it has stopped itself, or "" if it has not.
    stop_reason: str = ""
    # What a worker's machine last lacked, such as room on a disk.
    local_fault: str = ""
    local_fault_at: int = 0
    # No request is leased before this time, because workers cannot load the spider or are not ready for it.
    held_until: int = 0
    spider_problem: str = ""
    spider_problem_at: int = 0
    # Running totals of what has entered the outbox, and of what has left it.
    committed: int = 0
    committed_bytes: int = 0
    drained: int = 0
    drained_bytes: int = 0
    # The process that is draining the outbox, and when it last said so.
    drainer: str = ""
    drainer_at: int = 0
    store_reached_at: int = 0
    store_problem: str = ""
    store_problem_at: int = 0


# Only the scripts use the hashes below. A test checks that they use no field that is not declared here.


class ClusterFields:
    """There are also three fields for each broker queue.

    "room:QUEUE" is the capacity of its workers, "busy:QUEUE" is how much of that leases are using, and
    "read:QUEUE" is when the newest task that a worker has received was sent. "room:stalled" is how
    many stalled fetches the workers can hold beyond their capacity.
    """

    # When a worker last looked for expired leases, and the time before which none may expire.
    swept_at: int
    grace_until: int
    # A task sent up to this time may have gone to a dead or frozen worker, so it is sent again at once.
    unsafe_until: int
    # How far Redis's clock has been set back in all.
    clock_offset: int
    # How many leases are stalled, and how many of the busy ones are for unproven hosts.
    stalled: int
    unproven: int
    # When a request was last leased for a host that answers.
    proven_at: int
    # When a worker last looked for runs that are stuck.
    watched_at: int


class LeaseFields:
    token: str
    run: str
    # See lua/lib/leases.lua for the states.
    state: str
    # The encoded request, its broker queue, and the host and rank that it is requeued under.
    entry: str
    lane: str
    host: str
    rank: int
    # The host whose connection it holds. For a redirected robots.txt, that is not the request's own.
    slot: str
    # Whether a worker has received its task, which worker, and which copy of the task has claimed it.
    received: int
    worker: str
    owner: str
    # Switches: its fetch is only waiting for a slow host; its host was new or silent when it began.
    stalled: int
    unproven: int
    # How many times its task has been sent again, and a switch: it is in `Key.RESENDS`.
    resends: int
    awaits_resend: int
    # When its task was sent, when its host is expected to be due, and when it was claimed.
    sent_at: int
    turn_at: int
    claimed_at: int
    # The lease is not renewed beyond this time, so a page that hangs loses it.
    overdue_at: int
    # How many batches of links the page has had accepted ahead of its commit.
    batches: int


class HostFields:
    """A host's politeness, which all crawls share. It also has a field "run:ID" for each run using it."""

    # When the last request started, and the end of the pause that a Retry-After header asked for.
    last_at: int
    paused_until: int
    # How many leases are on their way to a worker, and how many hold a connection.
    sent: int
    fetching: int
    # When the last connection that a rendered page has borrowed expires.
    lent_until: int
    # Until this time, crawls leave the host's next turn to a single page that is waiting for it.
    wanted_until: int
    # Slow start: the connections allowed beyond the first. Each success adds one.
    earned: int
    # AIMD: the share of the rate that has been taken away, and when it was last halved.
    slowdown: float
    cut_at: int
    # Server errors and time-outs in a row.
    errors: int


class RunHostFields:
    """One run's counts and settings for one host."""

    accepted: int
    queued: int
    active: int
    done: int
    failed: int
    skipped: int
    # How many of the queued requests are in blocks, and how many of its queues are split.
    spilled: int
    split_queues: int
    # The depth of the requests that are leased, under a depth limit.
    level: int
    # Its Crawl-delay, and the end of a back-off during which none of its requests may start.
    delay: int
    held_until: int
    # No more of its requests are leased before this time, because they would only wait for another task to
    # fetch robots.txt or to log in. This never delays a claim, since that task may have yet to make one.
    recheck_at: int
    # Tries in a row that had no answer, when the first of them was, and until when the host counts as down.
    unanswered: int
    unanswered_since: int
    down_until: int
    # These are set by `crawlery tune`.
    has_interval: int
    interval: float
    connections: int
    paused: int
    dropped: int


class RobotsJobFields:
    """The lease that is fetching a robots.txt."""

    token: str


class RobotsRedirectFields:
    """Where a robots.txt's redirects have led so far. That depends on the run's cookies and credentials."""

    url: str
    hops: int


class RobotsFailureFields:
    """One run's failures to fetch a robots.txt. They count only while `fresh_starts` equals the run's."""

    failures: int
    final: int
    reason: str
    detail: str
    fresh_starts: int


HASHES = (
    RunFields,
    ClusterFields,
    LeaseFields,
    HostFields,
    RunHostFields,
    RobotsJobFields,
    RobotsRedirectFields,
    RobotsFailureFields,
)
