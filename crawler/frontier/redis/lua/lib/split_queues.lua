-- What the scripts that move entries between the parts of a split queue share. See queues.lua for the parts.
-- include queues

-- Add `n` entries of `bytes` in all to those that are in blocks, and take them off those that are in Redis.
local function count_spilled(run, run_host, n, bytes)
  run_host.spilled, run.spilled = run_host.spilled + n, run.spilled + n
  run.queue_bytes = max(0, run.queue_bytes - bytes)
end

-- Call this after taking from the slices or the tail of a split queue.
local function join_if_only_head(run, name, rank)
  if is_split(run, name, rank) then return end
  local run_host = get_run_host(run, name)
  run_host.split_queues = run_host.split_queues - 1
  if call('EXISTS', Key.QUEUE(run.id, rank, name)) == 0 then call('ZREM', Key.RANKS(run.id, name), rank) end
  if run_host.queued == 0 then call('ZREM', Key.READY(run.id), name) end
end

local function add_to_head(run, name, rank, entries)
  if call('RPUSH', Key.QUEUE(run.id, rank, name), unpack(entries)) == #entries then
    -- The host may have missed its turn for lack of entries, so it goes first.
    call('ZADD', Key.READY(run.id), 'XX', 0, name)
    wake_run(run)
  end
  call('SADD', Key.LONG_QUEUES(run.id), name)
  join_if_only_head(run, name, rank)
end

local function may_refill(run) return not is_gone(run) and not FULL and run.shedding_until <= NOW end
