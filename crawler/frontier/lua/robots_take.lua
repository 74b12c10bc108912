-- Take the job of fetching an origin's robots.txt. It lasts as long as the taker's lease.
-- Takes:   token, attempts, owner; origin
-- Returns: verdict: stale, ready, busy or crashed; failed, with reason and detail;
--          or yours, with url, hops, failures
-- include leases

local lease = own_lease()
if not lease then return { verdict = 'stale' } end
if call('EXISTS', P .. 'robots:' .. args.origin) == 1 then return { verdict = 'ready' } end

local run = get_run(lease.run)
local trouble = hash(run_key(run, 'robots:' .. args.origin))
local failures = trouble.fresh_starts == run.fresh_starts and trouble.failures or 0
if failures > 0 and trouble.final == 1 then
  if has_crashed_alone(lease) then return { verdict = 'crashed' } end
  start_failing(lease)
  return { verdict = 'failed', reason = trouble.reason, detail = trouble.detail }
end

local job = expiring_hash(P .. 'robots-job:' .. args.origin, DAY)
if job.token ~= 0 and job.token ~= args.token and get_lease(job.token) then return { verdict = 'busy' } end
job.token = args.token
return { verdict = 'yours', url = rawget(job, 'url'), hops = job.hops, failures = failures }
