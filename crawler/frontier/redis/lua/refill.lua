-- Put entries that were read from their blocks back in the heads of their queues.
-- Takes:   run; refills, from plan_refills.lua. A blob of entries, one to a line, follows in ARGV for each.
-- include split_queues

local run = get_run(args.run)
for position, refill in ipairs(may_refill(run) and args.refills or {}) do
  local name, rank, slice, count = unpack(refill)
  local slices = Key.SLICES(run.id, rank, name)
  -- Another process may have got here first.
  if call('LRANGE', slices, 0, 0)[1] == slice then
    local block, start, size = slice:match('^(%S+) (%d+) (%d+)$')
    call('LPOP', slices)
    if count < size + 0 then call('LPUSH', slices, block .. ' ' .. start + count .. ' ' .. size - count) end
    local entries, text = {}, ARGV[2 + position]
    for entry in text:gmatch('[^\n]+') do entries[#entries + 1] = entry end
    count_spilled(run, get_run_host(run, name), -count, count - 1 - #text)
    add_to_head(run, name, rank, entries)
  end
end
return {}
