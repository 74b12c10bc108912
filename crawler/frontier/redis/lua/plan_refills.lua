-- Find the heads that have run low. One that is followed only by a tail is refilled from that at once.
-- Takes:   run; head_size, the entries that a host should have ready; most, the entries to plan for in all
-- Returns: refills, as {host, rank, slice, count}, for refill.lua; has_more
-- include split_queues

local MOST_HOSTS, MOST_RANKS = 100, 20

local run, refills, capacity = get_run(args.run), {}, args.most
if not may_refill(run) then return { refills = refills, has_more = false } end

-- Returns whether the host needed anything.
local function plan_for(name)
  local ready = 0
  for _, rank in ipairs(call('ZRANGE', Key.RANKS(run.id, name), 0, MOST_RANKS - 1)) do
    ready = ready + call('LLEN', Key.QUEUE(run.id, rank, name))
    if ready >= args.head_size / 2 then return false end
    if is_split(run, name, rank) then
      local count = min(args.head_size - ready, capacity)
      local slice = call('LRANGE', Key.SLICES(run.id, rank, name), 0, 0)[1]
      if slice then
        count = min(count, tonumber(slice:match('%d+$')))
        refills[#refills + 1] = { name, rank, slice, count }
      else
        add_to_head(run, name, rank, call('LPOP', Key.TAIL(run.id, rank, name), count))
      end
      capacity = capacity - count
      return true
    end
  end
end

local key = Key.LOW_HEADS(run.id)
local names = call('ZRANGE', key, 0, MOST_HOSTS - 1)
for _, name in ipairs(names) do
  if capacity == 0 then break end
  if not plan_for(name) then call('ZREM', key, name) end
end
return { refills = refills, has_more = capacity < args.most or #names == MOST_HOSTS }
