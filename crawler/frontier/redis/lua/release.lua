-- Lease the requests that have come due, and send again the tasks that seem lost.
-- Takes:   serial_run and spare, from a process that runs a crawl under --serial; queues, any others whose load
--          the caller wants
-- Returns: the fields of `Released` in workers.py
-- include scheduler

if not args.serial_run then
  for _, token in ipairs(call('ZRANGEBYSCORE', Key.RESENDS(), 0, NOW, 'LIMIT', 0, BATCH)) do
    local lease = get_lease(token)
    local run = get_run(lease.run)
    call('ZREM', Key.RESENDS(), token)
    lease.resends, lease.awaits_resend = lease.resends + 1, 0
    if is_gone(run) then end_lease(lease) else send_task(lease, run) end
  end
end

local due_in = release(args.serial_run)
local function load(broker_queue) return cluster['busy:' .. broker_queue] / max(cluster['room:' .. broker_queue], 1) end
local loads = { fetch = load('fetch'), render = load('render') }
for _, broker_queue in ipairs(args.queues or {}) do loads[broker_queue] = load(broker_queue) end
return { released = released, due_in = due_in, load = loads }
