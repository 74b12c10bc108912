-- Make the scheduler look again at a batch of a run's hosts, after its limits changed.
-- Takes:   run; cursor
-- Returns: cursor, which is "0" at the end
-- include runs

local ready = Key.READY(args.run)
local page = call('ZSCAN', ready, args.cursor, 'COUNT', BATCH)
for i = 1, #page[2], 2 do call('ZADD', ready, 'XX', 'LT', NOW, page[2][i]) end
wake_run(get_run(args.run))
return { cursor = page[1] }
