-- Accept one batch of the requests that a page found, ahead of its commit.
-- Takes:   token; candidates; joins_scope; batches, the number of batches that the page has sent before.
--          ARGV[3] is the outbox payload under which refusals are recorded.
-- Returns: full, if Redis has no memory left; or held, refused and released, as commit.lua does
-- include admission

local lease = lease_if_no_batch_lost()
if not lease or is_gone(get_run(lease.run)) then return { held = false } end
local run = get_run(lease.run)
lease.overdue_at = max(lease.overdue_at, NOW + 2 * LEASE)
if FULL then return { full = true } end
lease.batches = max(lease.batches, args.batches + 1)
if args.joins_scope then add_to_scope(run, args.joins_scope) end
local positions, entries = admit(run, args.candidates)
if #entries > 0 then add_to_outbox(run, ARGV[3], entries, '') end
return { held = true, refused = positions, released = released }
