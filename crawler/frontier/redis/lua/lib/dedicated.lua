-- Dedicated workers: processes that work on one run alone, because its spider lives in their memory.
--
-- Supervisors start them when a run needs one. One is the leader, and unless the run is spread it is the only one.
-- The seeds that commands give are kept in a list for the leader, which hands them to the spider. The run is held
-- open until the last of the workers has closed its spider.
-- include runs

local function count_dedicated_workers(run) return call('ZCOUNT', Key.DEDICATED_WORKERS(run.id), NOW, '+inf') end

-- A worker that has been replaced may change nothing.
local function is_replaced(run, worker) return run.spread == 0 and run.leader ~= worker end

-- A run with dedicated workers has work for its spider, so one of them must start and then close it.
local function hold_open(run)
  if run.dedicated == 0 then return end
  run.held_open = 1
  call('SADD', Key.DEDICATED_RUNS(), run.id)
end

-- Returns how many of the candidates are new.
local function keep_given_seeds(run, candidates)
  local added = 0
  for _, candidate in ipairs(candidates) do
    local fingerprint, _, _, _, _, entry = unpack(candidate)
    if call('SADD', Key.GIVEN_FINGERPRINTS(run.id), fingerprint) == 1 then
      call('RPUSH', Key.GIVEN_SEEDS(run.id), entry)
      added = added + 1
    end
  end
  if added > 0 then hold_open(run) end
  return added
end
