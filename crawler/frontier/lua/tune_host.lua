-- Change how a run treats one host.
-- Takes:   run, host; settings: interval with has_interval, connections, paused, dropped
-- include hosts

local run = get_run(args.run)
local own = run_host(run, args.host)
for name, value in pairs(args.settings) do own[name] = value end
call('ZADD', run_key(run, 'ready'), 'XX', NOW, args.host)
wake_host(args.host)
return {}
