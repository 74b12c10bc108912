-- A run as it is at one instant. Changes nothing.
-- Takes:   run; hosts, how many to describe
-- Returns: run, stats, seeders, workers, hosts and what follows from them; nothing if the run is gone
-- include hosts

local run = get_run(args.run)
if is_gone(run) then return {} end

local hosts = {}
local names = args.hosts > 0 and call('ZRANGE', run_key(run, 'ready'), 0, args.hosts - 1) or {}
for _, name in ipairs(names) do
  local own, host, limits = run_host(run, name), get_host(name), pace(run, name)
  hosts[#hosts + 1] = {
    host = name, queued = own.queued, active = own.active, done = own.done, failed = own.failed,
    interval = limits.interval, delay = own.delay, slowdown = host.slowdown, due = limits.due,
    connections = min(limits.window, 1 + host.earned), paused_until = host.paused_until,
    held_until = own.held_until, paused = own.paused == 1, written_off = write_off(own),
  }
end

local oldest = call('XRANGE', run_key(run, 'outbox'), '-', '+', 'COUNT', 1)[1]
local reply = {
  now = NOW, run = run, hosts = hosts, full = FULL,
  elapsed = elapsed(run), spent = is_spent(run), store_is_behind = store_is_behind(run),
  host_count = call('ZCARD', run_key(run, 'ready')),
  waiting = call('SCARD', run_key(run, 'waiting')),
  outbox_since = oldest and tonumber(oldest[1]:match('%d+')),
  stats = hash(run_key(run, 'stats')),
  seeders = call('HVALS', run_key(run, 'seeders')),
  workers = call('ZRANGEBYSCORE', P .. 'workers', NOW, '+inf'),
}
loaded = {}
return reply
