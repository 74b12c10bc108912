-- A dedicated worker joins its run, reports that it is still there, or leaves.
-- Takes:   run, worker; and the fields of `Report` in dedicated.py
-- Returns: the fields of `RunProgress` there; nothing if the run is gone, or is another worker's
-- include dedicated

local HOLD = 2000

local run = get_run(args.run)
if is_gone(run) then return {} end
local workers, previous_at = Key.DEDICATED_WORKERS(run.id), run.checked_in_at
call('ZREMRANGEBYSCORE', workers, 0, NOW)
local has_leader = run.leader ~= 0 and call('ZSCORE', workers, run.leader)

if args.spider_problem then
  if has_leader and run.spread == 0 then return {} end
  run.spider_problem, run.spider_problem_at = args.spider_problem, NOW
else
  if not has_leader and not args.leaves and (args.joins or run.spread == 1) then
    run.leader = args.worker
    -- A spider that starts afresh takes the seeds from the first.
    if run.spread == 0 then run.seeds_taken = 0 end
  end
  if is_replaced(run, args.worker) or run.recorded < args.recorded then return {} end
  call('ZADD', workers, NOW + LEASE, args.worker)
  run.checked_in_at, run.seeds_taken = NOW, max(run.seeds_taken, args.seeds_taken)
  run.held_until = args.holds_queue and NOW + HOLD or 0
  if args.closes_run then run.closed = 1 end
end
for name, value in pairs(args.state) do call('HSET', Key.SPIDER_STATE(run.id), name, value) end

local seeds_given = call('LLEN', Key.GIVEN_SEEDS(run.id))
if args.leaves then
  call('ZREM', workers, args.worker)
  local has_all_seeds = run.seeds_taken >= seeds_given or run.closed == 1 or is_budget_spent(run)
  if args.has_closed and has_no_work(run) and has_all_seeds and count_dedicated_workers(run) == 0 then
    run.held_open = 0
    finish_if_over(run)
  end
end
return {
  state = run.state, version = run.version, is_leader = run.leader == args.worker, is_closed = run.closed == 1,
  is_seeding = call('EXISTS', Key.SEEDERS(run.id)) == 1, seeds_given = seeds_given, seeds_taken = run.seeds_taken,
  queued = run.queued, active = run.active, failed = run.failed, discovered = run.discovered, recorded = run.recorded,
  spent_budget = is_out_of_time(run) and 'time' or is_out_of_pages(run) and 'pages' or '',
  seconds_since_check_in = (NOW - previous_at) / 1000,
}
