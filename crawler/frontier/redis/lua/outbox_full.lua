-- Whether a large commit should wait for the result store. A stopped run's pages must not, or it could not end.
-- Takes:   run
-- Returns: full
-- include runs

local run = get_run(args.run)
return { full = run.state == 'running' and store_is_behind(run) }
