-- Count, in one batch of a run's hosts with queued requests, those that are slowed or paused by their answers.
-- Takes:   run, cursor
-- Returns: count; cursor, which is "0" after the last batch
-- include runs

local page = call('ZSCAN', run_key(get_run(args.run), 'ready'), args.cursor, 'COUNT', BATCH)
local count = 0
for i = 1, #page[2], 2 do
  local host = call('HMGET', P .. 'host:' .. page[2][i], 'slowdown', 'paused_until')
  if (tonumber(host[1]) or 0) > 0 or (tonumber(host[2]) or 0) > NOW then count = count + 1 end
end
return { count = count, cursor = page[1] }
