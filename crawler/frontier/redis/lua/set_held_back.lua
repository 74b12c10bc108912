-- Change what finishing has decided: the run was accepted, or its results have been lost since.
-- Takes:   run, held_back
-- include runs

local run = get_run(args.run)
run.held_back = args.held_back and 1 or 0
if not args.held_back then run.missed_check = nil end
return {}
