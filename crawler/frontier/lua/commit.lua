-- End a request: its record, its items and the requests it found, once. Then release what is due.
-- Takes:   token; report; outcome, reason, id, items; is_page, if it spends the page budget; frees_place,
--          if it does not count against its host; batches, accepted ahead; candidates; joins_scope; release.
--          ARGV[3] is the payload for the outbox, and ARGV[4] its files.
-- Returns: committed; refused; messages
-- include admission
-- include fetches
-- include scheduler

local lease = lease_with_its_batches()
if not lease then return { committed = false } end
local run = get_run(lease.run)
take_report(lease, args.report)
end_lease(lease)
if is_gone(run) then return { committed = false } end

local own = run_host(run, lease.host)
run[args.outcome], own[args.outcome] = run[args.outcome] + 1, own[args.outcome] + 1
run.items = run.items + args.items
if args.reason then count_stat(run, args.outcome .. ':' .. args.reason) end
if args.is_page then run.pages = run.pages + 1 end
if args.frees_place then own.accepted = own.accepted - 1 end
if args.outcome == 'failed' then
  call('HSET', run_key(run, 'failed'), args.id, (args.is_page and '1 ' or '0 ') .. args.items .. ' ' .. args.reason)
end
if args.joins_scope then add_to_scope(run, args.joins_scope) end

local positions, entries = admit(run, args.candidates)
add_to_outbox(run, ARGV[3], entries, ARGV[4])
if args.release then release() end
return { committed = true, refused = positions, messages = messages }
