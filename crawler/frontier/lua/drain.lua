-- A drainer reports: that it can reach the result store, how far it has written, or why it cannot.
-- Takes:   run, drainer; store_problem; or through (a stream id) with count and bytes; reached; insist
-- Returns: my_turn; committed; backlog and its bytes; complete, if the run used up its requests; idle
-- include runs

-- Two drainers at once are safe but wasteful, so one gives way while another has been here lately.
local TURN = 1500

local run = get_run(args.run)
if is_gone(run) then return {} end
if args.store_problem then
  run.store_problem, run.store_problem_at = args.store_problem, NOW
  if run.drainer == args.drainer then run.drainer_at = 0 end
  return {}
end

-- After a rollback of Redis the entry may be gone, and its numbers may belong to another.
local outbox = run_key(run, 'outbox')
if args.through and call('XDEL', outbox, args.through) == 1 then
  call('XTRIM', outbox, 'MINID', args.through)
  run.drained, run.drained_bytes, run.store_problem_at = args.count, args.bytes, 0
end
finish_if_over(run)
if args.reached and NOW - run.store_reached_at > TURN then run.store_reached_at = NOW end

local my_turn = args.insist or run.drainer == args.drainer or NOW - run.drainer_at >= TURN
if my_turn and (run.drainer ~= args.drainer or NOW - run.drainer_at > TURN / 3) then
  run.drainer, run.drainer_at = args.drainer, NOW
end
return {
  my_turn = my_turn,
  committed = run.committed,
  backlog = run.committed - run.drained,
  bytes = run.committed_bytes - run.drained_bytes,
  complete = run.state == 'finished' and run.queued == 0,
  idle = run.state ~= 'running' and run.active == 0 and run.committed == run.drained,
}
