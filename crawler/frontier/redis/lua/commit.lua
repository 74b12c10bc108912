-- End a request, once: count it, put its record and items in the outbox, and accept the requests that it found.
-- This runs as a part of batch.lua.
-- Takes:   token; outcome, reason and items, from its record; id, if `retry` may queue it again;
--          candidates; joins_scope; feedback;
--          nofollow, a `NofollowEnding`; may_log_in; left_pages; chain, the id of its redirect chain, if it is a hop;
--          batches, the number sent to admit.lua before; spends_page_budget; refunds_host_budget;
--          release, to lease whatever has come due. The two blobs are the outbox payload and its files.
-- Returns: held, which is false if the lease was lost; refused, as {position, reason}; may_release; counts_variants
-- include admission
-- include feedback
-- include scheduler

local payload, files = ...
local lease = lease_if_no_batch_lost()
if not lease then return { held = false } end
local run = get_run(lease.run)
apply_feedback(lease, args.feedback)
end_lease(lease)
if is_gone(run) then return { held = false } end

local run_host = get_run_host(run, lease.host)
local pages, refund = args.spends_page_budget and 1 or 0, args.refunds_host_budget and 1 or 0
run.pages, run_host.accepted = run.pages + pages, run_host.accepted - refund

local function keep_results()
  if args.joins_scope then add_to_scope(run, args.joins_scope) end
  for _, page in ipairs(args.left_pages or {}) do
    local owner = call('HGET', Key.CHAIN_ENDS(run.id), page) or ''
    if owner == (args.chain or '') then call('HSET', Key.CHAIN_ENDS(run.id), page, '') end
  end
  local positions, entries = admit(run, args.candidates)
  add_to_outbox(run, payload, entries, files)
  return positions
end

local succeeded, result = pcall(keep_results)
if not succeeded then
  -- Redis undoes nothing after an error. So that the page is not lost, it goes back to its queue for a while.
  run.pages, run_host.accepted, run_host.held_until = run.pages - pages, run_host.accepted + refund, NOW + LEASE
  -- It counts as a crash, so that an error which never passes fails the page in the end.
  enqueue(run, lease.host, lease.rank, add_to_entry(lease.entry, 0, 1))
  error(result)
end

run[args.outcome], run_host[args.outcome] = run[args.outcome] + 1, run_host[args.outcome] + 1
run.items = run.items + args.items
if args.reason then count_stat(run, args.outcome .. ':' .. args.reason) end
if args.may_log_in then run.may_have_logged_in = 1 end
if args.nofollow then
  local fingerprint, entry = unpack(args.nofollow)
  if entry == '' then
    forget_nofollow_link(run, fingerprint)
  else
    hold_back(run, fingerprint,
      { host = lease.host, rank = lease.rank, entry = entry, reason = args.reason, pages = pages, items = args.items })
  end
end
if args.id then
  call('HSET', Key.FAILED(run.id), args.id, pages .. ' ' .. args.items .. ' ' .. args.reason)
end
-- A process under --serial has no broker to send other runs' tasks to.
local may_release = args.release and lease.lane ~= 'serial'
return { held = true, refused = result, may_release = may_release, counts_variants = counts_variants(run) }
