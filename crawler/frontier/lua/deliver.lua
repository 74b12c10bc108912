-- Note that a finished run has used up its requests and written its files, so the next `run` starts anew.
-- Takes:   run
-- include runs

local run = get_run(args.run)
if run.state == 'finished' and run.queued == 0 then run.delivered = 1 end
return {}
