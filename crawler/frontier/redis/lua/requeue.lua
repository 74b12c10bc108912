-- Put a request back without spending an attempt.
-- Takes:   token, attempts, owner; hold, the time for which its host must wait; spider_problem; local_fault;
--          recheck_in, the time after which the host's queued requests look again for what they wait for;
--          new_entry, the same request for the render queue, if it must go to a worker that has a browser
-- include leases

local SPIDER_RECHECK = 1000

local lease = owned_lease()
if not lease then return {} end
local run = get_run(lease.run)
local run_host = get_run_host(run, lease.host)
if args.hold then run_host.held_until = max(run_host.held_until, NOW + args.hold) end
if args.recheck_in then run_host.recheck_at = NOW + args.recheck_in end
if args.spider_problem then
  run.spider_problem, run.spider_problem_at = args.spider_problem, NOW
  -- While other workers do have the spider, they should not be kept waiting.
  if NOW - run.claimed_at > SPIDER_RECHECK then run.held_until = NOW + SPIDER_RECHECK end
end
if args.local_fault then run.local_fault, run.local_fault_at = args.local_fault, NOW end
if args.new_entry then lease.entry, run.renders = args.new_entry, 1 end
-- A request that meets a local fault may meet it again, so the host's other requests go first.
requeue(lease, args.local_fault)
return {}
