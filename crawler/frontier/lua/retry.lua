-- Spend an attempt, and keep the request until its next one.
-- Takes:   token, attempts, owner; report; backoff
-- Returns: countdown, in milliseconds, if the task should retry; nothing if the frontier keeps the request
-- include fetches

local LONGEST_COUNTDOWN = 60000

local lease = own_lease()
if not lease then return {} end
local run = get_run(lease.run)
take_report(lease, args.report)
count_stat(run, 'retries')
lease.entry, lease.turn_at = recount_entry(lease.entry, 1, 0), 0

local pause = get_host(lease.host).paused_until - NOW
local countdown = max(args.backoff, pause)
if not may_fetch(run) or (pause > LONGEST_COUNTDOWN and pause >= args.backoff) then
  requeue(lease)
  return {}
end
local is_long = countdown > LONGEST_COUNTDOWN
move(lease, is_long and 'resting' or 'retrying')
lease.worker = nil
call('ZADD', P .. 'deadlines', NOW + countdown + (is_long and 0 or LEASE), lease.token)
return { countdown = not is_long and countdown or nil }
