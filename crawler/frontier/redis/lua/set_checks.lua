-- Store the checks that a run is to be finished with. One that has been finished with others is finished again.
-- Takes:   run, checks
-- include runs

local run = get_run(args.run)
if is_gone(run) or run.checks == args.checks then return {} end
run.checks = args.checks
if run.state == 'finished' then ask_for_finishing(run) end
return {}
