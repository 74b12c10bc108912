-- Note that a run has been finished, unless it has had more commits since it was checked.
-- Takes:   run; commits; failure, the reason why the run can never be whole
-- include runs

local run = get_run(args.run)
if run.needs_finishing == 0 or run.committed ~= args.commits then return {} end
run.needs_finishing, run.store_problem_at = 0, 0
call('SREM', Key.FINISHING(), run.id)
if args.failure then
  set_state(run, 'stopped')
  run.stop_reason, run.delivered = args.failure, 1
end
return {}
