-- A host's queues. An entry is an encoded request: "BROKER_QUEUE ATTEMPTS CRASHES DEPTH JSON".
--
-- A queue is one list, until it is split to save memory. It then has three parts, in this order:
--   the head    the same list, from which requests are leased
--   the slices  "BLOCK START COUNT" each, for entries that are in a block in the result store
--   the tail    the entries that have come since
-- Only spill.lua, plan_refills.lua, refill.lua and shed.lua change the slices; see spilling.py.
-- include runs

-- Fewer entries than this take about as much memory as the slice that would stand for them.
local FEWEST_TO_SPILL = 4

local function read_entry(entry)
  local broker_queue, attempts, crashes, depth, json = entry:match('^(%S+) (%d+) (%d+) (%d+) ()')
  return broker_queue, tonumber(attempts), tonumber(crashes), tonumber(depth), json
end

local function add_to_entry(entry, more_attempts, more_crashes)
  local broker_queue, attempts, crashes, depth, json = read_entry(entry)
  return table.concat({ broker_queue, attempts + more_attempts, crashes + more_crashes, depth, entry:sub(json) }, ' ')
end

local function is_split(run, name, rank)
  return get_run_host(run, name).split_queues > 0
    and call('EXISTS', Key.SLICES(run.id, rank, name), Key.TAIL(run.id, rank, name)) > 0
end

-- Whether the run's queues may need spilling or refilling. If not, nobody need look any closer.
local function may_need_spilling(run)
  local least = run.queue_memory > 0 and min(run.queue_memory, SMALLEST_QUEUE_MEMORY) or SMALLEST_QUEUE_MEMORY
  return run.spilled_entry_bytes > 0 or run.queue_bytes > least
end

-- Add `n` requests to the counts of what is queued, and `bytes` to the size of the entries that are in Redis.
local function count_queued(run, run_host, rank, n, bytes)
  run_host.queued, run.queued, run.queue_bytes = run_host.queued + n, run.queued + n, max(0, run.queue_bytes + bytes)
  if rank == FILE_RANK then run.queued_files = run.queued_files + n end
end

-- For each queue that this script has pushed to and not emptied since, the key of its last part.
local last_parts = {}

local function enqueue(run, name, rank, entry, at_front)
  local run_host, rank_text = get_run_host(run, name), as_text(rank)
  local head, push = Key.QUEUE(run.id, rank_text, name), at_front and 'LPUSH' or 'RPUSH'
  local last_part = last_parts[head] or is_split(run, name, rank_text) and Key.TAIL(run.id, rank_text, name)
  if last_part then
    call_later(push, at_front and head or last_part, entry)
  elseif call(push, head, entry) == 1 then
    call('ZADD', Key.RANKS(run.id, name), rank_text, rank_text)
    call_later('ZADD LT', Key.READY(run.id), NOW_TEXT, name)
    wake_run(run)
  end
  last_parts[head] = last_part or head
  count_queued(run, run_host, rank, 1, #entry)
  if (run_host.queued - run_host.spilled) % FEWEST_TO_SPILL == 0 then
    call_later('SADD', Key.LONG_QUEUES(run.id), name)
  end
end
