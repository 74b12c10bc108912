-- Give a connection back while keeping the lease. A rendered page calls again, with its scripts' cookies.
-- Takes:   token, attempts, owner; report; again, if the task will claim once more
-- include fetches

local lease = own_lease()
if not lease then return {} end
take_report(lease, args.report)
if lease.state == 'fetching' then move(lease, args.again and 'sent' or 'parsing') end
return {}
