-- Record whether a run is making no progress for no known cause.
-- Takes:   run; is_stuck; lifetime, after which an earlier report no longer counts
-- Returns: since, which is 0 unless it is stuck; reported_at, the time of the report before this one; now
-- include runs

local run = get_run(args.run)
local reported_at = run.stuck_at
if not args.is_stuck then
  run.stuck_since = 0
elseif run.stuck_since <= run.progressed_at or NOW - reported_at > args.lifetime then
  run.stuck_since = NOW
end
run.stuck_at = NOW
return { since = run.stuck_since, reported_at = reported_at, now = NOW }
