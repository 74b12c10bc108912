-- Change how a run treats one host.
-- Takes:   run, host; settings: interval with has_interval, connections, paused, dropped
-- include hosts

local run = get_run(args.run)
local run_host = get_run_host(run, args.host)
for name, value in pairs(args.settings) do run_host[name] = value end
call('ZADD', Key.READY(run.id), 'XX', NOW, args.host)
wake_run(run)
wake_host(args.host)
return {}
