-- Stop a run, and requeue a batch of its waiting leases. Pages being fetched go on to commit.
-- Takes:   run
-- Returns: tokens, to revoke; call again until there are none
-- include leases

local run = get_run(args.run)
if run.state == 'running' then set_state(run, 'stopped') end
return { tokens = requeue_waiting(run) }
