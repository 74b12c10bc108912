-- Spend an attempt, and keep the request until its next one.
-- Takes:   token, attempts, owner; feedback; backoff
-- Returns: countdown, in milliseconds, if the task should retry; nothing if the request waits here instead
-- include feedback

local LONGEST_COUNTDOWN = 60000

local lease = owned_lease()
if not lease then return {} end
local run = get_run(lease.run)
apply_feedback(lease, args.feedback)
count_stat(run, 'retries')
lease.entry, lease.turn_at = add_to_entry(lease.entry, 1, 0), 0

local pause = get_host(lease.host).paused_until - NOW
local countdown = max(args.backoff, pause)
if not may_fetch(run, lease.rank) or (pause > LONGEST_COUNTDOWN and pause >= args.backoff) then
  requeue(lease)
  return {}
end
run.retry_due_at = max(run.retry_due_at, NOW + countdown)
local is_long = countdown > LONGEST_COUNTDOWN
set_lease_state(lease, is_long and 'resting' or 'retrying')
lease.worker = nil
call('ZADD', Key.DEADLINES(), NOW + countdown + (is_long and 0 or LEASE), lease.token)
return { countdown = not is_long and countdown or nil }
