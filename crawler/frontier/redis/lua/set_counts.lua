-- Give a finished run the counts of work that was done in a memory frontier, as by a reparse.
-- Takes:   run; counts, for the run's own hash; stats
-- include runs

local run = get_run(args.run)
if is_gone(run) then return {} end
for name, value in pairs(args.counts) do run[name] = value end
for name, value in pairs(args.stats) do call('HSET', Key.STATS(run.id), name, value) end
return {}
