-- Note that a finished run's files have been written.
-- Takes:   run
-- include runs

local run = get_run(args.run)
if run.state == 'finished' then run.has_unwritten_files = 0 end
return {}
