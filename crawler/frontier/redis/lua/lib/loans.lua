-- Connections that are lent to requests which have no lease of their own.
-- include leases

-- The run for which a connection is borrowed. A task names its lease, and a dedicated worker names its run.
-- A single page has no run, and brings its own `limits`.
local function borrowing_run()
  if args.limits then
    local limits = args.limits
    return {
      id = SINGLE_PAGES, state = 'single', interval = limits.interval, connections = limits.connections,
      ignores_robots = 1,
    }
  end
  local lease = not args.run and owned_lease()
  local run = (args.run or lease) and get_run(args.run or lease.run)
  return run and not is_gone(run) and run
end
