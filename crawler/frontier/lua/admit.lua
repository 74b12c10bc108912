-- Accept a batch of the requests that a page found, ahead of its commit.
-- Takes:   token; batches, accepted so far; candidates; joins_scope.
--          ARGV[3] is the payload under which refusals are recorded.
-- Returns: full, if Redis has no room; or refused and messages
-- include admission

local lease = lease_with_its_batches()
if not lease or is_gone(get_run(lease.run)) then return {} end
local run = get_run(lease.run)
lease.overdue_at = max(lease.overdue_at, NOW + 2 * LEASE)
if FULL then return { full = true } end
lease.batches = max(lease.batches, args.batches + 1)
if args.joins_scope then add_to_scope(run, args.joins_scope) end
local positions, entries = admit(run, args.candidates)
if #entries > 0 then add_to_outbox(run, ARGV[3], entries, '') end
return { refused = positions, messages = messages }
