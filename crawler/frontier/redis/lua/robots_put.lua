-- Record how a fetch of robots.txt went.
-- Takes:   token, attempts, owner; origin, requester; then url and hops for a redirect, or failures, final, reason
--          and detail. With neither, ARGV[3] is the file, and is_shared says whether other runs may use it.
-- include leases

-- After this, an origin that was given up on is tried again.
local GIVEN_UP_FOR = 600000

local job_key = Key.ROBOTS_JOB(args.origin)
local job, lease = expiring_hash(job_key, DAY), get_lease(args.token)
if not lease or job.token ~= args.token then return {} end
local run = get_run(lease.run)
local redirect_key = Key.ROBOTS_REDIRECT(lease.run, args.requester, args.origin)
if args.url then
  if not is_gone(run) then
    local redirect = expiring_hash(redirect_key, DAY)
    redirect.url, redirect.hops = args.url, args.hops
  end
  return {}
end

local failure_key = Key.ROBOTS_FAILURE(run.id, args.origin)
delete_hash(job_key)
delete_hash(redirect_key)
delete_hash(failure_key)
if args.is_shared then
  call('SET', Key.ROBOTS(args.origin), ARGV[3], 'PX', DAY)
elseif is_gone(run) then
  return {}
elseif not args.failures then
  call('SET', Key.OWN_ROBOTS(run.id, args.requester, args.origin), ARGV[3], 'PX', DAY)
else
  local failure = expiring_hash(failure_key, args.final and GIVEN_UP_FOR or DAY)
  failure.fresh_starts, failure.failures, failure.final = run.fresh_starts, args.failures, args.final and 1 or 0
  failure.reason, failure.detail = args.reason, args.detail
  run.retry_due_at = max(run.retry_due_at, NOW)
  if args.final and owned_lease() then start_failing(lease) end
end
return {}
