-- Record how a fetch of robots.txt went.
-- Takes:   token, attempts, owner; origin; then url and hops for a redirect, or failures, final, reason
--          and detail. With neither, ARGV[3] is the file.
-- include leases

-- After this, an origin that was given up on is tried again.
local GIVEN_UP_FOR = 600000

local job_key = Key.ROBOTS_JOB(args.origin)
local job, lease = expiring_hash(job_key, DAY), get_lease(args.token)
if not lease or job.token ~= args.token then return {} end
if args.url then
  job.url, job.hops = args.url, args.hops
  return {}
end

delete_hash(job_key)
local run = get_run(lease.run)
local failure_key = Key.ROBOTS_FAILURE(run.id, args.origin)
delete_hash(failure_key)
if not args.failures then
  call('SET', Key.ROBOTS(args.origin), ARGV[3], 'PX', DAY)
elseif not is_gone(run) then
  local failure = expiring_hash(failure_key, args.final and GIVEN_UP_FOR or DAY)
  failure.fresh_starts, failure.failures, failure.final = run.fresh_starts, args.failures, args.final and 1 or 0
  failure.reason, failure.detail = args.reason, args.detail
  if args.final and owned_lease() then start_failing(lease) end
end
return {}
