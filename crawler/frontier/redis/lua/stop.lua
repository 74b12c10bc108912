-- Stop a run, and requeue a batch of its waiting leases. Pages being fetched go on to commit.
-- Takes:   run; reason, if the run is stopping itself
-- Returns: tokens, to revoke; call again until there are none
-- include leases

local run = get_run(args.run)
if run.state == 'running' then
  set_state(run, 'stopped')
  run.stop_reason = args.reason
end
return { tokens = requeue_waiting(run) }
