-- Start a request that has no lease of its own: use one request of the host's rate, and lend it a connection.
-- Takes:   token, attempts and owner of the task that makes it, or else run or limits; host; delay, its
--          Crawl-delay; loan, an id for the loan; duration, the time after which the loan expires
-- Returns: wait, which is 0 once the connection is lent; nothing if the lease or its run is gone
-- include loans

local LONGEST_WANTED = 1000

local run, loans = borrowing_run(), Key.LOANS(args.host)
if not run then return {} end
if call('ZSCORE', loans, args.loan) then return { wait = 0 } end

local host = get_host(args.host)
if args.delay then get_run_host(run, args.host).delay = args.delay end
-- A single page's own limit counts only loans. Otherwise it would wait for a crawl that has a higher limit
-- to end most of its fetches.
local has_most_loans = args.limits and call('ZCOUNT', loans, NOW, '+inf') >= run.connections
if args.limits then run.connections = math.huge end
local limits = host_limits(run, args.host)
local is_full = has_most_loans or connections_in_use(args.host) >= limits.max_connections
local wait = max(limits.due - NOW, is_full and CONNECTION_POLL or 0)
if args.limits then
  -- A single page goes before any crawl's. If its server dies, the crawls soon go on.
  host.wanted_until = wait > 0 and NOW + min(wait, LONGEST_WANTED) + 2 * CONNECTION_POLL or 0
elseif host.wanted_until > NOW then
  wait = max(wait, CONNECTION_POLL)
end
if wait > 0 then return { wait = wait } end

record_request_start(args.host, limits)
host.lent_until = max(host.lent_until, NOW + args.duration)
call('ZREMRANGEBYSCORE', loans, 0, NOW)
call('ZADD', loans, NOW + args.duration, args.loan)
call('PEXPIREAT', loans, host.lent_until)
return { wait = 0 }
