-- A process that drains the outbox offers to drain, confirms what it has stored, or reports why it cannot.
-- Takes:   run, drainer; then has_store and force; or last_id, total_commits, total_bytes and duplicate_items;
--          or store_problem
-- Returns: the fields of `Backlog` in outbox.py
-- include queues

-- Two drainers at once are safe but wasteful, so one is refused if another has called within this time.
local DRAINER_TIMEOUT = 1500

local run = get_run(args.run)
if is_gone(run) then return {} end
if args.store_problem then
  run.store_problem, run.store_problem_at = args.store_problem, NOW
  if run.drainer == args.drainer then run.drainer_at = 0 end
  return {}
end

-- If Redis has lost its last writes, the entry may be gone, and its totals may now belong to another entry.
local outbox = Key.OUTBOX(run.id)
if args.last_id and call('XDEL', outbox, args.last_id) == 1 then
  call('XTRIM', outbox, 'MINID', args.last_id)
  run.drained, run.drained_bytes, run.store_problem_at = args.total_commits, args.total_bytes, 0
  run.duplicate_items = args.duplicate_items
end
finish_if_over(run)
if args.has_store and NOW - run.store_reached_at > DRAINER_TIMEOUT then run.store_reached_at = NOW end

local may_drain = args.force or run.drainer == args.drainer or NOW - run.drainer_at >= DRAINER_TIMEOUT
if may_drain and (run.drainer ~= args.drainer or NOW - run.drainer_at > DRAINER_TIMEOUT / 3) then
  run.drainer, run.drainer_at = args.drainer, NOW
end
return {
  may_drain = may_drain,
  may_need_spilling = may_need_spilling(run),
  committed = run.committed,
  waiting = run.committed - run.drained,
  bytes = run.committed_bytes - run.drained_bytes,
  needs_finishing = run.needs_finishing == 1,
  is_complete = run.state == 'finished' and run.queued == 0,
  is_idle = run.state ~= 'running' and run.needs_finishing == 0 and run.active == 0 and run.committed == run.drained,
}
