-- Read a run as it is at one instant. This changes nothing.
-- Takes:   run; hosts, how many of them to describe
-- Returns: the fields of `RunSnapshot` in snapshot.py; nothing if the run is gone
-- include hosts

local run = get_run(args.run)
if is_gone(run) then return {} end

local hosts = {}
local names = args.hosts > 0 and call('ZRANGE', Key.READY(run.id), 0, args.hosts - 1) or {}
for _, name in ipairs(names) do
  local run_host, host, limits = get_run_host(run, name), get_host(name), host_limits(run, name)
  hosts[#hosts + 1] = {
    host = name, queued = run_host.queued, active = run_host.active, done = run_host.done, failed = run_host.failed,
    interval = limits.interval, delay = run_host.delay, slowdown = host.slowdown, due = limits.due,
    connections = min(limits.window, 1 + host.earned), paused_until = host.paused_until,
    held_until = run_host.held_until, is_paused = run_host.paused == 1, abandoned = abandoned_because(run_host),
  }
end

local oldest = call('XRANGE', Key.OUTBOX(run.id), '-', '+', 'COUNT', 1)[1]
local reply = {
  now = NOW, run = run, hosts = hosts, is_full = FULL,
  elapsed = elapsed(run), is_spent = is_spent(run), store_is_behind = store_is_behind(run),
  host_count = call('ZCARD', Key.READY(run.id)),
  waiting = call('SCARD', Key.WAITING(run.id)),
  outbox_since = oldest and tonumber(oldest[1]:match('%d+')) or NOW,
  lost_broker = call('GET', Key.LOST_BROKER()) or nil,
  stats = hash(Key.STATS(run.id)),
  seeders = call('HVALS', Key.SEEDERS(run.id)),
  workers = call('ZRANGEBYSCORE', Key.WORKERS(), NOW, '+inf'),
}
-- Discard the changes that computing the limits has made to the cached hashes.
loaded = {}
return reply
