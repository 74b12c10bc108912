-- Put a request back without spending an attempt.
-- Takes:   token, attempts, owner; hold, to keep its host back that long; spider_problem
-- include leases

local SPIDER_RECHECK = 1000

local lease = own_lease()
if not lease then return {} end
local run = get_run(lease.run)
local own = run_host(run, lease.host)
if args.hold then own.held_until = max(own.held_until, NOW + args.hold) end
if args.spider_problem then
  run.spider_problem, run.spider_problem_at = args.spider_problem, NOW
  -- While other workers do have the spider, they should not be kept waiting.
  if NOW - run.claimed_at > SPIDER_RECHECK then run.held_until = NOW + SPIDER_RECHECK end
end
requeue(lease)
return {}
