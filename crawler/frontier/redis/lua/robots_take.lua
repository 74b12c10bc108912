-- Take the job of fetching an origin's robots.txt. The job lasts until its lease ends or begins a back-off.
-- Takes:   token, attempts, owner; origin; requester and is_anonymous (see `Requester` in robots_cache.py)
-- Returns: verdict, which is one of:
--            yours     with url, hops and failures
--            ready     the file is already stored
--            busy      another task is fetching it
--            stale     this task does not hold the lease
--            failed    the run has given up on the file, with reason and detail
--            crashed   the run has given up on it, and the spider's on_error keeps killing workers
-- include leases

local lease = owned_lease()
if not lease then return { verdict = 'stale' } end
if call('EXISTS', Key.OWN_ROBOTS(lease.run, args.requester, args.origin)) == 1
  or args.is_anonymous and call('STRLEN', Key.ROBOTS(args.origin)) > 0 then
  return { verdict = 'ready' }
end

local run = get_run(lease.run)
local failure = hash(Key.ROBOTS_FAILURE(run.id, args.origin))
local failures = failure.fresh_starts == run.fresh_starts and failure.failures or 0
if failures > 0 and failure.final == 1 then
  if has_crashed_alone(lease) then return { verdict = 'crashed' } end
  start_failing(lease)
  return { verdict = 'failed', reason = failure.reason, detail = failure.detail }
end

local job = expiring_hash(Key.ROBOTS_JOB(args.origin), DAY)
local holder = job.token ~= 0 and job.token ~= args.token and get_lease(job.token)
if holder and holder.state ~= 'retrying' and holder.state ~= 'resting' then return { verdict = 'busy' } end
job.token = args.token
local redirect = hash(Key.ROBOTS_REDIRECT(run.id, args.requester, args.origin))
return { verdict = 'yours', url = rawget(redirect, 'url'), hops = redirect.hops, failures = failures }
