-- Move the ends of some hosts' queues into one new block, which stays in Redis until the result store has it.
-- Takes:   run; hosts; skipped_ranks, how many ranks of the first host are done; block_size, the most entries to take;
--          head_size, the entries that a host keeps; nearest, if only this many hosts, those due soonest, keep any;
--          is_shedding, to take even the shortest queue, and to hold refills back
-- Returns: moved; hosts_done, and skipped_ranks for the next host
-- include split_queues

local run, block = get_run(args.run), {}
if is_gone(run) then return { moved = 0, hosts_done = #args.hosts, skipped_ranks = 0 } end
if args.is_shedding then run.shedding_until = NOW + LEASE end
local fewest, ranks_left = args.is_shedding and 1 or FEWEST_TO_SPILL, BATCH

local function block_has_capacity() return #block < args.block_size end

-- Add entries to the block, and return the slice that stands for them.
local function slice_of(run_host, entries)
  local slice, bytes = NONCE .. ' ' .. #block .. ' ' .. #entries, 0
  for _, entry in ipairs(entries) do block[#block + 1], bytes = entry, bytes + #entry end
  count_spilled(run, run_host, #entries, bytes)
  return slice
end

-- Returns how many entries the host's later ranks may keep.
local function spill_queue(name, rank, keep)
  local run_host, was_split = get_run_host(run, name), is_split(run, name, rank)
  local head, slices, tail = Key.QUEUE(run.id, rank, name), Key.SLICES(run.id, rank, name), Key.TAIL(run.id, rank, name)
  local surplus = call('LLEN', head) - keep
  if surplus >= fewest then
    local count = min(surplus, args.block_size - #block)
    call('LPUSH', slices, slice_of(run_host, call('LRANGE', head, -count, -1)))
    call('LTRIM', head, 0, -count - 1)
    if not was_split then run_host.split_queues = run_host.split_queues + 1 end
  end
  if was_split and block_has_capacity() and call('LLEN', tail) >= fewest then
    call('RPUSH', slices, slice_of(run_host, call('LPOP', tail, args.block_size - #block)))
  end
  return was_split and 0 or max(0, -surplus)
end

-- Returns nothing if the host is done, and otherwise how many of its ranks are.
local function spill_host(name, skipped_ranks)
  local is_far = args.nearest and (call('ZRANK', Key.READY(run.id), name) or 0) >= args.nearest
  local keep = (is_far or skipped_ranks > 0) and 0 or args.head_size
  for _, rank in ipairs(call('ZRANGE', Key.RANKS(run.id, name), skipped_ranks, skipped_ranks + ranks_left)) do
    if ranks_left == 0 then return skipped_ranks end
    keep, ranks_left = spill_queue(name, rank, keep), ranks_left - 1
    if not block_has_capacity() then return skipped_ranks end
    skipped_ranks = skipped_ranks + 1
  end
  local run_host = get_run_host(run, name)
  if run_host.queued - run_host.spilled < FEWEST_TO_SPILL then call('SREM', Key.LONG_QUEUES(run.id), name) end
end

local hosts_done, skipped_ranks = 0, args.skipped_ranks
for _, name in ipairs(args.hosts) do
  skipped_ranks = spill_host(name, skipped_ranks or 0)
  if skipped_ranks then break end
  hosts_done = hosts_done + 1
end
if #block > 0 then
  local text = table.concat(block, '\n')
  call('HSET', Key.UNSTORED_BLOCKS(run.id), NONCE, text)
  run.spilled_entry_bytes = math.ceil(#text / #block)
end
return { moved = #block, hosts_done = hosts_done, skipped_ranks = skipped_ranks or 0 }
