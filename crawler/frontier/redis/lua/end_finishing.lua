-- Note that a run has been finished, unless it has had more commits or other checks since it was checked.
-- Takes:   run; commits and checks; held_back and missed_check; loss, the reason why the run can never be whole
-- include runs

local run = get_run(args.run)
if run.checks ~= (args.checks == '' and 0 or args.checks) then
  -- The caller may just have undone what another process did with the new checks.
  if run.state == 'finished' and run.needs_finishing == 0 then ask_for_finishing(run) end
  return {}
end
if run.needs_finishing == 0 or run.committed ~= args.commits then return {} end
run.needs_finishing, run.store_problem_at = 0, 0
run.held_back, run.missed_check = args.held_back and 1 or 0, args.missed_check
call('SREM', Key.FINISHING(), run.id)
if args.loss then
  set_state(run, 'stopped')
  run.stop_reason, run.lost_results = args.loss, 1
end
return {}
