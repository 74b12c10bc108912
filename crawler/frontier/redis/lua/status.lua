-- Read a run as it is at one instant. This changes nothing.
-- Takes:   run; hosts, how many of them to describe; reads_only
-- Returns: what `read_status` in status.py makes a `Status` from; nothing if the run is gone
-- include hosts

local run = get_run(args.run)
if is_gone(run) then return {} end

local hosts = {}
local names = args.hosts > 0 and call('ZRANGE', Key.READY(run.id), 0, args.hosts - 1) or {}
for _, name in ipairs(names) do
  local run_host, host, limits = get_run_host(run, name), get_host(name), host_limits(run, name)
  hosts[#hosts + 1] = {
    host = name, queued = run_host.queued, active = run_host.active, done = run_host.done, failed = run_host.failed,
    interval = limits.interval, crawl_delay = run_host.delay / 1000, slowdown = host.slowdown, due = limits.due,
    connections = limits.window, paused_until = host.paused_until,
    held_until = run_host.held_until, is_paused = run_host.paused == 1, abandoned = abandoned_because(run, run_host),
  }
end

local oldest = call('XRANGE', Key.OUTBOX(run.id), '-', '+', 'COUNT', 1)[1]
local reply = {
  name = run.name, run = run.number, state = run.state, fields = run, now = NOW, clock_offset = cluster.clock_offset,
  -- A request in a long back-off has a lease, but to a user it is waiting in the queue.
  queued = run.queued + run.resting, active = run.active - run.resting,
  discovered = run.discovered, done = run.done, failed = run.failed, skipped = run.skipped,
  items = max(0, run.items - run.duplicate_items), duplicate_items = run.duplicate_items,
  pages = run.pages, counters = get_stats(run),
  others_active = cluster['busy:fetch'] + cluster['busy:render'] > run.active - run.resting,
  in_flight = run.active - call('SCARD', Key.WAITING(run.id)),
  elapsed = elapsed(run) / 1000, budget_spent = is_budget_spent(run), is_full = FULL and not WRITE_REFUSAL,
  outbox = run.committed - run.drained, store_is_behind = store_is_behind(run),
  outbox_seconds = oldest and max(0, NOW - cluster.clock_offset - oldest[1]:match('%d+')) / 1000 or 0,
  hosts = hosts, host_count = call('ZCARD', Key.READY(run.id)),
  seeders = call('HVALS', Key.SEEDERS(run.id)),
  workers = call('ZRANGEBYSCORE', Key.WORKERS(), NOW, '+inf'),
  write_refusal = WRITE_REFUSAL,
  blocked_broker = call('GET', Key.BLOCKED_BROKER()) or nil,
  lost_broker = call('GET', Key.LOST_BROKER()) or nil,
}
-- Discard the changes that computing the limits has made to the cached hashes.
loaded = {}
return reply
