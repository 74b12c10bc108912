-- Count the hosts that are slowed down or paused because of their responses, in one batch of a run's hosts.
-- Takes:   run, cursor, reads_only
-- Returns: count; cursor, which is "0" after the last batch
-- include runs

local page = call('ZSCAN', Key.READY(args.run), args.cursor, 'COUNT', BATCH)
local count = 0
for i = 1, #page[2], 2 do
  local host = call('HMGET', Key.HOST(page[2][i]), 'slowdown', 'paused_until')
  if (tonumber(host[1]) or 0) > 0 or (tonumber(host[2]) or 0) > NOW then count = count + 1 end
end
-- Empty the cache of hashes, so that nothing is written back.
loaded = {}
return { count = count, cursor = page[1] }
