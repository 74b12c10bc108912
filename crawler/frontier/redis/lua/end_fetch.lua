-- Give the host's connection back, and keep the lease. A rendered page calls again with its scripts' cookies.
-- This runs as a part of batch.lua.
-- Takes:   token, attempts, owner; feedback; will_claim_again, if this fetch was for robots.txt
-- include feedback

local lease = owned_lease()
if not lease then return {} end
apply_feedback(lease, args.feedback)
if lease.state == 'fetching' then set_lease_state(lease, args.will_claim_again and 'sent' or 'parsing') end
return {}
