-- Take the lease on finishing a run. Finishing is safe to repeat, so the lease only saves work.
-- Takes:   run
-- Returns: taken
-- include runs

-- Finishing reads every record and item of two runs, so a large run gets this many more milliseconds for each.
local TIME_PER_ROW = 0.2

local run = get_run(args.run)
if run.needs_finishing == 0 or run.finisher_until > NOW then return { taken = false } end
run.finisher_until = NOW + LEASE + floor(TIME_PER_ROW * (run.discovered + run.items))
return { taken = true }
