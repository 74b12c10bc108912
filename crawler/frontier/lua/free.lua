-- Give a connection back while keeping the lease.
-- Takes:   token, attempts, owner; report; again, if the task will claim once more
-- include fetches

local lease = own_lease()
if lease and lease.state == 'fetching' then
  take_report(lease, args.report)
  move(lease, args.again and 'sent' or 'parsing')
end
return {}
