-- Compare-and-set one value of a run's sessions. An empty text stands for no value.
-- Takes:   run, table, key; old and new; clears_cookies, if the key is a session whose jar starts afresh
-- Returns: swapped
-- include sessions

local run = get_run(args.run)
-- There is nothing to keep for a deleted run, and nothing for the caller to try again.
if is_gone(run) then return { swapped = true } end
local values = table_key(run, args.table)
local current = call('HGET', values, args.key) or ''
-- The value is already the new one if this call is a repeat.
if current ~= args.old then return { swapped = current == args.new } end

if args.new == '' then call('HDEL', values, args.key) else call('HSET', values, args.key, args.new) end
if args.clears_cookies then call('UNLINK', jar_key(run, args.key)) end
return { swapped = true }
