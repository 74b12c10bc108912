-- An idle run sleeps, so that a hundred of them cost the busy ones nothing.
--
-- The scheduler, the heartbeats and the drainers look only at the runs that are awake. A run is woken when its
-- time comes, and by anything that may make one of its hosts due.
-- include base

-- A run that has done something within this time stays awake. So does one with something to do this soon.
local IDLE_AFTER, SHORTEST_SLEEP = 5000, 1000

local function awake_run_ids() return call('ZRANGEBYSCORE', Key.WAKE_TIMES(), 0, NOW) end

local function set_wake_time(run, time)
  run.asleep_until = time
  call_later('ZADD', Key.WAKE_TIMES(), time, run.id)
end

local function wake_run(run)
  if run.asleep_until > 0 then set_wake_time(run, 0) end
end

local function may_sleep(run, time)
  return time >= NOW + SHORTEST_SLEEP and run.committed == run.drained
    and NOW - max(run.progressed_at, run.seeded_at, run.released_at) >= IDLE_AFTER
end
