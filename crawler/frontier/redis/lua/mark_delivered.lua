-- Note that a finished run has emptied its queue and written its files, so the next `crawlery run` starts anew.
-- Takes:   run; abandon, to do so even if a budget has left requests queued
-- include runs

local run = get_run(args.run)
if run.state == 'finished' and (run.queued == 0 or args.abandon) then run.delivered = 1 end
return {}
